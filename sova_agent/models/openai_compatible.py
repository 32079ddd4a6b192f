"""The client for an OpenAI-compatible server, such as vLLM, llama.cpp or a gateway."""

import random
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_openai import ChatOpenAI
from openai import APIConnectionError, APIStatusError, APITimeoutError
from pydantic import Field, SecretStr
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    Retrying,
    retry_if_exception,
    stop_after_attempt,
    stop_before_delay,
)

from sova_agent.settings import Settings

MAX_ATTEMPTS = 3


class EndpointChat(ChatOpenAI):
    """`ChatOpenAI` with retries inside one timeout. The SDK's restart the timeout on each attempt.

    Args:
        total_timeout: The limit in seconds for a call with its retries, and for each chunk of a
            stream. Defaults to `SOVA_TIMEOUT`.
    """

    total_timeout: float = Field(default_factory=lambda: Settings().timeout, exclude=True)

    @classmethod
    def from_base_url(cls, base_url: str, model: str, api_key: SecretStr | None) -> EndpointChat:
        """Create a client that ignores OpenAI's environment variables.

        Args:
            base_url: The server's URL.
            model: The model's name on that server.
            api_key: The server's key, if it needs one.

        Returns:
            The client.
        """
        chat = cls(
            model=model,
            base_url=base_url,
            # Always set, because the client would otherwise send OPENAI_API_KEY to this server.
            api_key=api_key or SecretStr("none"),
            stream_usage=True,
            use_responses_api=False,
            max_retries=0,
            require_finish_signal=True,
        )
        for client in (chat.root_client, chat.root_async_client):
            client.organization = client.project = None
        return chat

    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        for attempt in Retrying(**self._get_retry_policy()):
            with attempt:
                result = super()._generate(*args, **self._add_timeout(attempt.retry_state, kwargs))
        return result

    async def _agenerate(self, *args: Any, **kwargs: Any) -> ChatResult:
        async for attempt in AsyncRetrying(**self._get_retry_policy()):
            with attempt:
                result = await super()._agenerate(
                    *args, **self._add_timeout(attempt.retry_state, kwargs)
                )
        return result

    def _stream(self, *args: Any, **kwargs: Any) -> Iterator[ChatGenerationChunk]:
        # Retries end at the first chunk, because the caller may have displayed it.
        for attempt in Retrying(**self._get_retry_policy()):
            with attempt:
                stream = super()._stream(*args, **self._add_timeout(attempt.retry_state, kwargs))
                chunk = next(stream, None)
        while chunk:
            yield chunk
            chunk = next(stream, None)

    async def _astream(self, *args: Any, **kwargs: Any) -> AsyncIterator[ChatGenerationChunk]:
        async for attempt in AsyncRetrying(**self._get_retry_policy()):
            with attempt:
                stream = super()._astream(*args, **self._add_timeout(attempt.retry_state, kwargs))
                chunk = await anext(stream, None)
        while chunk:
            yield chunk
            chunk = await anext(stream, None)

    def _get_retry_policy(self) -> dict[str, Any]:
        return {
            "retry": retry_if_exception(_is_retryable),
            "wait": _get_retry_delay,
            "stop": stop_after_attempt(MAX_ATTEMPTS) | stop_before_delay(self.total_timeout),
            "reraise": True,
        }

    def _add_timeout(self, state: RetryCallState, kwargs: dict[str, Any]) -> dict[str, Any]:
        remaining_time = self.total_timeout - (time.monotonic() - state.start_time)
        return {"timeout": max(remaining_time, 0.01), **kwargs}

    def _get_request_payload(
        self, input_: LanguageModelInput, *, stop: list[str] | None = None, **kwargs: Any
    ) -> dict[str, Any]:
        payload = super()._get_request_payload(input_, stop=stop, **kwargs)
        # Some servers ignore `max_completion_tokens`. OpenAI's reasoning models require it.
        is_openai_model = "api.openai.com" in str(self.openai_api_base) or bool(
            (self.profile or {}).get("reasoning_output")
        )
        if "max_completion_tokens" in payload and not is_openai_model:
            payload["max_tokens"] = payload.pop("max_completion_tokens")
        return payload


def _is_retryable(error: BaseException) -> bool:
    if isinstance(error, APIStatusError):
        return error.status_code >= 500 or error.status_code in (408, 429)
    return isinstance(error, APIConnectionError) and not isinstance(error, APITimeoutError)


def _get_retry_delay(state: RetryCallState) -> float:
    """Return the server's `Retry-After` in seconds, or else an exponential backoff with jitter."""
    error = state.outcome and state.outcome.exception()
    headers = error.response.headers if isinstance(error, APIStatusError) else {}
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0, float(headers[name]) * unit)
    return random.uniform(0.25, 0.5) * 2.0 ** (state.attempt_number - 1)
