"""Separates a reply from its reasoning, and parses it into a schema."""

import json
import re
from itertools import islice

from langchain_core.messages import AIMessage
from pydantic import BaseModel, ValidationError

_TAG_NAME = "(?:think|thinking|thought|reasoning)"
_REASONING_TAG = re.compile(rf"<(/?){_TAG_NAME}>|\[(/?)THINK\]", re.IGNORECASE)
_MAX_OBJECT_CANDIDATES = 8
_DECODER = json.JSONDecoder(strict=False)


def strip_reasoning(text: str) -> str:
    """Remove `<think>`, `<thinking>`, `<thought>`, `<reasoning>` and `[THINK]` blocks.

    Args:
        text: A model's output. An unclosed block runs to the end. An unopened one runs from the
            start, because some chat templates put the opening tag in the prompt.

    Returns:
        The remaining text, without surrounding whitespace.
    """
    parts: list[str] = []
    start, is_inside = 0, False
    for tag in _REASONING_TAG.finditer(text):
        is_closing = bool(tag[1] or tag[2])
        if not is_inside:
            parts.append(text[start : tag.start()])
            if is_closing:
                parts.clear()
        start, is_inside = tag.end(), not is_closing
    return "".join(parts if is_inside else [*parts, text[start:]]).strip()


def has_reasoning(reply: AIMessage) -> bool:
    """Check whether `reply` spent tokens on reasoning, which is assumed if it has no text."""
    details = reply.usage_metadata.get("output_token_details", {}) if reply.usage_metadata else {}
    return bool(
        not reply.text.strip()
        or _REASONING_TAG.search(reply.text)
        or details.get("reasoning")
        or any(block["type"] == "reasoning" for block in reply.content_blocks)
    )


def is_truncated(reply: AIMessage) -> bool:
    """Check whether `reply` stopped at the output token limit."""
    fields = ("normalized_finish_reason", "finish_reason", "done_reason", "stop_reason")
    reasons = {str(reply.response_metadata.get(field)).lower() for field in fields}
    return bool(reasons & {"length", "max_tokens"})


def parse_reply[T: BaseModel](reply: AIMessage, schema: type[T]) -> T:
    """Parse the first JSON object that matches `schema`, ignoring reasoning, fences and prose.

    Args:
        reply: A reply with the object in its text or in its first tool call.
        schema: The expected type.

    Returns:
        The validated object.

    Raises:
        ValueError: No object matches.
    """
    text = json.dumps(reply.tool_calls[0]["args"]) if reply.tool_calls else reply.text
    if not _is_json(text):  # in plain JSON, a tag is part of a string value
        text = strip_reasoning(text)
    problem = "it contains no JSON object"
    for brace in islice(re.finditer("{", text), _MAX_OBJECT_CANDIDATES):
        try:
            return schema.model_validate(_DECODER.raw_decode(text, brace.start())[0])
        except ValidationError as error:
            first_error = error.errors()[0]
            problem = f"{'.'.join(map(str, first_error['loc']))}: {first_error['msg']}"
        except ValueError, RecursionError:
            continue
    raise ValueError(problem)


def _is_json(text: str) -> bool:
    try:
        _DECODER.decode(text)
    except ValueError, RecursionError:
        return False
    return True
