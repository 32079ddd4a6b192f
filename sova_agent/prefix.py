"""Handles replies that a provider binds to the prompt that produced them.

Claude rejects a thinking block whose prefix changed, and OpenAI's `previous_response_id` stands in
for the whole prefix. After trimming or a rebuilt pack, such a binding is removed from the prompt.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from sova_agent.state import StepRecord

_SIGNED_BLOCK_TYPES = ("thinking", "redacted_thinking", "reasoning_content")


def is_bound_to_prefix(message: BaseMessage) -> bool:
    if message.type != "ai":
        return False
    has_block = isinstance(message.content, list) and any(map(_is_signed_block, message.content))
    return has_block or str(message.response_metadata.get("id")).startswith("resp_")


def _is_signed_block(block: Any) -> bool:
    if not isinstance(block, dict):
        return False
    if block.get("type") == "non_standard":
        return _is_signed_block(block.get("value"))
    if block.get("type") == "reasoning":  # LangChain's standard form of a thinking block
        return "signature" in block.get("extras", {})
    return block.get("type") in _SIGNED_BLOCK_TYPES


def _strip_signed_blocks(content: Any) -> Any:
    return content if isinstance(content, str) else [b for b in content if not _is_signed_block(b)]


def iter_prefix_hashes(prompt: Sequence[BaseMessage]) -> Iterator[str]:
    """Yield the hash of `prompt[:0]`, `prompt[:1]` and so on, up to the whole prompt."""
    state = hashlib.sha256()
    yield state.hexdigest()[:16]
    for message in prompt:
        calls = [call["id"] for call in getattr(message, "tool_calls", ())]
        fields = [message.type, _strip_signed_blocks(message.content), calls]
        state.update(json.dumps(fields, sort_keys=True, default=str).encode())
        yield state.hexdigest()[:16]


def hash_prompt(prompt: Sequence[BaseMessage]) -> str:
    *_, digest = iter_prefix_hashes(prompt)
    return digest


def unbind_stale_replies(
    prompt: list[BaseMessage], records: Mapping[int, Sequence[tuple[StepRecord | None, str]]]
) -> list[BaseMessage]:
    """Remove the bindings up to the last reply whose prefix is not known to be unchanged.

    Args:
        prompt: The complete prompt.
        records: For the index of each bound reply, each pack's record and current digest.
    """
    if not records:
        return prompt
    hashes = list(iter_prefix_hashes(prompt))

    def is_stale(index: int, record: StepRecord | None, digest: str) -> bool:
        if record and "prefix" in record:
            return record["prefix"] != hashes[index]
        return record is None or record["digest"] != digest

    stale = [i for i, pairs in records.items() if any(is_stale(i, *pair) for pair in pairs)]
    # Blocks may be dropped from the start of a thread, but not from between others.
    last = max(stale, default=-1)
    return [_unbind(m) if i <= last and i in records else m for i, m in enumerate(prompt)]


def _unbind(message: BaseMessage) -> BaseMessage:
    metadata = {name: value for name, value in message.response_metadata.items() if name != "id"}
    content = _strip_signed_blocks(message.content)
    return message.model_copy(update={"content": content, "response_metadata": metadata})
