"""Measures the calls, tokens and latency of one sample, the same whether cached or not."""

import bisect
import json
import os.path
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import LLMResult
from langgraph.constants import TAG_NOSTREAM

from sova_agent.cache import CallCache
from sova_agent.text import estimate_tokens
from sova_evals.model_cache import CACHE_METADATA_KEY


class Timing(NamedTuple):
    """The Unix times of a call that reached the model."""

    start: float
    first_token: float
    end: float


@dataclass
class ModelCall:
    """One completed or pending chat model call."""

    request: str
    """The tools and messages as one string, for prefix comparison."""
    is_streamed: bool
    start: float
    first_token: float | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    original_timing: Timing | None = None
    """For a cache hit, the timing of the call that filled the cache."""


class UsageCallback(BaseCallbackHandler):
    """Records every chat model call under the run that it is attached to.

    Args:
        timings: Stores the timing of each call that misses the reply cache. Without it, a cache
            hit counts as taking no time.
    """

    def __init__(self, timings: CallCache | None = None) -> None:
        self.calls: list[ModelCall] = []
        self._pending: dict[UUID, ModelCall] = {}
        self._timings = timings

    @property
    def usage(self) -> dict[str, int]:
        """The total `calls`, `input_tokens` and `output_tokens`."""
        return {
            "calls": len(self.calls),
            "input_tokens": sum(call.input_tokens for call in self.calls),
            "output_tokens": sum(call.output_tokens for call in self.calls),
        }

    def get_cached_seconds(self) -> float:
        """Return the time that cache hits removed from the wait for the first visible token."""
        intervals = [
            (timing.start, timing.first_token if is_visible else timing.end)
            for call in self.calls
            if (timing := call.original_timing)
            for is_visible in [call.is_streamed and call is self.calls[-1]]
        ]
        total = covered_until = 0.0
        for start, end in sorted(intervals):  # Parallel calls overlap, and count once.
            total += max(0.0, end - max(start, covered_until))
            covered_until = max(covered_until, end)
        return total

    def on_chat_model_start(
        self,
        serialized: dict[str, Any],
        messages: list[list[BaseMessage]],
        *,
        run_id: UUID,
        tags: list[str] | None = None,
        **kwargs: Any,
    ) -> None:
        tools = (kwargs.get("invocation_params") or {}).get("tools")
        lines = [json.dumps(tools, default=str)] if tools else []
        lines += [f"{m.type}: {m.text}{getattr(m, 'tool_calls', '') or ''}" for m in messages[0]]
        is_streamed = TAG_NOSTREAM not in (tags or [])
        self._pending[run_id] = ModelCall("\n".join(lines), is_streamed, time.time())

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if token and (call := self._pending.get(run_id)):
            call.first_token = call.first_token or time.time()

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        call = self._pending.pop(run_id, None)
        reply = getattr(response.generations[0][0], "message", None)
        if call is None or not isinstance(reply, AIMessage):
            return
        if reply.usage_metadata:
            call.input_tokens = reply.usage_metadata.get("input_tokens", 0)
            call.output_tokens = reply.usage_metadata.get("output_tokens", 0)
        if self._timings and (entry := reply.response_metadata.get(CACHE_METADATA_KEY)):
            key, now = CallCache.compute_key("timing", entry["key"]), time.time()
            if not entry["hit"]:
                self._timings.put(key, json.dumps(Timing(call.start, call.first_token or now, now)))
            elif stored := self._timings.get(key):
                call.original_timing = Timing(*json.loads(stored))
        self.calls.append(call)


class PrefixCacheSimulator:
    """Counts the input tokens that an unbounded prefix cache would not hold."""

    def __init__(self) -> None:
        self._sorted_requests: list[str] = []
        self._lock = threading.Lock()

    def count_uncached_tokens(self, calls: Iterable[ModelCall]) -> float | None:
        """Add the requests of `calls` to the cache.

        Args:
            calls: One sample's calls.

        Returns:
            Their tokens after the longest prefix that each shares with an earlier request. None
            for the first sample, which fills an empty cache.
        """
        with self._lock:
            was_empty = not self._sorted_requests
            total = sum(self._add_request(call) for call in calls)
        return None if was_empty else round(total)

    def _add_request(self, call: ModelCall) -> float:
        index = bisect.bisect(self._sorted_requests, call.request)
        neighbors = self._sorted_requests[max(0, index - 1) : index + 1]
        prefixes = (os.path.commonprefix([call.request, n]) for n in neighbors)  # noqa: RUF071
        shared = max(map(len, prefixes), default=0)
        self._sorted_requests.insert(index, call.request)
        token_count = call.input_tokens or estimate_tokens(call.request)
        return token_count * (1 - shared / len(call.request))
