"""The embedded model as a LangChain chat model."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import httpx2
from langchain_core.callbacks import AsyncCallbackManagerForLLMRun, CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel, LanguageModelInput, ModelProfile
from langchain_core.language_models.chat_models import agenerate_from_stream, generate_from_stream
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

from sova_agent.effects import Steps, arun_steps, perform, run_in_thread, run_steps
from sova_agent.errors import ModelError
from sova_agent.models.local.engine import Server, get_engine
from sova_agent.models.local.protocol import build_request, is_tool_call_forced, parse_response
from sova_agent.models.local.tool_routing import Options, route_reply
from sova_agent.models.local.weights import DEFAULT_MODEL

# trust_env=False keeps prompts away from a proxy. The server is plain HTTP on loopback, so
# verify=False only avoids loading the CA bundle for each request.
_CLIENT_OPTIONS: dict[str, Any] = {"trust_env": False, "verify": False, "timeout": None}
_END_OF_STREAM = "[DONE]"


class EmbeddedChat(BaseChatModel):
    """A model that llama.cpp runs on this machine. It is loaded on first use.

    A call raises `ContextOverflowError` if the prompt exceeds `context_window`, and `ModelError`
    if the model cannot be loaded or its process exits.

    Args:
        model: A Hugging Face name, a directory of safetensors files or a .gguf file.
        temperature: The sampling temperature. 0 is greedy decoding.
        max_tokens: The maximum number of tokens in a reply.
        context_window: The maximum number of tokens in a prompt and its reply.
    """

    model: str = Field(DEFAULT_MODEL, min_length=1)
    temperature: float = Field(0, ge=0)
    max_tokens: int = Field(1024, gt=0)
    context_window: int = Field(8192, ge=256)

    @property
    def _llm_type(self) -> str:
        return "sova-llama.cpp"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return {"model": self.model, "temperature": self.temperature, "max_tokens": self.max_tokens}

    def _resolve_model_profile(self) -> ModelProfile:
        return ModelProfile(max_input_tokens=self.context_window, tool_calling=True)

    def load(self) -> None:
        """Download, convert and load the model now instead of on its first call.

        Raises:
            ModelError: The model cannot be prepared or loaded.
        """
        get_engine(self.model, self.context_window).start()

    def unload(self) -> None:
        """Release the model's memory. The next call loads it again."""
        get_engine(self.model, self.context_window).stop()

    def bind_tools(
        self,
        tools: Sequence[dict[str, Any] | type | Callable[..., Any] | BaseTool],
        *,
        tool_choice: dict[str, Any] | str | bool | None = None,
        **kwargs: Any,
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """Bind tools that the model may call.

        Args:
            tools: Tools in any form that `convert_to_openai_tool` accepts.
            tool_choice: 'auto', 'none', 'any', 'required' or the name of a tool.
            **kwargs: Other options to bind.

        Returns:
            The model with the tools bound.
        """
        schemas = [convert_to_openai_tool(tool) for tool in tools]
        return self.bind(tools=schemas, tool_choice=tool_choice, **kwargs)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return generate_from_stream(self._stream(messages, stop, **kwargs))

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: AsyncCallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return await agenerate_from_stream(self._astream(messages, stop, **kwargs))

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        chunks, options = run_steps(self._route_request(messages, stop, kwargs))
        yield from chunks
        if options is not None:
            yield from self._request_chunks(messages, stop, options)

    async def _astream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: AsyncCallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> AsyncIterator[ChatGenerationChunk]:
        chunks, options = await arun_steps(self._route_request(messages, stop, kwargs))
        for chunk in chunks:
            yield chunk
        if options is not None:
            async for chunk in self._arequest_chunks(messages, stop, options):
                yield chunk

    def _route_request(
        self, messages: list[BaseMessage], stop: list[str] | None, options: Options
    ) -> Steps[tuple[list[ChatGenerationChunk], Options | None]]:
        """Return the chunks that are ready, and the options of the request that remains, if any."""
        if not options.get("tools") or is_tool_call_forced(options):
            return [], options
        server = yield from run_in_thread(get_engine(self.model, self.context_window).start)
        if server.metadata.architecture != "smollm3":
            return [], options
        text_options = options | {"tools": None}
        if options.get("tool_choice") == "none":
            return [], text_options

        # Neither a probe nor a forced call is streamed, so each is one chunk.
        def request_reply(options: Options) -> Any:
            (chunk,) = self._request_chunks(messages, stop, options)
            return chunk.message

        async def arequest_reply(options: Options) -> Any:
            (chunk,) = [chunk async for chunk in self._arequest_chunks(messages, stop, options)]
            return chunk.message

        request = partial(perform, request_reply, arequest_reply)
        reply = yield from route_reply(messages, options, request)
        return [ChatGenerationChunk(message=reply)], None if reply.tool_calls else text_options

    def _request_chunks(
        self, messages: list[BaseMessage], stop: list[str] | None, options: Options
    ) -> Iterator[ChatGenerationChunk]:
        server, request = self._prepare_request(messages, stop, options)
        # Closing the connection cancels the request.
        with (
            self._translate_transport_errors(server),
            httpx2.Client(**_CLIENT_OPTIONS) as client,
            client.stream(**request) as response,
        ):
            if not _is_event_stream(response):
                yield self._parse_complete_response(response.read(), options)
                return
            for event in httpx2.EventSource(response):
                if event.data != _END_OF_STREAM:
                    yield parse_response(json.loads(event.data), self.model)

    async def _arequest_chunks(
        self, messages: list[BaseMessage], stop: list[str] | None, options: Options
    ) -> AsyncIterator[ChatGenerationChunk]:
        server, request = await asyncio.to_thread(self._prepare_request, messages, stop, options)
        with self._translate_transport_errors(server):
            async with (
                httpx2.AsyncClient(**_CLIENT_OPTIONS) as client,
                client.stream(**request) as response,
            ):
                if not _is_event_stream(response):
                    yield self._parse_complete_response(await response.aread(), options)
                    return
                async for event in httpx2.EventSource(response):
                    if event.data != _END_OF_STREAM:
                        yield parse_response(json.loads(event.data), self.model)

    def _prepare_request(
        self, messages: list[BaseMessage], stop: list[str] | None, options: Options
    ) -> tuple[Server, dict[str, Any]]:
        server = get_engine(self.model, self.context_window).start()
        defaults = {"max_tokens": self.max_tokens, "temperature": self.temperature, "stop": stop}
        body = build_request(server, messages, defaults | options)
        return server, {
            "method": "POST",
            "url": f"{server.url}/v1/chat/completions",
            "headers": {"Authorization": f"Bearer {server.api_key}"},
            "json": body,
        }

    def _parse_complete_response(self, body: bytes, options: Options) -> ChatGenerationChunk:
        is_forced = is_tool_call_forced(options)
        return parse_response(json.loads(body), self.model, forced_tool_call=is_forced)

    @contextmanager
    def _translate_transport_errors(self, server: Server) -> Iterator[None]:
        try:
            yield
        except httpx2.TransportError as error:
            raise ModelError(
                f"The embedded model '{self.model}' failed: {server.describe_exit()}"
            ) from error


def _is_event_stream(response: httpx2.Response) -> bool:
    return response.headers.get("content-type", "").startswith("text/event-stream")
