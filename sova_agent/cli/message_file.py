"""Reads the conversation that `--messages` names."""

import json
from pathlib import Path
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages

from kg_builder.loaders import read_text
from sova_agent.errors import InputError

_ROLES = ("system", "developer", "user", "assistant", "tool")
_OPTIONAL_FIELDS = ("name", "tool_calls", "tool_call_id")


def read_messages(path: Path) -> list[BaseMessage]:
    """Read a conversation in OpenAI's chat format.

    Args:
        path: A JSON list of messages, a JSON object with `messages`, or JSON Lines with one
            message on each line.

    Returns:
        The messages, in order.

    Raises:
        InputError: If the file is not one conversation in one of these forms.
        SeedError: If the file cannot be read or decoded.
    """
    if not path.exists():
        raise InputError(f"--messages: there is no file '{path}'.")
    items = _parse_items(read_text(path), path)
    if not isinstance(items, list):
        raise InputError(f"{path}: expected a list of messages, not {_format_value(items)}.")
    if not items:
        raise InputError(f"{path} has no messages.")
    return [_convert_item(item, f"{path}, message {n}") for n, item in enumerate(items, 1)]


def _parse_items(text: str, path: Path) -> Any:
    decoder, values, offset = json.JSONDecoder(), [], 0
    try:
        while offset < len(text):
            if text[offset].isspace():
                offset += 1
            else:
                value, offset = decoder.raw_decode(text, offset)
                values.append(value)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}:{error.lineno}:{error.colno}: invalid JSON: {error.msg}."
        ) from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: invalid JSON: {error}.") from None
    if not any(isinstance(v, list) or (isinstance(v, dict) and "messages" in v) for v in values):
        return values
    if len(values) > 1:
        raise InputError(
            f"{path} has {len(values)} JSON values, and --messages takes one conversation. "
            "In JSON Lines, write one message on each line."
        )
    return values[0]["messages"] if isinstance(values[0], dict) else values[0]


def _convert_item(item: Any, location: str) -> BaseMessage:
    if not isinstance(item, dict) or "role" not in item:
        raise InputError(
            f"{location}: expected an object with `role` and `content`, not {_format_value(item)}."
        )
    role, content = item["role"], item.get("content")
    if role not in _ROLES:
        raise InputError(
            f"{location}: `role` is {_format_value(role)}, not one of {', '.join(_ROLES)}."
        )
    if content is None and role == "assistant":
        content = ""
    if not isinstance(content, str | list):
        raise InputError(
            f"{location}: `content` must be a string or a list of parts, "
            f"not {_format_value(content)}."
        )
    if role == "tool" and not item.get("tool_call_id"):
        raise InputError(f"{location}: a tool message needs `tool_call_id`.")
    # `id` is omitted, because LangGraph merges messages whose ids are equal.
    fields = {name: item[name] for name in _OPTIONAL_FIELDS if item.get(name) is not None}
    try:
        return convert_to_messages([{"role": role, "content": content, **fields}])[0]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        if "tool_calls" in fields:
            raise InputError(
                f"{location}: each of `tool_calls` needs an `id`, and a `function` with a `name` "
                "and `arguments` that are a JSON object."
            ) from error
        raise InputError(f"{location}: `content` or `name` has the wrong type.") from error


def _format_value(value: Any) -> str:
    text = json.dumps(value)
    return text if len(text) <= 60 else f"{text[:60]}..."
