"""Decides whether SmolLM3 calls a tool or replies, before it generates either.

With tool schemas in its prompt, SmolLM3 writes malformed calls, invents identifiers, and follows
instructions much less well in text. So the schemas are used only to decide on a call and to write
it, under a grammar. A text reply is generated without them.
"""

import json
import math
import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

from langchain_core.messages import AIMessageChunk, BaseMessage, ToolCall
from langchain_core.messages.ai import add_usage
from langchain_core.utils.function_calling import convert_to_openai_tool

from sova_agent.effects import Steps

type Options = dict[str, Any]

_PROBE_OPTIONS = {
    "tool_choice": "none",
    "response_format": None,
    "max_tokens": 1,
    "logprobs": True,
    "top_logprobs": 20,
}
# It often omits the tag, and starts a call with its JSON.
_CALL_START_TOKENS = ("<tool_call>", '{"', "{'")
# Text replies share the rest of the probability among many first tokens.
_MIN_CALL_PROBABILITY = 0.045
_IDENTIFIER_NAME = re.compile(
    r"(?:^|_)(?:id|ref|reference|email|username|serial|sku)$|_(?:no|number|tag)$|[a-z]Id$"
)
_IDENTIFIER_VALUE = re.compile(r"(?=.{5})[A-Za-z#_-]*\d{3,}[A-Za-z]*")


def route_reply(
    messages: Sequence[BaseMessage],
    options: Options,
    request_reply: Callable[[Options], Steps[AIMessageChunk]],
) -> Steps[AIMessageChunk]:
    """Generate a tool call, if the model is inclined to make one and can support its arguments.

    Args:
        messages: The prompt.
        options: Generation options, with `tools` that the model is free not to call.
        request_reply: Sends `messages` with the given options, and returns the whole reply.

    Returns:
        The call, or an empty chunk if the caller must request a text reply. Either has the usage.
    """
    probe = yield from request_reply(options | _PROBE_OPTIONS)
    if _compute_call_probability(probe) < _MIN_CALL_PROBABILITY:
        return AIMessageChunk(content="", usage_metadata=probe.usage_metadata)
    reply = yield from request_reply(options | {"tool_choice": "required"})
    usage = add_usage(probe.usage_metadata, reply.usage_metadata)
    if not reply.tool_calls or any(
        _has_invented_identifier(call, messages, options["tools"]) or _is_repeated(call, messages)
        for call in reply.tool_calls
    ):
        return AIMessageChunk(content="", usage_metadata=usage)
    return reply.model_copy(update={"usage_metadata": usage})


def _compute_call_probability(probe: AIMessageChunk) -> float:
    return sum(
        math.exp(alternative["logprob"])
        for token in probe.response_metadata.get("logprobs", {}).get("content", [])
        for alternative in token["top_logprobs"]
        if alternative["token"] in _CALL_START_TOKENS
    )


def _is_repeated(call: ToolCall, messages: Sequence[BaseMessage]) -> bool:
    """Whether the model made the same call since the user's last message."""
    return any(
        (earlier["name"], earlier["args"]) == (call["name"], call["args"])
        for message in takewhile(lambda message: message.type != "human", reversed(messages))
        for earlier in getattr(message, "tool_calls", ())
    )


def _has_invented_identifier(
    call: ToolCall, messages: Sequence[BaseMessage], tools: Sequence[Any]
) -> bool:
    functions = (convert_to_openai_tool(tool)["function"] for tool in tools)
    schema = next(f for f in functions if f["name"] == call["name"]).get("parameters", {})
    identifiers = [
        _normalize_text(value)
        for name in schema.get("required", [])
        if isinstance(value := call["args"].get(name), str)
        and "enum" not in schema.get("properties", {}).get(name, {})
        and (_IDENTIFIER_NAME.search(name) or _IDENTIFIER_VALUE.fullmatch(value))
    ]
    prompt = _normalize_text(" ".join(map(_get_known_text, messages)))
    return any(not identifier or identifier not in prompt for identifier in identifiers)


def _get_known_text(message: BaseMessage) -> str:
    arguments = [call["args"] for call in getattr(message, "tool_calls", ())]
    return message.text + json.dumps(arguments, ensure_ascii=False, default=str)


def _normalize_text(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())
