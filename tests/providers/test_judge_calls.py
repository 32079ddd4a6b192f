"""`StructuredOutputClient` with each provider's client."""

import asyncio
import time
import traceback
from typing import Annotated

import pytest
from langchain_aws import ChatBedrock
from langchain_core.messages import HumanMessage, SystemMessage
from pydantic import BaseModel, Field

from sova_agent.effects import arun_steps, run_concurrently, run_steps
from sova_agent.errors import ModelError, TransientModelError, WindowError
from sova_agent.models import with_token_limit
from sova_agent.models.structured_output import AtMost, InvalidReplyError, StructuredOutputClient
from tests.providers.clients import API_KEY, PROTOCOL_CASES, create_bedrock
from tests.providers.mocks.server import ANSWER, MARGIN, Reply, RequestError
from tests.servers import reserve_closed_port

ROLE = "You decide which rules apply."
OBJECT_PROMPT = [SystemMessage(ROLE), HumanMessage("A refund?\nRules:\n1. A parcel.\n2. A refund.")]
OVERFLOW_MESSAGES = {
    "anthropic-adaptive": "prompt is too long: 1200000 tokens > 1000000 maximum",
    "bedrock-adaptive": "Input is too long for requested model.",
    "gemini-3": "The input token count exceeds the maximum number of tokens allowed (1048576).",
    "openai-responses": "Your input exceeds the context window of this model.",
}
each_protocol = pytest.mark.parametrize("provider", PROTOCOL_CASES)


class Note(BaseModel):
    text: Annotated[str, AtMost(20)] = ""


class Verdict(BaseModel):
    """Uses the JSON Schema keywords that providers restrict."""

    rules: Annotated[list[Annotated[int, Field(ge=1, le=9)]], AtMost(3, 2)]
    notes: list[Note] = []


def create_margin_prompt(rule, conversation="A refund?"):
    question = f"{conversation}\nRule: {rule}"
    return [SystemMessage(f"{ROLE} Answer yes or no."), HumanMessage(question)]


def request_verdict(client):
    return run_steps(client.request_steps(OBJECT_PROMPT, Verdict, 100))


def create_failure(status, message):
    def raise_error(call):
        raise RequestError(status, message)

    return raise_error


def test_structured_call_is_bounded_and_inherits_no_answer_settings(chat_model, server, case):
    original = repr(chat_model)
    client = StructuredOutputClient(chat_model.bind_tools([Note]))
    verdict, usage = request_verdict(client)
    assert verdict.rules == [2]
    assert usage == {"calls": 1, "input_tokens": 100, "output_tokens": 10}
    assert asyncio.run(arun_steps(client.request_steps(OBJECT_PROMPT, Verdict, 100)))[0] == verdict
    for call in server.calls:
        assert (call.max_tokens, call.temperature) == (1124, case.temperature)
        assert not call.tools
        assert bool(call.schema) == case.has_native_schema
        assert call.schema or '"maxItems": 3' in call.system
        assert not any(f"'{value}'" in str(call.body) for value in ("high", "HIGH", "max", "}"))
        assert "20000" not in str(call.body)
    assert len(server.rejections) == ("temperature" in case.rejected_options)
    assert repr(chat_model) == original


def test_concurrent_margins_use_log_probabilities_where_available(chat_model, server, case):
    client = StructuredOutputClient(chat_model)
    assert client.supports_logprobs == (case.has_logprobs or "logprobs" in case.rejected_options)

    def request_margins():
        prompts = map(create_margin_prompt, ["A refund.", "A parcel."] * 2)
        return run_concurrently([client.request_margin(prompt) for prompt in prompts])

    expected = [MARGIN, -MARGIN] * 2 if case.has_logprobs else [None] * 4
    assert [margin for margin, _ in run_steps(request_margins())] == expected
    assert client.supports_logprobs == case.has_logprobs
    call_count, rejection_count = len(server.calls), len(server.rejections)
    assert [margin for margin, _ in asyncio.run(arun_steps(request_margins()))] == expected
    assert len(server.calls) - call_count == 4 * case.has_logprobs
    assert len(server.rejections) == rejection_count
    assert all(call.max_tokens <= 16 for call in server.calls)


