"""The judge, or a custom verifier, on replies and tool calls."""

import json

import pytest

from sova_agent import create_sova, verify_message
from sova_agent.models.structured_output import StructuredOutputClient
from tests.helpers import create_scripted_model, create_tool_call, invoke_with_message
from tests.sova_agent.verification.bank import BANK, BLOCKED, QUESTION, VIOLATION, get_actions


def test_judge_verifies_calls_in_one_round_and_skips_replies(create_bank, executed):
    model = create_scripted_model(
        create_tool_call("refund", amount=500), "Sorry.", verify=lambda _: VIOLATION
    )
    result = invoke_with_message(create_bank(model, verify="tools"), "Refund my fee.")
    assert (executed, get_actions(result)) == ([], [("cap", "tool_call", "revise")])
    (prompt,) = model.get_prompts("verify")
    assert 'refund({"amount": 500})' in prompt[-1].text
    assert "It is too much." in model.get_prompts("answer")[-1][-1].text


@pytest.mark.parametrize(("action", "expected"), [("revise", "Fine."), ("block", BLOCKED)])
def test_judge_failure_stops_calls_and_degrades_replies(create_bank, executed, action, expected):
    model = create_scripted_model(
        create_tool_call("refund", amount=5), "Fine.", verify=lambda _: ""
    )
    agent = create_bank(model, verify="all", on_violation=action)
    result = invoke_with_message(agent, "Refund my fee.")
    assert (executed, result["messages"][2].status) == ([], "error")
    assert (result["messages"][-1].text, result["guidance"]["status"]) == (expected, "degraded")


def test_judges_explanation_does_not_store_the_blocked_reply(create_bank):
    reason = json.dumps({"violations": [{"rule": 1, "reason": "It gives the PIN 7734."}]})
    model = create_scripted_model("The PIN is 7734.", verify=lambda _: reason)
    assert "7734" not in str(
        invoke_with_message(create_bank(model, verify="all"), QUESTION)["guidance"]["violations"]
    )


@pytest.mark.parametrize(("margin", "expected"), [(5, []), (0, ["cards"]), (-5, ["cards", "calm"])])
def test_logprob_verifier_rejects_on_doubt_only_for_the_best_match(
    quick_pack, model, monkeypatch, margin, expected
):
    def request_margin(self, messages):
        yield from ()
        return margin, {"calls": 1, "input_tokens": 1, "output_tokens": 1}

    monkeypatch.setattr(StructuredOutputClient, "supports_logprobs", True)
    monkeypatch.setattr(StructuredOutputClient, "request_margin", request_margin)
    pack = quick_pack(BANK + "  - {id: calm, text: Stay calm., always: true}\n")
    guidance = create_sova(model, pack, "fast", top_k=1, answer=False).invoke(
        {"messages": [QUESTION]}
    )
    result = verify_message([QUESTION], "I cannot say.", pack, judge=model, **guidance)
    assert [violation["principle_id"] for violation in result.violations] == expected


def test_custom_verifier_replaces_the_judge(create_bank, model):
    class RejectingVerifier:
        def verify(self, conversation, proposal, principles):
            assert (conversation, proposal.text) == (f"User: {QUESTION}", "Here is my answer.")
            return {principles[0].id: "No."}

    agent = create_bank(model, verify="all", verifier=RejectingVerifier(), max_revisions=0)
    result = invoke_with_message(agent, QUESTION)
    assert (get_actions(result), model.get_prompts("verify")) == ([("cards", "reply", "block")], [])
