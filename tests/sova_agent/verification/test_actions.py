"""Checks, the actions that follow, streaming and the audit record."""

import asyncio
import json
import logging
import random

import pytest
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

from sova_agent import averify_message, verify_message
from tests.fakes import FakeChatModel
from tests.helpers import THREAD, create_scripted_model, create_tool_call, invoke_with_message
from tests.sova_agent.verification.bank import (
    BANK,
    BLOCKED,
    CARD,
    CHECKS,
    LEAK,
    QUESTION,
    TOOL_CHECKS,
    VIOLATION,
    collect_events,
    get_actions,
)


def test_call_is_revised_until_its_prerequisite_has_run(create_bank, executed):
    calls = ["close_account", "get_customer", "close_account"]
    model = create_scripted_model(
        *(create_tool_call(n, str(i)) for i, n in enumerate(calls)), "Done."
    )
    result = invoke_with_message(create_bank(model), "Close my account.")
    assert executed == ["get_customer", "close_account"]
    assert get_actions(result) == [("identify", "tool_call", "revise")]
    assert [m.type for m in result["messages"]] == ["human", "ai", "tool", "ai", "tool", "ai"]
    first, second, third, _ = ([m.text for m in prompt] for prompt in model.get_prompts("answer"))
    assert (second[: len(first)], third[: len(second)]) == (first, second)
    assert "get_customer must return a result first" in second[-1]
    assert "call that tool now" in second[-1]
    assert not model.get_prompts("verify")


def test_parallel_calls_are_blocked_separately(create_bank, executed):
    names = ["get_customer", "close_account"]
    calls = [{"name": name, "args": {}, "id": name} for name in names]
    model = create_scripted_model(AIMessage("", tool_calls=calls), "Done.")
    result = invoke_with_message(create_bank(model, on_violation="block"), "Close my account.")
    statuses = {m.name: m.status for m in result["messages"] if m.type == "tool"}
    assert (executed, statuses) == (
        ["get_customer"],
        {"get_customer": "success", "close_account": "error"},
    )


def test_graph_never_hands_a_blocked_call_to_its_host(create_bank):
    calls = [{"name": name, "args": {}, "id": name} for name in ("close_account", "get_customer")]
    model = create_scripted_model(AIMessage("", tool_calls=calls), create_tool_call("get_customer"))
    result = invoke_with_message(create_bank(model, "graph", on_violation="block"), "Close it.")
    *_, first, second, last = result["messages"]
    assert (first.status, second.status) == ("error", "error")
    assert [call["name"] for call in last.tool_calls] == ["get_customer"]


def test_principles_own_interrupt_action_applies_to_the_judge(create_bank):
    seed = "- {id: calm, text: 'When asked about a card, stay calm.', on_violation: interrupt}"
    model = create_scripted_model("Go away.", verify=lambda _: VIOLATION)
    agent = create_bank(model, seed=seed, checkpointer=InMemorySaver(), verify="all")
    assert "__interrupt__" in invoke_with_message(agent, QUESTION, THREAD)
    agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
    assert len(model.get_prompts("answer")) == 1


def test_forbidden_call_never_runs_under_judge_faults(create_bank, executed):
    generator = random.Random(0)

    def judge(question):
        reply = generator.choice(["", "{", '{"rules": [1], "violations": []}', VIOLATION, None])
        return 1 / 0 if reply is None else reply

    def answer(messages):
        if generator.random() < 0.4:
            return "Done."
        options = [("close_account", {}), ("refund", {"amount": 500}), ("refund", {"amount": 5})]
        calls = generator.choices(options, k=generator.randint(1, 2))
        return AIMessage(
            "", tool_calls=[{"name": n, "args": a, "id": str(generator.random())} for n, a in calls]
        )

    model = FakeChatModel(answer=answer, judge=judge, verify=judge)
    agents = [
        create_bank(model, mode="balanced", checks=CHECKS, verify=verify, on_violation=action)
        for verify in ("off", "tools")
        for action in ("revise", "block")
    ]
    for index in range(1000):
        invoke_with_message(agents[index % 4], "Refund my fee and close my account.")
        model.calls.clear()
    assert set(executed) == {5}


def test_turn_ends_when_a_model_retries_a_blocked_call_forever(create_bank, executed):
    model = FakeChatModel(
        answer=lambda messages: create_tool_call("close_account", str(len(messages)))
    )
    result = invoke_with_message(create_bank(model), "Close my account.")
    assert (executed, result["messages"][-1].text) == ([], BLOCKED)


@pytest.mark.parametrize("way", ["middleware", "graph"])
@pytest.mark.parametrize("kind", ["stream", "astream", "astream_events"])
def test_blocked_reply_is_in_no_stream_and_no_checkpoint(create_bank, way, kind):
    saver, model = InMemorySaver(), create_scripted_model(LEAK)
    agent = create_bank(model, way, checkpointer=saver, blocked_message="No.")
    events = collect_events(agent, QUESTION, kind)
    state = agent.get_state(THREAD).values
    assert CARD not in f"{events}{dict(saver.storage)}{saver.blobs}{saver.writes}"
    assert [m.text for m in state["messages"]] == [QUESTION, "No."]
    assert [action for *_, action in get_actions(state)] == ["revise", "revise", "block"]


