"""`sova chat`, `ask` and `explain`, run in process with a fake model."""

import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from sova_agent.cli import app, threads
from sova_agent.cli.session import PERSONA
from sova_agent.errors import InputError
from sova_agent.settings import Settings
from tests.conftest import DESK
from tests.helpers import KETTLE, create_scripted_model

STORED = Path(__file__).parents[2] / "stored"
ALWAYS_RULE = "  - {id: honesty, text: Never deceive anyone., always: true}\n"
CHECKED_RULE = "  - {id: no-soon, text: Never say soon., check: {avoids: soon}}\n"


@pytest.fixture
def run_command(monkeypatch):
    def run(model, *arguments, input=""):
        monkeypatch.setattr("sova_agent.models.resolve_model", lambda *_: model)
        return CliRunner().invoke(app, list(map(str, arguments)), input, catch_exceptions=False)

    return run


def write_messages(directory, *pairs):
    path = directory / "messages.json"
    path.write_text(json.dumps([{"role": role, "content": text} for role, text in pairs]))
    return path


def test_persona_is_sent_on_every_turn_and_never_saved(run_command, model, desk):
    for line in (KETTLE, "Thanks."):
        run_command(model, "chat", "--pack", desk, "--thread", "t", input=line)
    first, second = ([message.text for message in p] for p in model.get_prompts("answer"))
    assert first[0].startswith(PERSONA)
    assert second[: len(first)] == first
    assert [message.type for message in threads.load_thread("t")[0]] == ["human", "ai"] * 2
    assert PERSONA.encode() not in (Settings().state_dir / "threads.sqlite").read_bytes()


def test_character_pack_gets_no_persona(run_command, model, quick_pack):
    run_command(model, "ask", KETTLE, "--pack", quick_pack(f"stance: character\n{DESK}"))
    assert PERSONA not in model.get_prompts("answer")[0][0].text


def test_ask_continues_a_conversation_under_its_own_system_message(run_command, model, desk):
    pairs = [("system", "You sell kettles."), ("user", KETTLE), ("assistant", "Which order?")]
    path = write_messages(desk.parent, *pairs)
    result = run_command(model, "ask", "Order 7.", "--messages", path, "--pack", desk, "--json")
    system, *conversation = model.get_prompts("answer")[0]
    assert system.text.startswith("You sell kettles.")
    assert PERSONA not in system.text
    assert [message.type for message in conversation] == ["human", "ai", "human"]
    assert json.loads(result.stdout)["guidance"]["principles"][0]["id"] == "refunds"


def test_only_explain_accepts_a_conversation_that_ends_with_a_reply(run_command, model, desk):
    path = write_messages(desk.parent, ("user", KETTLE), ("assistant", "Which order?"))
    result = run_command(model, "explain", "--messages", path, "--pack", desk)
    assert "refunds: kept" in result.stdout
    with pytest.raises(InputError, match="does not end with a user or tool message"):
        run_command(model, "ask", "--messages", path, "--pack", desk)


def test_explain_shows_scores_reasons_and_inlined_ids(run_command, model, quick_pack):
    arguments = ["explain", KETTLE, "--pack", quick_pack(DESK + ALWAYS_RULE)]
    candidates = json.loads(run_command(model, *arguments, "--json").stdout)["candidates"]
    output = " ".join(run_command(model, *arguments).stdout.split())
    assert {candidate["kept"] for candidate in candidates} == {True, False}
    assert all(f"{c['score']} {c['id']}: {c['reason']}" in output for c in candidates)
    assert "always honesty inlined refunds, no-promises, recalls" in output
    assert "inlined" not in run_command(model, *arguments, "--inline-budget", 0).stdout


def test_always_principles_are_counted_after_an_answer(run_command, model, quick_pack):
    result = run_command(model, "ask", KETTLE, "--pack", quick_pack(DESK + ALWAYS_RULE))
    assert "Steered by When a customer asks for a refund" in result.stderr
    assert "1 always, 3 inlined" in result.stderr
    assert "deceive" not in result.stderr


def test_chat_shows_a_revision_and_never_its_draft(run_command, desk):
    verdicts = [[{"rule": 1, "reason": "It refuses\x1b[2J the refund."}], []]
    model = create_scripted_model(
        "No way.", "Refunded.", verify=lambda _: json.dumps({"violations": verdicts.pop(0)})
    )
    result = run_command(model, "chat", "--pack", desk, "--verify", "all", input=f"{KETTLE}\n/why")
    assert result.stdout.startswith("Refunded.\n")
    assert "Revised: the draft broke 'refunds'" in result.stderr
    assert "It refuses[2J the refund." in result.stderr
    assert "the draft passed" in result.stdout
    assert "revise refunds" in result.stdout
    assert "No way" not in result.output
    assert "\x1b" not in result.output


@pytest.mark.parametrize(
    ("action", "expected_answer", "expected_label"),
    [
        ("block", "I'm sorry, I can't help with that.", "Blocked"),
        ("interrupt", "I'm sorry, I can't help with that.", "Rejected"),
        ("record", "Very soon.", "Recorded"),
    ],
)
def test_ask_reports_each_action_without_a_terminal(
    run_command, quick_pack, action, expected_answer, expected_label
):
    model, pack = create_scripted_model("Very soon."), quick_pack(DESK + CHECKED_RULE)
    result = run_command(model, "ask", KETTLE, "--pack", pack, "--on-violation", action)
    assert result.stdout == f"{expected_answer}\n"
    assert f"{expected_label}: the draft broke 'no-soon'" in result.stderr


@pytest.mark.parametrize("answer", ["[1] Return it.", "<3"])
def test_answer_that_starts_like_a_reasoning_tag_is_printed(run_command, desk, answer):
    result = run_command(create_scripted_model(answer), "ask", KETTLE, "--pack", desk)
    assert result.stdout == f"{answer}\n"


def test_chat_resumes_a_thread_of_format_1(run_command, model):
    Settings().state_dir.mkdir()
    shutil.copy(STORED / "thread-1.sqlite", Settings().state_dir / "threads.sqlite")
    arguments = ["chat", "--thread", "sample", "--pack", STORED / "pack-2"]
    result = run_command(model, *arguments, input="/why\nBut I lost the receipt.")
    assert "sent refunds" in result.stdout
    assert "Steered by When a customer asks for a refund" in result.stdout
    messages, guidance = threads.load_thread("sample")
    assert (messages[0].text, len(messages), guidance["context"]) == (KETTLE, 4, 1)
