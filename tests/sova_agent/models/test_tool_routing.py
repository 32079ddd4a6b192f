import asyncio
import json
import math
from types import SimpleNamespace

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from sova_agent.models import EmbeddedChat
from sova_agent.models.local.engine import Engine
from sova_agent.models.local.protocol import is_tool_call_forced, parse_response

MESSAGES = [
    HumanMessage("Where is order ab-1234?"),
    AIMessage("", tool_calls=[{"name": "find", "args": {"order": "AB1234"}, "id": "earlier"}]),
    ToolMessage('{"parcel": "ZX90817"}', tool_call_id="earlier"),
]
TEXT = "It is on its way."
USAGE = {
    "prompt_tokens": 10,
    "completion_tokens": 1,
    "total_tokens": 11,
    "prompt_tokens_details": {"cached_tokens": 0},
}


@pytest.fixture(params=["sync", "async"])
def invoke_scripted(request, monkeypatch):
    """Invoke a model whose server passes `value` as `parameter` whenever a call is forced."""

    def invoke(parameter, value, probability=0.3, tool_choice=None, model="smollm3", **schema):
        def request_chunks(self, messages, stop, options):
            is_forced = is_tool_call_forced(options)
            choice = {"finish_reason": "stop", "message": {"content": TEXT}}
            if is_forced:
                call = {"name": "find", "arguments": {parameter: value}}
                choice["message"]["content"] = json.dumps(call)
            elif options.get("logprobs"):
                top = [("The", 0.4), ("<tool_call>", probability / 2), ('{"', probability / 2)]
                alternatives = [{"token": token, "logprob": math.log(p)} for token, p in top]
                choice["logprobs"] = {"content": [{"token": "The", "top_logprobs": alternatives}]}
            elif options["tools"]:
                choice["message"]["content"] = "Written with tool schemas."
            response = {"choices": [choice], "usage": USAGE}
            yield parse_response(response, "model", forced_tool_call=is_forced)

        async def arequest_chunks(*arguments):
            for chunk in request_chunks(*arguments):
                yield chunk

        server = SimpleNamespace(metadata=SimpleNamespace(architecture=model))
        monkeypatch.setattr(Engine, "start", lambda _: server)
        monkeypatch.setattr(EmbeddedChat, "_request_chunks", request_chunks)
        monkeypatch.setattr(EmbeddedChat, "_arequest_chunks", arequest_chunks)
        properties = {parameter: {"type": "string", **schema}}
        parameters = {"type": "object", "properties": properties, "required": [parameter]}
        tool = {"type": "function", "function": {"name": "find", "parameters": parameters}}
        chat = EmbeddedChat().bind_tools([tool], tool_choice=tool_choice)
        if request.param == "sync":
            return chat.invoke(MESSAGES)
        return asyncio.run(chat.ainvoke(MESSAGES))

    return invoke


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("order_id", "AB1234"),
        ("parcel", "ZX90817"),
        ("city", "Paris"),
        ("date", "2031-04-05"),
        ("expression", "1200*3"),
    ],
)
def test_call_without_an_invented_identifier_is_returned(invoke_scripted, parameter, value):
    reply = invoke_scripted(parameter, value)
    assert [call["args"] for call in reply.tool_calls] == [{parameter: value}]
    assert (reply.text, reply.usage_metadata["output_tokens"]) == ("", 2)


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("order_id", "unknown"),
        ("orderId", ""),
        ("email", "a@example.com"),
        ("parcel", "P12345"),
        ("order", "AB1234"),
    ],
)
def test_invented_identifier_or_repeated_call_gives_text(invoke_scripted, parameter, value):
    reply = invoke_scripted(parameter, value)
    assert (reply.text, reply.tool_calls, reply.usage_metadata["output_tokens"]) == (TEXT, [], 3)
    assert reply.response_metadata["finish_reason"] == "stop"


@pytest.mark.parametrize("options", [{"probability": 0.01}, {"tool_choice": "none"}])
def test_text_is_generated_without_tool_schemas(invoke_scripted, options):
    reply = invoke_scripted("city", "Paris", **options)
    assert (reply.text, reply.tool_calls) == (TEXT, [])


def test_forced_call_and_enum_value_are_not_checked(invoke_scripted):
    assert invoke_scripted("order_id", "99999", tool_choice="any").tool_calls
    assert invoke_scripted("plan_id", "gold", enum=["gold"]).tool_calls


def test_other_architecture_gets_one_request_with_its_tools(invoke_scripted):
    reply = invoke_scripted("city", "Paris", model="qwen3")
    assert (reply.text, reply.usage_metadata["output_tokens"]) == ("Written with tool schemas.", 1)
