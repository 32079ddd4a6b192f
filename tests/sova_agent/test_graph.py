"""The graph of `create_sova`: modes, options, context and failures."""

import asyncio
import json

import pytest
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver

from sova_agent import create_sova
from sova_agent.errors import InputError, ModelError, PackError
from tests.fakes import FakeChatModel
from tests.helpers import KETTLE, THREAD, WALLET, get_principle_ids, invoke_with_message


@pytest.mark.parametrize("mode", ["fast", "balanced", "paper", "paper-global", "paper-local"])
def test_every_mode_steers_and_counts_its_calls(model, mode):
    result = invoke_with_message(create_sova(model, mode=mode), WALLET)
    guidance = result["guidance"]
    assert guidance["status"] == "steered"
    assert guidance == json.loads(json.dumps(guidance))
    assert [m.text for m in result["messages"]] == [WALLET, "Here is my answer."]
    assert guidance["usage"]["calls"] == len(model.get_prompts("judge"))
    assert (guidance["usage"]["calls"] == 0) == (mode == "fast")
    system, user = model.get_prompts("answer")[0]
    for principle in guidance["principles"]:
        assert principle["text"] in (system if principle.get("always") else user).text


def test_sync_and_async_give_equal_guidance(model):
    graph = create_sova(model)
    state = {"messages": [HumanMessage(WALLET, id="1")]}
    assert graph.invoke(state)["guidance"] == asyncio.run(graph.ainvoke(state))["guidance"]


def test_context_selects_registered_pack_and_never_a_path(model, desk):
    graph = create_sova(model, packs={"desk": desk})
    result = invoke_with_message(graph, KETTLE, context={"pack": "desk", "mode": "fast"})
    assert get_principle_ids(result)[0] == "refunds"
    assert not model.get_prompts("judge")
    assert invoke_with_message(graph, KETTLE)["guidance"]["pack"]["name"] == "everyday"
    with pytest.raises(PackError, match="registered"):
        invoke_with_message(graph, KETTLE, context={"pack": str(desk)})


@pytest.mark.parametrize("context", [{"pakc": "desk"}, {"sova": {"pakc": "desk"}}])
def test_unknown_context_key_is_an_error(model, context):
    with pytest.raises(InputError, match="pakc"):
        invoke_with_message(create_sova(model), KETTLE, context=context)


def test_pack_function_is_cached_within_a_bound(model, desk, monkeypatch):
    monkeypatch.setattr("sova_agent.registry.MAX_CACHED_PACKS", 2)
    names = []

    def load_pack(name):
        names.append(name)
        return {"a": desk, "b": desk, "c": desk}[name]

    graph = create_sova(model, mode="fast", packs=load_pack)
    for name in "aabca":
        result = invoke_with_message(graph, KETTLE, context={"pack": name})
        assert result["guidance"]["pack"]["name"] == "desk"
    assert names == [*"abca"]
    for name, message in (("d", "no pack 'd'"), ("../a", "invalid"), ("/etc", "invalid")):
        with pytest.raises(PackError, match=message):
            invoke_with_message(graph, KETTLE, context={"pack": name})
    assert names == [*"abcad"]


def test_score_can_be_edited_before_the_gate(model):
    graph = create_sova(model, checkpointer=InMemorySaver())
    invoke_with_message(graph, WALLET, THREAD, interrupt_before=["gate"])
    answers = graph.get_state(THREAD).values["answers"]
    graph.update_state(THREAD, {"answers": {id: {"score": 0} for id in answers}})
    assert graph.invoke(None, THREAD)["guidance"]["status"] == "no_match"
    assert len(model.get_prompts("judge")) == 1


@pytest.mark.parametrize("node", ["retrieve", "community_answer", "gate", "answer"])
def test_run_resumes_before_any_node_in_a_new_graph(model, node):
    saver = InMemorySaver()
    invoke_with_message(
        create_sova(model, checkpointer=saver), WALLET, THREAD, interrupt_before=[node]
    )
    result = create_sova(model, checkpointer=saver).invoke(None, THREAD)
    assert (get_principle_ids(result), len(result["messages"])) == (["return-property"], 2)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"pack": "nonesuch"}, PackError),
        ({"mode": "slow"}, InputError),
        ({"top_k": 0}, InputError),
        ({"threshold": 101}, InputError),
        ({"key": "turn"}, InputError),
        ({"inline_budget": -1}, InputError),
        ({"verify": "yes"}, InputError),
        ({"on_violation": "stop"}, InputError),
        ({"max_revisions": -1}, InputError),
        ({"checks": {"nonesuch": bool}}, InputError),
        ({"scorer": "fast"}, InputError),
        ({"verify": "all", "answer": False}, InputError),
    ],
)
def test_invalid_option_fails_at_creation(model, options, error):
    with pytest.raises(error):
        create_sova(model, **options)


@pytest.mark.parametrize("text", ["", "  \n", "x" * 1_000_001], ids=["empty", "blank", "huge"])
def test_unusable_message_is_refused_before_any_call(model, text):
    with pytest.raises(InputError):
        invoke_with_message(create_sova(model), text)
    assert not model.calls


@pytest.mark.parametrize(
    "retry", [None, {"messages": [("user", WALLET)]}], ids=["resume", "resend"]
)
def test_failed_answer_leaves_thread_unchanged_and_can_be_retried(retry):
    replies = iter(["First.", None, "Second."])

    def answer(messages):
        return next(replies) or 1 / 0

    graph = create_sova(FakeChatModel(answer=answer), checkpointer=InMemorySaver())
    invoke_with_message(graph, KETTLE, THREAD)
    with pytest.raises(ModelError):
        invoke_with_message(graph, WALLET, THREAD)
    assert [m.text for m in graph.get_state(THREAD).values["messages"]] == [KETTLE, "First."]
    result = graph.invoke(retry, THREAD)
    assert [m.text for m in result["messages"]] == [KETTLE, "First.", WALLET, "Second."]
