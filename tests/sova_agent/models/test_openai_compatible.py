"""`EndpointChat` against a mock server."""

import ast
import asyncio
import os
import traceback
from pathlib import Path

import pytest

from sova_agent import create_sova
from sova_agent.errors import ModelError
from sova_agent.models import EmbeddedChat, resolve_model
from tests.helpers import WALLET, invoke_with_message
from tests.servers import reserve_closed_port


def test_openai_key_selects_no_model_and_is_not_sent_to_other_servers(openai, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-unrelated")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-unrelated")
    assert isinstance(resolve_model(), EmbeddedChat)
    invoke_with_message(create_sova("mock", base_url=openai.url), WALLET)
    assert openai.headers
    assert not any("unrelated" in str(headers) for headers in openai.headers)


def test_rejected_key_is_neither_retried_nor_quoted(openai, monkeypatch):
    for name, value in {"MODEL": "llama3:8b", "BASE_URL": openai.url, "API_KEY": "sk-mine"}.items():
        monkeypatch.setenv(f"SOVA_{name}", value)
    openai.fault = lambda body: (401, "Incorrect API key: sk-mine")
    with pytest.raises(ModelError, match="SOVA_API_KEY") as raised:
        invoke_with_message(create_sova(mode="fast"), WALLET)
    assert openai.headers[0]["Authorization"] == "Bearer sk-mine"
    assert openai.requests[0]["model"] == "llama3:8b"
    assert "sk-mine" not in "".join(traceback.format_exception(raised.value))
    assert len(openai.requests) == 1


def test_unreachable_server_degrades_the_judge_and_fails_the_answer(caplog):
    with reserve_closed_port() as port:
        graph = create_sova("mock", base_url=f"http://127.0.0.1:{port}/v1")
        with pytest.raises(ModelError, match="cannot be reached"):
            invoke_with_message(graph, WALLET)
    assert "degraded" in caplog.text


def test_truncated_stream_is_an_error(openai):
    openai.truncate_stream = True
    graph = create_sova("mock", mode="fast", base_url=openai.url)
    graph_input = {"messages": [("user", WALLET)]}

    async def collect_chunks():
        return [chunk async for chunk in graph.astream(graph_input, stream_mode="messages")]

    with pytest.raises(ModelError, match="ended its stream"):
        list(graph.stream(graph_input, stream_mode="messages"))
    with pytest.raises(ModelError, match="ended its stream"):
        asyncio.run(collect_chunks())


def test_empty_answer_is_an_error(openai):
    openai.answer = ""
    with pytest.raises(ModelError, match="empty"):
        invoke_with_message(create_sova("mock", base_url=openai.url), WALLET)


def test_judge_calls_of_a_step_share_their_prefix(openai):
    invoke_with_message(create_sova("mock", base_url=openai.url), WALLET)
    calls = openai.get_requests("judge")
    margin_calls = [body for body in calls if body["max_tokens"] == 1]
    assert len({str(body["messages"]).partition(WALLET)[:2] for body in margin_calls}) == 1
    assert len(margin_calls) > 1


def test_vllm_declares_every_field_that_is_sent(openai):
    if not (source := os.environ.get("VLLM_SOURCE")):
        pytest.skip("set VLLM_SOURCE to the directory of vLLM's source")
    declared = {}
    for file in Path(source).glob("vllm/entrypoints/**/protocol.py"):
        for model in ast.parse(file.read_text()).body:
            if isinstance(model, ast.ClassDef):
                fields = [n.target for n in model.body if isinstance(n, ast.AnnAssign)]
                declared.setdefault(model.name, set()).update(field.id for field in fields)
    graph = create_sova("mock", base_url=openai.url)
    invoke_with_message(graph, WALLET)
    list(graph.stream({"messages": [("user", WALLET)]}, stream_mode="messages"))
    for body in openai.requests:
        assert set(body) <= declared["ChatCompletionRequest"]
        assert set(body.get("stream_options", {})) <= declared["StreamOptions"]
        if "response_format" in body:
            assert set(body["response_format"]) <= declared["ResponseFormat"]
            sent = set(body["response_format"]["json_schema"]) - {"schema"}  # an alias there
            assert sent <= declared["JsonSchemaResponseFormat"]