@pytest.mark.parametrize(
    "provider", ["anthropic-adaptive", "azure-reasoning", "gemini-3", "bedrock-adaptive"]
)
def test_token_limit_spent_on_reasoning_is_raised_once(chat_model, server):
    client = StructuredOutputClient(chat_model)
    server.reasoning_tokens = 3000
    verdict, usage = request_verdict(client)
    assert (verdict.rules, usage["calls"]) == ([2], 2)
    server.reasoning_tokens = 100_000
    with pytest.raises(InvalidReplyError, match="limit of 8992 output tokens") as raised:
        request_verdict(client)
    assert raised.value.usage["calls"] == 2
    assert [call.max_tokens for call in server.calls] == [1124, 8992] * 2


@each_protocol
def test_truncated_reply_is_invalid(chat_model, server):
    server.intercept = lambda call: Reply('{"rules": [1', truncated=True)
    with pytest.raises(InvalidReplyError, match="output tokens"):
        request_verdict(StructuredOutputClient(chat_model))


@each_protocol
def test_http_errors_are_classified_and_omit_the_key(provider, chat_model, server):
    client = StructuredOutputClient(chat_model)
    overflow = OVERFLOW_MESSAGES.get(provider, "This model's maximum context length is 512 tokens.")
    for status, message, expected_type, expected_text in [
        (400, "Blocked by the content filter.", ModelError, "content filter"),
        (400, overflow, WindowError, "context window"),
        (402, "No credit.", ModelError, "No credit"),
        (403, "Invalid key.", ModelError, "credentials"),
        (404, "The model was retired.", ModelError, "not found"),
        (429, "The token limit per minute is exceeded.", TransientModelError, "per minute"),
        (503, "Overloaded.", TransientModelError, "Overloaded"),
    ]:
        server.intercept = create_failure(status, f"{message} {API_KEY}")
        with pytest.raises(ModelError, match=expected_text) as raised:
            request_verdict(client)
        assert type(raised.value) is expected_type
        assert API_KEY not in "".join(traceback.format_exception(raised.value))
    server.intercept = lambda call: None
    request_verdict(client)
    assert server.calls[-1].body == server.calls[0].body


@each_protocol
def test_judge_has_a_fifth_of_the_timeout(chat_model, server, monkeypatch):
    monkeypatch.setenv("SOVA_TIMEOUT", "0.5")
    if hasattr(chat_model, "total_timeout"):
        chat_model.total_timeout = 0.5
    server.intercept = lambda call: "hang"
    start_time = time.monotonic()
    with pytest.raises(TransientModelError, match="SOVA_TIMEOUT"):
        request_verdict(StructuredOutputClient(chat_model))
    assert time.monotonic() - start_time < 4


@pytest.mark.parametrize("provider", ["ollama"])
def test_builder_has_the_whole_timeout_and_async_calls_are_limited(chat_model, server, monkeypatch):
    monkeypatch.setenv("SOVA_TIMEOUT", "2.5")
    server.intercept = lambda call: time.sleep(0.7)
    client = StructuredOutputClient(chat_model)
    assert client.request(OBJECT_PROMPT, Verdict)[0].rules == [2]
    with pytest.raises(TransientModelError, match="SOVA_TIMEOUT"):
        asyncio.run(arun_steps(client.request_steps(OBJECT_PROMPT, Verdict, 100)))


@pytest.mark.parametrize("provider", [name for name in PROTOCOL_CASES if name != "compatible"])
def test_refused_connection_is_reported_as_unreachable(case):
    with reserve_closed_port() as port:
        client = StructuredOutputClient(case.create_model(f"http://127.0.0.1:{port}"))
        with pytest.raises(ModelError, match=f"{port}.* cannot be reached"):
            request_verdict(client)


def test_token_limit_copy_is_accepted_with_the_hosts_reasoning(chat_model, server):
    limited = with_token_limit(chat_model.with_retry(), 300)
    assert limited.invoke("Hello").text == ANSWER
    assert server.calls[0].max_tokens in (300, 20_300)


@pytest.mark.parametrize("provider", ["bedrock-adaptive"])
def test_claude_on_the_invoke_model_client_is_judged_through_converse(server):
    client = StructuredOutputClient(create_bedrock(server.origin, cls=ChatBedrock))
    assert request_verdict(client)[0].rules == [2]
    assert server.calls[0].schema


@pytest.mark.parametrize("provider", ["openai-responses"])
def test_server_with_only_the_responses_api_is_judged_there(chat_model, server):
    def reject_chat_completions(call):
        if "messages" in call.body:
            raise RequestError(404, "Not found.")

    server.intercept = reject_chat_completions
    client = StructuredOutputClient(chat_model)
    assert run_steps(client.request_margin(create_margin_prompt("A refund.")))[0] is None
    assert not client.supports_logprobs
    assert request_verdict(client)[0].rules == [2]
