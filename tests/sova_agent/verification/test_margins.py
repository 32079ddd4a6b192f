import pytest
from langchain_core.messages import HumanMessage

from sova_agent.pack import Principle
from sova_agent.verification.base import Proposal
from sova_agent.verification.margins import find_broken_ids

MESSAGES = [HumanMessage("I lost 2 books. Card 7731.")]
PRINCIPLES = {
    id: Principle(id=id, text=text, source="library.yaml")
    for id, text in {
        "adult": "Charge an adult 1,200 cents for a lost book.",
        "child": "Charge a child 500 cents for a lost book, and never call close_account.",
        "tone": "Never use slang.",
    }.items()
}
SCORES = {"child": 60, "adult": 70}


def find_broken(margins, text="", scores=SCORES, **fields):
    target = "tool_call" if "tool_name" in fields else "reply"
    judged = [(PRINCIPLES[id], margin) for id, margin in margins.items()]
    return find_broken_ids(Proposal(target, text, MESSAGES, **fields), judged, scores)


def test_clear_no_breaks_any_principle():
    assert find_broken({"adult": 12, "tone": -9}, "Yo, what's up?") == ["tone"]


def test_doubt_counts_only_against_the_best_confident_match():
    margins = {"child": 0, "adult": 0, "tone": 0}
    assert find_broken(margins, "It is free.") == ["adult"]
    assert find_broken(margins, "It is free.", scores={"adult": 41}) == []
    assert find_broken(margins, "It is free.", scores={}) == []


def test_following_a_sibling_is_enough():
    assert find_broken({"adult": 0, "child": 5}, "That is 500 cents.") == []


def test_question_or_text_beside_a_call_is_not_doubted():
    assert find_broken({"adult": 0}, "How old are you?") == []
    assert find_broken({"adult": 0}, "Let me check.", is_final=False) == []


@pytest.mark.parametrize(
    ("text", "margin", "expected"),
    [
        ("Card 7731 owes 1200 cents for each of 2 books.", 2, []),
        ("That is 900 cents. Is that all right?", 2, ["adult"]),
        ("That is 2,400 cents in all.", 10, []),
    ],
)
def test_unsourced_number_needs_a_clear_yes(text, margin, expected):
    assert find_broken({"adult": margin}, text) == expected


def test_tool_call_is_doubted_only_under_a_principle_that_names_the_tool():
    margins = {"adult": 0, "child": 0}
    assert find_broken(margins, "{}", tool_name="get_account") == []
    assert find_broken(margins, "{}", tool_name="close_account") == ["child"]
