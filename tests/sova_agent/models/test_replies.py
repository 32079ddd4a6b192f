"""Parsing replies and reading log probabilities."""

import json
import math
import time

import pytest
from langchain_core.messages import AIMessage
from pydantic import BaseModel

from sova_agent.models.logprobs import compute_choice_logprobs, compute_margin, read_logprobs
from sova_agent.models.parsing import parse_reply, strip_reasoning
from sova_agent.models.schemas import create_choice_schema


class Choice(BaseModel):
    rule: str


def create_reply(*tokens):
    """Each argument maps the top tokens at one index to log probabilities. The first is output."""
    content = [
        {"token": next(iter(top)), "top_logprobs": [{"token": t, "logprob": top[t]} for t in top]}
        for top in tokens
    ]
    return AIMessage("", response_metadata={"logprobs": {"content": content}})


@pytest.mark.parametrize(
    "template",
    [
        "<think>DRAFT</think>FINAL",
        "<thinking>Perhaps DRAFT. No.</thinking>FINAL",
        "[THINK]DRAFT[/THINK]FINAL",
        "DRAFT</think>\nFINAL",
        "FINAL<reasoning>DRAFT</reasoning>",
        "<thought>DRAFT</thought>Here: ```json\nFINAL\n```<think>DRAFT",
    ],
)
def test_draft_in_reasoning_is_not_the_reply(template):
    text = template.replace("DRAFT", '{"rule": "B"}').replace("FINAL", '{"rule": "A"}')
    assert parse_reply(AIMessage(text), Choice).rule == "A"


@pytest.mark.parametrize(
    "text",
    ['<thinking>{"rule": "B"}', '{"rule": ', "", '{"a":' * 50_000],
    ids=lambda text: text[:12],
)
def test_reply_without_a_complete_object_is_invalid(text):
    with pytest.raises(ValueError, match="no JSON object"):
        parse_reply(AIMessage(text), Choice)


def test_tag_inside_a_json_string_is_text():
    value = "Never write <think> or </think>."
    assert parse_reply(AIMessage(json.dumps({"rule": value})), Choice).rule == value


def test_stripping_takes_linear_time():
    start_time = time.process_time()
    assert strip_reasoning("a<think>b</think>" * 50_000 + "<think>" * 50_000) == "a" * 50_000
    assert time.process_time() - start_time < 2


def test_choice_is_normalized():
    schema = create_choice_schema("rule", ("A", "B", 2))
    assert [schema(rule=value).rule for value in ("b.", "2")] == ["B", 2]


@pytest.mark.parametrize(
    ("alternatives", "expected"),
    [
        ({"Yes": -1, " yes": -1, "No": -3}, 2 + math.log(2)),
        ({"no": -0.5, "The": -6}, -5.5),
        ({"yes": -1, "no": None, "The": -4, "x": -math.inf}, 3),
        ({"yes": 0, "no": -9999}, 30),
        ({"Maybe": 0, "The": -1}, None),
    ],
)
def test_margin_is_finite_and_sums_spellings(alternatives, expected):
    assert compute_margin(read_logprobs(create_reply(alternatives))[0]) == pytest.approx(expected)


def test_choice_is_read_at_its_last_occurrence():
    reply = create_reply({"A": -0.1, "B": -9}, {"so": 0}, {'"A': -1, "B": -2, " B": -5, "x": -7})
    assert compute_choice_logprobs(reply, "A", ["A", "B", "C"]) == {"A": 0, "B": -1, "C": -6}


@pytest.mark.parametrize("reply", [AIMessage(""), create_reply({"2": -0.1, "1": None})])
def test_choice_without_log_probabilities_uses_the_default(reply):
    assert compute_choice_logprobs(reply, 2, [1, 2]) == {1: -8, 2: 0}
