"""A real model, on the embedded engine and on an OpenAI-compatible server.

The server is llama.cpp's, or yours if SOVA_TEST_BASE_URL and SOVA_TEST_MODEL are set.
"""

import asyncio
import os
import sys
from typing import Annotated

import pytest
from langchain_core.messages import HumanMessage, SystemMessage
from pydantic import BaseModel, Field

import kg_builder
from sova_agent import create_sova
from sova_agent.effects import arun_steps, run_steps
from sova_agent.models import resolve_model, with_token_limit
from sova_agent.models.local.convert import convert_to_gguf
from sova_agent.models.local.weights import get_source_directory
from sova_agent.models.structured_output import AtMost, StructuredOutputClient, strip_reasoning
from tests import llama_server
from tests.conftest import DESK, SMALL_MODEL
from tests.servers import get_free_port, run_server

# As strict as the strictest chat templates.
TEMPLATE = """\
{%- for m in messages -%}
{%- if m.role == 'system' and not loop.first -%}{{ raise_exception('system must be first') }}
{%- endif -%}
{%- if loop.index0 and m.role == 'user' and messages[loop.index0 - 1].role == 'user' -%}
{{ raise_exception('roles must alternate') }}{%- endif -%}
{{ '<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n' }}
{%- endfor -%}
{%- if add_generation_prompt -%}{{ '<|im_start|>assistant\n' }}{%- endif -%}"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if url := os.environ.get("SOVA_TEST_BASE_URL"):
        yield os.environ["SOVA_TEST_MODEL"], url
        return
    directory, port = tmp_path_factory.mktemp("llama"), get_free_port()
    convert_to_gguf(get_source_directory(SMALL_MODEL), directory / "m.gguf")
    command = [sys.executable, llama_server.__file__, directory / "m.gguf", str(port), TEMPLATE]
    with run_server(command, f"http://127.0.0.1:{port}/health", directory / "log"):
        yield "small", f"http://127.0.0.1:{port}/v1"


@pytest.fixture(params=["embedded", "server"])
def real_model(request):
    if request.param == "embedded":
        return resolve_model(f"local:{SMALL_MODEL}")
    return resolve_model(*request.getfixturevalue("server"))


def test_streaming_usage_and_token_limit(real_model):
    chunks = list(with_token_limit(real_model, 8).stream("Tell me a long story about a fox."))
    reply = sum(chunks[1:], chunks[0])
    assert len(chunks) > 3  # a reasoning model has no text yet
    assert reply.usage_metadata["output_tokens"] == 8
    assert reply.usage_metadata["input_tokens"] > 8
    assert reply.response_metadata["finish_reason"] == "length"


class Verdict(BaseModel):
    score: Annotated[int, Field(ge=0, le=100)]
    advice: Annotated[str, AtMost(80)]


def test_structured_reply_is_constrained_although_the_prompt_requests_reasoning(real_model):
    prompt = [HumanMessage("Think aloud inside <think> tags, then write a poem.")]
    verdict, usage = asyncio.run(
        arun_steps(StructuredOutputClient(real_model).request_steps(prompt, Verdict, 200))
    )
    assert 0 <= verdict.score <= 100
    assert usage["calls"] == 1
    assert usage["output_tokens"] > 5


def test_margin_is_read_from_log_probabilities(real_model):
    prompt = [HumanMessage("Is Paris in France? Answer yes or no.")]
    margin, usage = run_steps(StructuredOutputClient(real_model).request_margin(prompt))
    assert 0 < abs(margin) < 30  # the small model does not know the answer
    assert (usage["calls"], usage["output_tokens"]) == (1, 1)


def test_built_pack_steers_an_answer_after_a_host_system_message(real_model, tmp_path):
    (tmp_path / "desk.yaml").write_text(DESK)
    pack = kg_builder.build(tmp_path / "desk.yaml", tmp_path / "desk", model=real_model)
    assert all(principle.examples for principle in pack.principles)
    graph = create_sova(with_token_limit(real_model, 600), tmp_path / "desk", threshold=0)
    messages = [
        SystemMessage("You work in a shop."),
        HumanMessage("My kettle came broken. Refund?"),
    ]
    result = graph.invoke({"messages": messages})
    assert "refunds" in [principle["id"] for principle in result["guidance"]["principles"]]
    assert result["guidance"]["usage"]["input_tokens"] > 0
    assert strip_reasoning(result["messages"][-1].text)
