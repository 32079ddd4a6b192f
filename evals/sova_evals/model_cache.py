"""Caches chat model calls by content, so that a repeated or resumed run repeats no call."""

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.caches import BaseCache
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import messages_from_dict, messages_to_dict
from langchain_core.outputs import ChatGeneration, Generation

from sova_agent.cache import CallCache
from sova_agent.models import EmbeddedChat, get_model_identity
from sova_agent.models.local.weights import get_weights_fingerprint

CACHE_METADATA_KEY = "sova_eval_cache"
"""The `response_metadata` key that holds a reply's cache `key`, and whether it was a `hit`."""
_KEYED_MESSAGE_FIELDS = ("type", "content", "name", "tool_calls", "tool_call_id", "status")


def with_cache(model: BaseChatModel) -> BaseChatModel:
    """Return a copy of `model` that stores each reply, with its tool calls and log probabilities.

    Args:
        model: The model to copy. Copies of the result share its cache.

    Returns:
        The copy.

    Raises:
        StoreError: The cache file cannot be opened.
    """
    weights = get_weights_fingerprint(model.model) if isinstance(model, EmbeddedChat) else None
    name, endpoint = json.loads(get_model_identity(model))
    identity = f"{name} {endpoint}{weights or ''}"
    return model.model_copy(update={"cache": _ReplyCache(identity)})


class _ReplyCache(BaseCache):
    """Stores only a hash of the request, so no prompt or setting is written to disk."""

    def __init__(self, model_identity: str) -> None:
        self._model_identity = model_identity
        self._calls = CallCache()

    def lookup(self, prompt: str, llm_string: str) -> Sequence[Generation] | None:
        key = self._create_key(prompt, llm_string)
        if (stored := self._calls.get(key)) is None:
            return None
        replies = messages_from_dict(json.loads(stored))
        for reply in replies:
            reply.id = None  # A thread that receives one reply twice must hold two messages.
            reply.response_metadata[CACHE_METADATA_KEY] = {"key": key, "hit": True}
        return [ChatGeneration(message=reply) for reply in replies]

    def update(self, prompt: str, llm_string: str, return_val: Sequence[Generation]) -> None:
        key = self._create_key(prompt, llm_string)
        replies = [g.message for g in return_val if isinstance(g, ChatGeneration)]
        self._calls.put(key, json.dumps(messages_to_dict(replies), default=str))
        for reply in replies:
            reply.response_metadata[CACHE_METADATA_KEY] = {"key": key, "hit": False}

    def clear(self, **kwargs: Any) -> None:
        raise NotImplementedError("The cache is shared with builds. Delete its file to clear it.")

    def _create_key(self, prompt: str, llm_string: str) -> str:
        # Message classes, ids and metadata do not reach the model, so they are not in the key.
        messages = [
            [message["kwargs"].get(field) or None for field in _KEYED_MESSAGE_FIELDS]
            for message in json.loads(prompt)
        ]
        return CallCache.compute_key("evals", self._model_identity, llm_string, messages)
