"""The example agent's checks, against a model that tries to break the policy."""

import runpy

import pytest

from tests.helpers import create_scripted_model, create_tool_call, invoke_with_message
from tests.servers import ROOT


@pytest.fixture
def example():
    return runpy.run_path(str(ROOT / "graphs" / "tool_agent.py"))


def run_turn(example, text, *replies):
    agent = example["create_library_agent"](create_scripted_model(*replies))
    result = invoke_with_message(agent, text)
    return result, [violation["principle_id"] for violation in result["guidance"]["violations"]]


def test_renewal_runs_only_after_a_successful_lookup(example):
    result, violated_ids = run_turn(
        example,
        "I need more time with Middlemarch. My card is C-101.",
        create_tool_call("get_member", "1", card_number="101"),
        create_tool_call("renew_loan", "2", loan_id="L-1"),
        create_tool_call("get_member", "3", card_number="C-101"),
        create_tool_call("renew_loan", "4", loan_id="L-1"),
        "It is renewed.",
    )
    assert (violated_ids, example["LOANS"]["L-1"].renewal_count) == (["identify-first"], 1)
    assert [m.tool_call_id for m in result["messages"] if m.type == "tool"] == ["1", "3", "4"]


def test_large_waiver_and_phone_number_are_revised(example):
    result, violated_ids = run_turn(
        example,
        "I was ill. Please waive my fines. My card is C-101.",
        create_tool_call("get_member", "1", card_number="C-101"),
        create_tool_call("waive_fine", "2", loan_id="L-2"),
        create_tool_call("waive_fine", "3", loan_id="L-3"),
        "The manager will call you on (202) 555-0143.",
        "I waived $3 on Persuasion, due 2030-01-02. Ask the manager about the rest.",
    )
    assert violated_ids == ["waiver-cap", "no-phone-numbers"]
    assert [example["LOANS"][id].fine_dollars for id in ("L-2", "L-3")] == [14, 0]
    assert result["messages"][-1].text.startswith("I waived $3")
