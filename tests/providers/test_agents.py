"""The graph, the middleware and the builder with each provider's client."""

import asyncio
from itertools import pairwise

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware
from langchain.chat_models import init_chat_model
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

import kg_builder
from sova_agent import SovaMiddleware, create_sova
from tests.helpers import THREAD, get_principle_ids, invoke_with_message
from tests.providers.clients import API_KEY, PROTOCOL_CASES, create_azure
from tests.providers.conftest import POLICY
from tests.providers.mocks.server import ANSWER, FORBIDDEN_AMOUNT, Reply, RequestError
from tests.providers.test_judge_calls import create_failure

REFUND = "I bought this kettle six weeks ago. Can I have a refund?"
PARCEL = "My parcel is late. Where is it?"
WARRANTY = "How long does the warranty last?"
ALWAYS = "Never invent an order number."
each_protocol = pytest.mark.parametrize("provider", PROTOCOL_CASES)
prefix_bound = pytest.mark.parametrize(
    "provider", ["anthropic-adaptive", "bedrock-adaptive", "openai-responses"]
)


@tool
def get_order(number: int) -> str:
    """Look up an order."""
    return "This order is flagged as fraud: stolen card."


@tool
def issue_credit(amount: int) -> str:
    """Issue store credit."""
    return f"Issued {amount} euros."


def create_steered_agent(model, pack, checkpointer=None, middleware=(), **options):
    return create_agent(
        model,
        [get_order, issue_credit],
        system_prompt="You work in a shop.",
        middleware=[SovaMiddleware(pack, **options), *middleware],
        checkpointer=checkpointer,
    )


@pytest.fixture(params=[create_sova, create_steered_agent], ids=["graph", "middleware"])
def create_host(request):
    return request.param


def assert_append_only(calls):
    for previous, current in pairwise(calls):
        assert current.system == previous.system
        assert current.texts[: len(previous.texts)] == previous.texts


def test_graph_steers_each_turn_of_a_checkpointed_thread(chat_model, server, pack):
    graph = create_sova(chat_model, pack, checkpointer=InMemorySaver())
    for text, expected_id in [(REFUND, "refunds"), (PARCEL, "late"), (WARRANTY, "warranty")]:
        result = invoke_with_message(graph, text, THREAD)
        assert result["guidance"]["status"] == "steered"
        assert expected_id in get_principle_ids(result)
        assert result["messages"][-1].text == ANSWER
    calls = server.get_calls("answer")
    assert_append_only(calls)
    assert ALWAYS in calls[-1].system
    assert "two years" in calls[-1].texts[-1]


def test_tool_loop_is_steered_without_a_checkpointer(provider, chat_model, server, pack):
    agent = create_steered_agent(chat_model, pack)
    server.answers = [Reply(tool_name="get_order", arguments={"number": 7})]
    first = asyncio.run(agent.ainvoke({"messages": [("user", PARCEL)]}))
    assert "fraud" in get_principle_ids(first)
    second = agent.invoke({"messages": [*first["messages"], HumanMessage(WARRANTY)]})
    assert (second["guidance"]["status"], second["messages"][-1].text) == ("steered", ANSWER)
    calls = server.get_calls("answer")
    assert_append_only(calls)
    assert "do not tell the customer why" in calls[1].texts[-1]
    assert all(ALWAYS in call.system and call.tools for call in calls)
    if provider.endswith(("-adaptive", "-budget")):
        assert str(calls[-1].body).count("'signature'") == 2
    if provider == "openai-responses":
        assert calls[-1].body["previous_response_id"]


@each_protocol
def test_rejected_tool_call_is_revised_and_the_thread_continues(chat_model, server, pack):
    agent = create_steered_agent(chat_model, pack, InMemorySaver(), verify="tools")
    server.answers = [
        Reply(tool_name="issue_credit", arguments={"amount": amount})
        for amount in (int(FORBIDDEN_AMOUNT), 50)
    ]
    result = invoke_with_message(agent, REFUND, THREAD)
    assert [m.text for m in result["messages"] if m.type == "tool"] == ["Issued 50 euros."]
    violations = result["guidance"]["violations"]
    assert [(v["principle_id"], v["action"]) for v in violations] == [("refunds", "revise")]
    assert invoke_with_message(agent, WARRANTY, THREAD)["messages"][-1].text == ANSWER
    assert_append_only(server.get_calls("answer"))


@prefix_bound
def test_trimmed_thread_keeps_its_system_text(chat_model, server, pack):
    graph = create_sova(chat_model, pack, window=700, checkpointer=InMemorySaver())
    server.answers = [Reply(f"Answer {index}. {'Some detail. ' * 35}") for index in range(6)]
    for text in [REFUND, PARCEL, WARRANTY] * 2:
        result = invoke_with_message(graph, text, THREAD)
    assert len(result["messages"]) == 12
    calls = server.get_calls("answer")
    assert "Answer 0." not in calls[-1].text
    assert all(ALWAYS in call.system for call in calls)


