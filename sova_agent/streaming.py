"""Keeps a model call's output, or its tool calls, off the host's streams."""

import copy
import inspect
import json
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tracers._streaming import (
    _StreamingCallbackHandler,
    _V2StreamingCallbackHandler,
)
from langgraph.constants import TAG_NOSTREAM
from langgraph.graph.message import push_message

from sova_agent.effects import Steps, perform

type Visibility = Literal["everything", "text", "nothing"]
_IS_FILTERED = "sova_is_filtered"


def _create_private_config() -> RunnableConfig:
    """Return the current config without the handlers behind `stream` and `astream_events`.

    `TAG_NOSTREAM` alone covers only LangGraph's `messages` stream. Tracers and usage callbacks
    still receive the call.
    """
    config = _replace_stream_handlers(lambda handler: None)
    config["tags"] = [*config["tags"], TAG_NOSTREAM]
    return config


def call_with_visibility[T](
    visibility: Visibility,
    invoke: Callable[[Any], T],
    ainvoke: Callable[[Any], Awaitable[T]],
    request: Any,
) -> Steps[T]:
    """Call a function that calls a model, with only `visibility` of its output streamed."""

    def call(request: Any) -> T:
        with _limit_streams(visibility):
            return invoke(request)

    async def acall(request: Any) -> T:
        with _limit_streams(visibility):
            return await ainvoke(request)

    return perform(call, acall, request)


def release_tool_calls(messages: Sequence[BaseMessage]) -> None:
    """Stream the tool calls that the visibility `text` withheld, now that they are verified."""
    handlers = _get_stream_handlers(ensure_config())
    # A filtered handler means that an outer middleware has yet to verify the calls.
    if not handlers or any(
        isinstance(handler, _V2StreamingCallbackHandler) or hasattr(handler, _IS_FILTERED)
        for handler in handlers
    ):
        return
    for message in messages:
        if isinstance(message, AIMessage) and message.tool_calls and message.id:
            chunks = [
                tool_call_chunk(name=c["name"], args=json.dumps(c["args"]), id=c["id"], index=index)
                for index, c in enumerate(message.tool_calls)
            ]
            push_message(
                AIMessageChunk(content="", id=message.id, tool_call_chunks=chunks), state_key=None
            )


@contextmanager
def _limit_streams(visibility: Visibility) -> Iterator[None]:
    if visibility == "everything":
        yield
        return
    is_private = visibility == "nothing"
    config = _create_private_config() if is_private else _replace_stream_handlers(_filter_handler)
    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def _get_stream_handlers(config: RunnableConfig) -> list[Any]:
    callbacks = config.get("callbacks")
    handlers = callbacks.handlers if isinstance(callbacks, BaseCallbackManager) else []
    return [handler for handler in handlers if isinstance(handler, _StreamingCallbackHandler)]


def _replace_stream_handlers(replace: Callable[[Any], Any]) -> RunnableConfig:
    config = ensure_config()
    if isinstance(callbacks := config.get("callbacks"), BaseCallbackManager):
        config["callbacks"] = callbacks = callbacks.copy()
        for handler in _get_stream_handlers(config):
            callbacks.remove_handler(handler)
            if replacement := replace(handler):
                callbacks.add_handler(replacement)
    return config


def _filter_handler(handler: Any) -> Any:
    """Return a handler that shares the state of `handler`, and receives no tool calls."""
    if isinstance(handler, _V2StreamingCallbackHandler):
        return None  # it takes protocol events, so it gets the whole message after verification

    def on_llm_new_token(token: Any, *, chunk: Any = None, **kwargs: Any) -> Any:
        return handler.on_llm_new_token(token, chunk=_strip_tool_calls(chunk), **kwargs)

    def on_llm_end(response: LLMResult, **kwargs: Any) -> Any:
        generations = [[_strip_tool_calls(g) for g in row] for row in response.generations]
        return handler.on_llm_end(
            response.model_copy(update={"generations": generations}), **kwargs
        )

    filtered = copy.copy(handler)
    setattr(filtered, _IS_FILTERED, True)
    for method in (on_llm_new_token, on_llm_end):
        if inspect.iscoroutinefunction(getattr(handler, method.__name__)):
            inspect.markcoroutinefunction(method)
        setattr(filtered, method.__name__, method)
    return filtered


def _strip_tool_calls(generation: Any) -> Any:
    message = generation.message if isinstance(generation, ChatGeneration) else None
    fields = ("tool_calls", "invalid_tool_calls", "tool_call_chunks")
    if not (isinstance(message, AIMessage) and any(getattr(message, f, None) for f in fields)):
        return generation
    text = type(message)(str(message.text), id=message.id, usage_metadata=message.usage_metadata)
    return generation.model_copy(update={"message": text})
