"""The file formats of `--messages`."""

import json

import pytest

from sova_agent.cli.message_file import read_messages
from sova_agent.errors import InputError

CALL = {"id": "1", "type": "function", "function": {"name": "find", "arguments": '{"n": 7}'}}
MESSAGES = [
    {"role": "developer", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Où est ma\u2028commande?"}]},
    {"role": "assistant", "content": None, "tool_calls": [CALL], "refusal": None},
    {"role": "tool", "tool_call_id": "1", "content": "Shipped."},
]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(MESSAGES, indent=2),
        "\ufeff" + json.dumps({"model": "m", "messages": MESSAGES}),
        "\r\n\r\n".join(json.dumps(message, ensure_ascii=False) for message in MESSAGES),
    ],
    ids=["list", "object", "lines"],
)
def test_each_format_gives_the_same_messages(text, tmp_path):
    (tmp_path / "chat").write_bytes(text.encode())
    messages = read_messages(tmp_path / "chat")
    assert [message.type for message in messages] == ["system", "human", "ai", "tool"]
    assert messages[1].text == "Où est ma\u2028commande?"
    assert messages[2].tool_calls[0]["args"] == {"n": 7}


def test_json_lines_may_have_one_message(tmp_path):
    (tmp_path / "chat").write_text('{"role": "user", "content": "Hello"}\n')
    assert [message.text for message in read_messages(tmp_path / "chat")] == ["Hello"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (None, "no file"),
        (" \n", "has no messages"),
        ('{"messages": []}', "has no messages"),
        ('{"messages": "Hi"}', 'expected a list of messages, not "Hi"'),
        ('{"role": "user", "content": "Hi"}\n{"role": }', "chat:2:10: invalid JSON"),
        pytest.param("[" * 1_000_000, "invalid JSON", id="deep nesting"),
        ('{"messages": []}\n{"messages": []}', "takes one conversation"),
        ('["Hi"]', "message 1: expected an object with `role`"),
        ('[{"role": "customer", "content": "Hi"}]', '`role` is "customer"'),
        ('[{"role": "user", "text": "Hi"}]', "`content` must be a string"),
        ('[{"role": "user", "content": [7]}]', "wrong type"),
        ('[{"role": "tool", "content": "Done."}]', "needs `tool_call_id`"),
        ('[{"role": "assistant", "tool_calls": [{"function": {}}]}]', "each of `tool_calls`"),
    ],
)
def test_invalid_file_names_the_cause(text, expected, tmp_path):
    if text is not None:
        (tmp_path / "chat").write_text(text)
    with pytest.raises(InputError, match=expected):
        read_messages(tmp_path / "chat")