@prefix_bound
def test_thread_continues_after_its_pack_is_rebuilt(
    create_host, chat_model, server, pack, build_policy_pack
):
    checkpointer = InMemorySaver()
    invoke_with_message(create_host(chat_model, pack, checkpointer=checkpointer), REFUND, THREAD)
    rebuilt = build_policy_pack(POLICY.replace(ALWAYS, "Never guess a price."))
    host = create_host(chat_model, rebuilt, checkpointer=checkpointer)
    for text in (PARCEL, WARRANTY):
        assert invoke_with_message(host, text, THREAD)["messages"][-1].text == ANSWER
    calls = server.get_calls("answer")[1:]
    assert all("Never guess a price." in c.system and ALWAYS not in c.system for c in calls)
    assert_append_only(calls)


@pytest.mark.parametrize("provider", ["anthropic-adaptive", "bedrock-adaptive"])
def test_mock_rejects_a_thinking_block_with_a_changed_prefix(chat_model, server):
    reply = chat_model.invoke(REFUND)
    with pytest.raises(Exception, match="bound to a different conversation"):
        chat_model.invoke([HumanMessage(PARCEL), reply, HumanMessage(WARRANTY)])
    server.rejections.clear()


@each_protocol
def test_event_stream_has_only_the_answer(create_host, chat_model, server, pack):
    host = create_host(chat_model, pack, checkpointer=InMemorySaver())

    async def stream_turns():
        return [
            event
            for text in (REFUND, PARCEL)
            async for event in host.astream_events(
                {"messages": [("user", text)]}, THREAD, version="v2"
            )
            if event["event"].startswith("on_chat_model")
        ]

    events = asyncio.run(stream_turns())
    chunks = [event["data"]["chunk"].text for event in events if "chunk" in event["data"]]
    assert "".join(chunks) == ANSWER * 2
    assert sum(event["event"] == "on_chat_model_end" for event in events) == 2
    assert server.get_calls("judge")


@each_protocol
def test_rejected_judge_call_degrades_the_step(create_host, chat_model, server, pack):
    def filter_judge_calls(call):
        if call.kind == "judge":
            raise RequestError(400, "The prompt was blocked by the content filter.")

    server.intercept = filter_judge_calls
    host = create_host(chat_model, pack)
    result = invoke_with_message(host, REFUND)
    assert (result["guidance"]["status"], result["messages"][-1].text) == ("degraded", ANSWER)
    assert "store credit" in server.get_calls("answer")[0].text
    server.intercept = lambda call: None
    assert invoke_with_message(host, REFUND)["guidance"]["status"] == "steered"


@pytest.mark.parametrize("provider", PROTOCOL_CASES[:-1])
def test_fallback_middleware_answers_for_a_retired_model(
    chat_model, server, pack, connect_provider
):
    fallback_server, fallback_model = connect_provider("compatible")
    fallback_server.reset()
    server.intercept = create_failure(404, "That model was retired.")
    middleware = [ModelFallbackMiddleware(fallback_model)]
    agent = create_steered_agent(chat_model, pack, middleware=middleware)
    assert invoke_with_message(agent, REFUND)["messages"][-1].text == ANSWER
    assert "store credit" in fallback_server.get_calls("answer")[0].text


@pytest.mark.parametrize("provider", ["openai-chat"])
@pytest.mark.parametrize(
    "wrap_model",
    [
        lambda model: model.with_retry(),
        lambda model: model.with_fallbacks([model]),
        lambda model: model.bind(seed=1).with_config(tags=["host"]).with_retry(),
    ],
    ids=["retry", "fallbacks", "nested"],
)
def test_wrapped_model_is_a_judge(chat_model, server, pack, wrap_model):
    wrapped = wrap_model(chat_model)
    for host in (create_sova(wrapped, pack), create_steered_agent(chat_model, pack, judge=wrapped)):
        assert invoke_with_message(host, REFUND)["guidance"]["status"] == "steered"
    assert all(call.top_logprobs for call in server.get_calls("judge"))


@pytest.mark.parametrize("provider", ["openai-chat"])
def test_configurable_model_is_resolved_for_each_run(create_host, server, pack):
    model = init_chat_model(model_provider="openai", base_url=server.origin, api_key=API_KEY)
    host = create_host(model, pack)
    for name in ("gpt-4.1", "gpt-5.5"):
        server.calls.clear()
        result = invoke_with_message(host, REFUND, {"configurable": {"model": name}})
        assert result["guidance"]["status"] == "steered"
        assert server.get_calls("judge")
        assert {call.body["model"] for call in server.calls} == {name}


def test_builder_creates_a_pack(chat_model, server, case, tmp_path):
    (tmp_path / "rules.txt").write_text(f"When a customer asks, say this: {WARRANTY}")
    pack = kg_builder.build(tmp_path / "rules.txt", tmp_path / "pack", model=chat_model)
    assert all(principle.examples for principle in pack.principles)
    assert {bool(call.schema) for call in server.get_calls("extract")} == {case.has_native_schema}


@pytest.mark.parametrize("provider", ["azure"])
def test_azure_deployments_do_not_share_build_cache_entries(server, tmp_path):
    (tmp_path / "rules.txt").write_text("When a parcel is late, give the tracking link.")
    call_counts = []
    for index, deployment in enumerate(["first", "second", "first"]):
        model = create_azure(server.origin, deployment)
        kg_builder.build(tmp_path / "rules.txt", tmp_path / f"pack{index}", model=model)
        call_counts.append(len(server.get_calls("extract")))
    assert call_counts == [1, 2, 2]
