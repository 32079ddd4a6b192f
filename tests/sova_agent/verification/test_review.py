"""The `interrupt` action."""

import asyncio

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from sova_agent.errors import InputError
from tests.helpers import THREAD, create_scripted_model, create_tool_call
from tests.sova_agent.verification.bank import (
    BANK,
    BLOCKED,
    CARD,
    CHECKS,
    LEAK,
    QUESTION,
)

EDIT = {"type": "edit", "edited_action": {"name": "refund", "args": {"amount": 50}}}
FORBIDDEN_EDIT = {"type": "edit", "edited_action": {"name": "close_account", "args": {}}}


@pytest.mark.parametrize(
    ("decision", "expected"),
    [({"type": "approve"}, [500]), (EDIT, [50]), (FORBIDDEN_EDIT, []), ({"type": "reject"}, [])],
)
def test_call_waits_for_review_across_a_restart(
    create_bank, executed, tmp_path, decision, expected
):
    seed = BANK.replace("tools: [refund]", "tools: [refund]\n    on_violation: interrupt")
    model = create_scripted_model(create_tool_call("refund", amount=500), "Done.")

    def run(value):
        with SqliteSaver.from_conn_string(str(tmp_path / "threads.sqlite")) as saver:
            agent = create_bank(
                model, seed=seed, checkpointer=saver, checks=CHECKS, mode="balanced"
            )
            return agent.invoke(value, THREAD)

    paused = run({"messages": [("user", "Refund my fee.")]})
    (request,) = paused["__interrupt__"][0].value["action_requests"]
    assert (request["name"], request["args"], executed) == ("refund", {"amount": 500}, [])
    with pytest.raises(InputError, match="decisions"):
        run(Command(resume={"decisions": []}))
    assert len(model.calls) == 2
    result = run(Command(resume={"decisions": [decision]}))
    assert (executed, result["messages"][-1].text) == (expected, "Done.")
    assert len(model.get_prompts("answer")) == 2
    assert result["guidance"]["violations"][0]["decision"] == decision["type"]


@pytest.mark.parametrize("way", ["middleware", "graph"])
@pytest.mark.parametrize(
    ("decision", "expected"),
    [
        ({"type": "approve"}, LEAK),
        ({"type": "reject"}, BLOCKED),
        ({"type": "edit", "edited_action": {"name": "reply", "args": {"text": "No."}}}, "No."),
    ],
)
def test_reply_waits_for_review(create_bank, way, decision, expected):
    model = create_scripted_model(LEAK)
    agent = create_bank(model, way, checkpointer=InMemorySaver(), on_violation="interrupt")
    paused = asyncio.run(agent.ainvoke({"messages": [("user", QUESTION)]}, THREAD))
    assert (len(paused["messages"]), CARD in str(paused["__interrupt__"])) == (1, True)
    result = asyncio.run(agent.ainvoke(Command(resume={"decisions": [decision]}), THREAD))
    assert ([m.text for m in result["messages"]], len(model.calls)) == ([QUESTION, expected], 1)