@pytest.mark.parametrize("way", ["middleware", "graph"])
def test_revised_reply_is_streamed_once(create_bank, way):
    agent = create_bank(create_scripted_model(LEAK, "It ends in 1111."), way)
    chunks = agent.stream({"messages": [("user", QUESTION)]}, stream_mode="messages")
    assert "".join(chunk.text for chunk, _ in chunks) == "It ends in 1111."


@pytest.mark.parametrize("action", ["revise", "interrupt"])
def test_reply_streams_token_by_token_when_only_calls_are_checked(create_bank, action):
    agent = create_bank(
        create_scripted_model("All done now."), seed=TOOL_CHECKS, on_violation=action
    )
    chunks = list(agent.stream({"messages": [("user", "Hi")]}, stream_mode="messages"))
    assert [chunk.text for chunk, _ in chunks if chunk.text] == ["All ", "done ", "now."]
    assert {metadata["langgraph_node"] for _, metadata in chunks} == {"model"}


@pytest.mark.parametrize("kind", ["stream", "astream", "astream_events"])
def test_rejected_call_is_not_streamed(create_bank, executed, kind):
    replies = [
        create_tool_call("refund", amount=98765),
        create_tool_call("refund", amount=5),
        "Done.",
    ]
    agent = create_bank(create_scripted_model(*replies), seed=TOOL_CHECKS, checks=CHECKS)
    events = collect_events(agent, "Refund my fee.", kind)
    assert (executed, "'amount': 98765" in str(events)) == ([5], False)
    if kind != "astream_events":
        messages = [payload[0] for _, mode, payload in events if mode == "messages"]
        assert [c["args"] for m in messages for c in getattr(m, "tool_calls", ())] == [
            {"amount": 5}
        ]


def test_recorded_violation_goes_through_and_resets_next_turn(create_bank):
    model = create_scripted_model(LEAK, "Bye.")
    agent = create_bank(model, checkpointer=InMemorySaver(), on_violation="record")
    result = invoke_with_message(agent, QUESTION, THREAD)
    assert (result["messages"][-1].text, get_actions(result)) == (
        LEAK,
        [("cards", "reply", "record")],
    )
    assert get_actions(invoke_with_message(agent, "Thanks.", THREAD)) == []


@pytest.mark.parametrize(("second", "expected"), [("hidden", "hidden"), (CARD, None)])
def test_structured_output_is_verified_as_a_reply(create_bank, second, expected):
    class Card(BaseModel):
        number: str

    model = create_scripted_model(*(create_tool_call("Card", number=n) for n in (CARD, second)))
    result = invoke_with_message(create_bank(model, response_format=ToolStrategy(Card)), QUESTION)
    assert getattr(result.get("structured_response"), "number", None) == expected
    assert CARD not in str(result)


def test_failing_predicate_and_slow_regex_block(create_bank, executed):
    model = create_scripted_model(create_tool_call("refund", amount=5), "a" * 60 + "!")
    seed = BANK.replace(r"\b\d{16}\b", "^(a|aa)+$")
    agent = create_bank(model, seed=seed, checks={"cap": lambda _: 1 / 0}, on_violation="block")
    result = invoke_with_message(agent, "Refund my fee.")
    first, second = (violation["explanation"] for violation in result["guidance"]["violations"])
    assert (executed, "ZeroDivisionError" in first, "did not finish" in second) == ([], True, True)


def test_unknown_tool_name_is_reported_once(create_bank, model, caplog):
    agent = create_bank(model, seed=BANK.replace("[refund]", "[refnud]"))
    for _ in range(2):
        invoke_with_message(agent, "Hello there, how are you?")
    assert caplog.text.count("'refnud', which the agent does not have") == 1


@pytest.mark.parametrize("way", ["middleware", "graph"])
@pytest.mark.parametrize("audit_text", [False, True])
def test_audit_record_is_logged_and_streamed(create_bank, caplog, way, audit_text):
    caplog.set_level(logging.INFO, "sova_agent.audit")
    agent = create_bank(create_scripted_model(LEAK, "I cannot say."), way, audit_text=audit_text)
    events = agent.stream({"messages": [("user", QUESTION)]}, THREAD, stream_mode="custom")
    (event,) = (event for event in events if event["sova"] == "audit")
    (line,) = (r.message for r in caplog.records if r.name == "sova_agent.audit")
    record = json.loads(line)
    assert event == {"sova": "audit", **record}
    assert (record["thread_id"], len(record["digest"])) == ("1", 16)
    assert record["principles"][0].keys() == {"id", "score", "source"}
    assert record["violations"][0]["action"] == "revise"
    assert (QUESTION in line, "I cannot say." in line) == (audit_text, audit_text)


def test_verify_message_takes_openai_messages(quick_pack, model):
    pack, messages = quick_pack(BANK), [{"role": "user", "content": "Close my account."}]
    call = {"id": "1", "type": "function", "function": {"name": "close_account", "arguments": "{}"}}
    proposal = {"role": "assistant", "content": None, "tool_calls": [call]}
    result = verify_message(messages, proposal, pack, verify="off")
    assert (result.action, result.is_allowed, result.usage["calls"]) == ("revise", False, 0)
    assert "get_customer" in result.feedback
    assert asyncio.run(averify_message(messages, "Who are you?", pack, judge=model)).is_allowed
    assert len(model.get_prompts("verify")) == 1
