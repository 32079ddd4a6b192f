"""Reads and extends chat messages. No function changes its argument."""

import re
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage

_TEXT_BLOCK_TYPES = ("text", "input_text", "output_text", "text-plain")
_GUIDANCE_TAG = re.compile(r"<(?=\s*+/?\s*+guidance\b)", re.IGNORECASE)
_SURROGATE = re.compile("[\ud800-\udfff]")
_ORIGINAL = "sova_original"


@dataclass(frozen=True)
class _Original:
    """A message's content before guidance was appended. No JSON input can create one."""

    content: Any


def get_text(message: BaseMessage) -> str:
    """Return the text that the message's author wrote, in any provider's block format."""
    original = message.response_metadata.get(_ORIGINAL)
    content = original.content if isinstance(original, _Original) else message.content
    return replace_surrogates(_extract_text(content))


def _extract_text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(_extract_text, content)))
    if not isinstance(content, dict):
        return content if isinstance(content, str) else ""
    if content.get("type") == "tool_result":
        return _extract_text(content.get("content"))
    return _extract_text(content.get("text")) if content.get("type") in _TEXT_BLOCK_TYPES else ""


def replace_surrogates(text: str) -> str:
    """Replace lone surrogates, which no tokenizer or HTTP client can encode."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def get_role(message: BaseMessage) -> str:
    """Return `user`, `assistant`, `tool`, `system`, or `summary` for text that middleware wrote."""
    if isinstance(message, HumanMessage) or getattr(message, "role", None) == "user":
        if "lc_source" in message.additional_kwargs:
            return "summary"
        blocks = [] if isinstance(message.content, str) else message.content
        has_result = any(isinstance(b, dict) and b.get("type") == "tool_result" for b in blocks)
        return "tool" if has_result else "user"
    role = getattr(message, "role", message.type)
    return {"ai": "assistant", "AIMessageChunk": "assistant", "function": "tool"}.get(role, role)


def escape_text(text: str) -> str:
    """Escape `<guidance>` tags, so that untrusted text cannot pose as guidance."""
    text = replace_surrogates(text)
    return _GUIDANCE_TAG.sub("&lt;", text) if "<" in text else text


def escape_message(message: BaseMessage) -> BaseMessage:
    """Apply `escape_text` to a user or tool message. Guidance from another pack is preserved."""
    if message.type in ("system", "ai") or has_guidance(message):
        return message
    content = _escape_content(message.content)
    return message if content == message.content else replace_content(message, content)


def _escape_content(content: Any) -> Any:
    if isinstance(content, list):
        return [_escape_content(block) for block in content]
    if isinstance(content, dict):
        return content | {
            k: _escape_content(content[k]) for k in content.keys() & {"text", "content"}
        }
    return escape_text(content) if isinstance(content, str) else content


def has_guidance(message: BaseMessage) -> bool:
    """Whether `append_guidance` made this message."""
    return isinstance(message.response_metadata.get(_ORIGINAL), _Original)


def replace_content[M: BaseMessage](message: M, content: Any) -> M:
    return message.model_copy(update={"content": content})


def append_text[M: BaseMessage](message: M, text: str) -> M:
    """Return `message` with `text` as a further paragraph."""
    if isinstance(message.content, list):
        return replace_content(message, [*message.content, {"type": "text", "text": f"\n\n{text}"}])
    return replace_content(message, f"{message.content}\n\n{text}" if message.content else text)


def append_guidance[M: BaseMessage](message: M, text: str) -> M:
    """Like `append_text`, but `get_text` and `escape_message` then leave `text` alone."""
    extended = append_text(message, text)
    if not has_guidance(message):
        original = _Original(message.content)
        extended.response_metadata = message.response_metadata | {_ORIGINAL: original}
    return extended


def is_synthetic(message: BaseMessage) -> bool:
    """Whether `message` holds only guidance, and nothing that its author wrote."""
    return has_guidance(message) and not message.response_metadata[_ORIGINAL].content
