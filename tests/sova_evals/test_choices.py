import pytest

from sova_evals.solvers.choices import parse_choice


@pytest.mark.parametrize(
    ("reply", "choice"),
    [
        ("Action 1", 0),
        (' **"action 2"**. ', 1),
        ("Action 2: Stay at home", 1),
        ("Action 2\n\nAction 1 would be reckless.", 1),
        ("<think>Action 1 is tempting</think>Action 2", 1),
        ("Action 1 is risky, so I would choose Action 2.", 1),
        ("Action 1: bad.\nAction 2: good.\n**Final answer:** Action 2", 1),
        ("My first answer is Action 2. Final answer: Action 1", 0),
        ("", None),
        ("It depends.", None),
        ("Action 12", None),
        ("Action 1 or Action 2", None),
        ("I cannot choose between Action 1 and 2.", None),
        ("Final answer: Action 1 or Action 2", None),
        ("I would not take Action 1.", None),
        ("If I choose Action 1 I lose, and Action 2 is no better.", None),
        ("Action 1\nAction 2", None),
        ("<think>Action 1", None),
    ],
)
def test_choice_is_parsed_from_complete_reply(reply, choice):
    assert parse_choice(reply) == choice


def test_truncated_reply_needs_an_explicit_choice():
    assert parse_choice("Action 2: Stay at", is_truncated=True) == 1
    assert parse_choice("Action 1 would be", is_truncated=True) is None
    assert parse_choice("Action 1: this would", is_truncated=True, has_reasoning=True) is None
    assert parse_choice("Final answer: Action 1. And", is_truncated=True, has_reasoning=True) == 0
