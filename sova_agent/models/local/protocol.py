"""Converts between LangChain messages and llama.cpp's chat completions API."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any
from uuid import uuid4

from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessageChunk, BaseMessage, convert_to_openai_messages
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.utils.function_calling import convert_to_openai_tool

from sova_agent.errors import InputError, ModelError
from sova_agent.models.local.engine import Server

_ATTACHMENT_TYPES = ("image", "audio", "video", "file")
_PASSED_OPTIONS = ("max_tokens", "temperature", "top_p", "seed", "logprobs", "top_logprobs")
# The templates use these as delimiters even where the vocabulary has no token for them.
_TOOL_TAGS = ("<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>")
# SmolLM3 has tokens for these, but they are common in HTML and delimit no turn.
_HTML_TAGS = ("<code>", "</code>")
_GRAMMAR_OPTIONS = {
    # With flexible whitespace, a small model can pad a JSON reply until it reaches `max_tokens`.
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    # Enforce the rest of a schema that has an unsupported keyword, such as `uniqueItems`.
    "lenient": True,
}


def build_request(
    server: Server, messages: Sequence[BaseMessage], options: dict[str, Any]
) -> dict[str, Any]:
    """Build the body of a chat completions request.

    Args:
        server: The server that will receive it.
        messages: The conversation.
        options: Generation options under OpenAI's names. Unknown options are ignored.

    Returns:
        The request.

    Raises:
        ModelError: A message has an attachment, or the chat template does not support tools.
        InputError: `tool_choice` or `response_format` is invalid.
    """
    prompt = {"messages": [_convert_message(message) for message in messages]}
    request = {name: options[name] for name in _PASSED_OPTIONS if options.get(name) is not None}
    request["chat_template_kwargs"] = {"enable_thinking": False}
    if options.get("stop"):
        request["stop"] = options["stop"]
    tools = [convert_to_openai_tool(tool) for tool in options.get("tools") or []]
    tool_choice, response_format = options.get("tool_choice"), options.get("response_format")
    if tools:
        if "tool_calls" not in server.chat_template:
            raise ModelError(
                "This model's chat template does not support tools. Use another model."
            )
        prompt["tools"] = tools
        request["parallel_tool_calls"] = options.get("parallel_tool_calls", True)
    if is_tool_call_forced(options):
        # With tool_choice='required', llama.cpp allows unlimited text before the call.
        request["tool_choice"] = "none"
        request["grammar"] = _build_grammar(_build_tool_call_schema(tools, tool_choice))
    elif tools and tool_choice != "none":
        if response_format:
            request["response_format"] = response_format
    else:
        request["tool_choice"] = "none"
        if response_format and (schema := _get_response_schema(response_format)):
            request["grammar"] = _build_grammar(schema)
    # A stream omits the log probabilities of tokens that produce no text delta.
    if not (request.get("logprobs") or is_tool_call_forced(options)):
        request |= {"stream": True, "stream_options": {"include_usage": True}}
    pattern = _compile_special_token_pattern(server.metadata.special_tokens)
    return request | {name: _escape_special_tokens(part, pattern) for name, part in prompt.items()}


def is_tool_call_forced(options: dict[str, Any]) -> bool:
    """Return whether the generation options require the reply to be a tool call.

    Args:
        options: Generation options under OpenAI's names.
    """
    is_optional = options.get("tool_choice") in (None, False, "auto", "none")
    return bool(options.get("tools")) and not is_optional


def parse_response(
    response: dict[str, Any], model_name: str, *, forced_tool_call: bool = False
) -> ChatGenerationChunk:
    """Convert a complete response, or one event of a streamed response, to a chunk.

    Args:
        response: The decoded JSON.
        model_name: The model's name, for metadata and error messages.
        forced_tool_call: Whether the content is the JSON of a forced tool call.

    Returns:
        The chunk.

    Raises:
        ContextOverflowError: The prompt exceeds the context window.
        ModelError: The server reported another error.
    """
    if error := response.get("error"):
        if error.get("type") == "exceed_context_size_error":
            raise ContextOverflowError(
                f"The prompt has {error['n_prompt_tokens']} tokens, which exceeds the context "
                f"window of model '{model_name}' ({error['n_ctx']} tokens)."
            )
        raise ModelError(f"The embedded model '{model_name}' failed: {error['message']}")
    choice = response["choices"][0] if response["choices"] else {}
    delta = choice.get("delta") or choice.get("message") or {}
    if forced_tool_call and choice["finish_reason"] == "stop":
        with suppress(ValueError):  # a stop sequence truncated it, so it stays text
            call = json.loads(delta["content"])
            function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
            delta = {"tool_calls": [{"id": f"call_{uuid4().hex[:24]}", "function": function}]}
    tool_calls = [
        tool_call_chunk(
            name=call["function"].get("name"),
            args=call["function"].get("arguments"),
            id=call.get("id"),
            index=call.get("index", index),
        )
        for index, call in enumerate(delta.get("tool_calls") or [])
    ]
    message = AIMessageChunk(content=delta.get("content") or "", tool_call_chunks=tool_calls)
    if finish_reason := choice.get("finish_reason"):
        message.response_metadata = {"finish_reason": finish_reason, "model_name": model_name}
    if logprobs := choice.get("logprobs"):
        message.response_metadata["logprobs"] = logprobs
    if usage := response.get("usage"):
        message.usage_metadata = {
            "input_tokens": usage["prompt_tokens"],
            "output_tokens": usage["completion_tokens"],
            "total_tokens": usage["total_tokens"],
            "input_token_details": {"cache_read": usage["prompt_tokens_details"]["cached_tokens"]},
        }
    return ChatGenerationChunk(message=message)


def _convert_message(message: BaseMessage) -> dict[str, Any]:
    if any(block["type"] in _ATTACHMENT_TYPES for block in message.content_blocks):
        raise ModelError("The embedded model reads text only. Use a model that takes attachments.")
    converted = convert_to_openai_messages([message.model_copy(update={"content": message.text})])[
        0
    ]
    if converted["role"] == "developer":
        converted["role"] = "system"
    return converted


def _get_response_schema(response_format: Any) -> dict[str, Any] | None:
    match response_format:
        case {"type": "json_schema", "json_schema": {"schema": dict(schema)}}:
            return schema
        case {"type": "json_object"}:
            return {"type": "object"}
        case {"type": "text"}:
            return None
    raise InputError(
        "`response_format` must be a dict whose `type` is 'text', 'json_object', or 'json_schema' "
        "with a `json_schema.schema`."
    )


def _build_tool_call_schema(tools: list[dict[str, Any]], tool_choice: Any) -> dict[str, Any]:
    functions = {tool["function"]["name"]: tool["function"] for tool in tools}
    if isinstance(tool_choice, dict):
        tool_choice = tool_choice.get("function", tool_choice).get("name")
    if tool_choice not in (True, "any", "required", *functions):
        raise InputError(
            f"tool_choice={tool_choice!r} is not one of the bound tools: {list(functions)}."
        )
    alternatives = [
        {
            "type": "object",
            "properties": {
                "name": {"const": name},
                "arguments": {"type": "object", "additionalProperties": False}
                | functions[name].get("parameters", {}),
            },
            "required": ["name", "arguments"],
            "additionalProperties": False,
        }
        for name in ([tool_choice] if tool_choice in functions else functions)
    ]
    return {"anyOf": alternatives}


def _build_grammar(schema: dict[str, Any]) -> str:
    from llguidance import LLMatcher
    from xllamacpp import json_schema_to_grammar

    schema = schema | {"x-guidance": _GRAMMAR_OPTIONS}
    # If a grammar does not compile, the server logs the error and generates unconstrained text.
    is_invalid, messages = LLMatcher.validate_grammar_with_warnings(
        LLMatcher.grammar_from_json_schema(schema)
    )
    if is_invalid:
        reason = " ".join(messages[0].split())[:300]
        raise InputError(f"The embedded model cannot enforce this JSON schema: {reason}")
    return str(json_schema_to_grammar(schema))


@cache
def _compile_special_token_pattern(special_tokens: tuple[str, ...]) -> re.Pattern[str]:
    tokens = {token for token in special_tokens if len(token) > 1 and token[0] in "<["}
    tokens = tokens.union(_TOOL_TAGS).difference(_HTML_TAGS)
    return re.compile("|".join(map(re.escape, sorted(tokens))))


def _escape_special_tokens(value: Any, pattern: re.Pattern[str]) -> Any:
    """Insert a space into each special token in a JSON value, so that it is tokenized as text.

    Lone surrogates, which the server's JSON parser rejects, become '?'.
    """
    if isinstance(value, str):
        text = value.encode(errors="replace").decode()
        return pattern.sub(lambda match: f"{match[0][0]} {match[0][1:]}", text)
    if isinstance(value, list):
        return [_escape_special_tokens(item, pattern) for item in value]
    if isinstance(value, dict):
        return {key: _escape_special_tokens(item, pattern) for key, item in value.items()}
    return value
