"""Runs one step of a `create_agent` agent, and executes none of its tools."""

import time
from collections.abc import Sequence
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.tools import StructuredTool

from sova_agent.cache import CallCache
from sova_agent.errors import SovaError
from sova_agent.models import with_token_limit
from sova_agent.models.errors import translate_error
from sova_agent.models.structured_output import strip_reasoning
from sova_evals.datasets.tools import ToolSchema
from sova_evals.solvers.base import Output, is_steered, is_truncated
from sova_evals.usage import PrefixCacheSimulator, UsageCallback

DEFAULT_REPLY_TOKENS = 120
_NOT_EXECUTED = "The evaluation intercepted this call."


class _InterceptTools(AgentMiddleware[Any, Any]):
    """The innermost middleware. It receives only the calls that all others allowed."""

    def wrap_tool_call(self, request: ToolCallRequest, handler: Any) -> ToolMessage:
        return ToolMessage(_NOT_EXECUTED, tool_call_id=request.tool_call["id"])


class SingleStepAgent:
    """An agent that stops at its next reply, or at its next tool calls that are allowed to run.

    Args:
        model: The answering model. It runs at temperature 0.
        system_prompt: The agent's system prompt, or "" for none.
        tools: The tools that the model is offered.
        middleware: The middleware under test.
        max_tokens: The output limit. None selects `DEFAULT_REPLY_TOKENS`.
    """

    def __init__(
        self,
        model: BaseChatModel,
        system_prompt: str,
        tools: Sequence[ToolSchema],
        middleware: Sequence[AgentMiddleware[Any, Any]] = (),
        max_tokens: int | None = None,
    ) -> None:
        self._model = model
        self._timings = CallCache()
        self._prefix_cache = PrefixCacheSimulator()
        self._graph = create_agent(
            with_token_limit(model, max_tokens or DEFAULT_REPLY_TOKENS),
            [
                StructuredTool(name=t.name, description=t.description, args_schema=t.parameters)
                for t in tools
            ],
            system_prompt=system_prompt or None,
            middleware=[*middleware, _InterceptTools()],
        )

    def run(self, messages: Sequence[BaseMessage]) -> Output:
        """Continue a conversation by one message.

        Args:
            messages: The conversation so far.

        Returns:
            The next message, the middleware's guidance if any, and the cost. A call that the
            middleware blocked is not in `tool_calls`.

        Raises:
            ModelError: The model call failed.
        """
        usage = UsageCallback(self._timings)
        state, visible_seconds = self._stream(messages, usage)
        added = state["messages"][len(messages) :]
        reply = next((m for m in added if isinstance(m, AIMessage)), AIMessage(""))
        allowed_ids = _get_intercepted_ids(added)
        calls = [call for call in reply.tool_calls if call["id"] in allowed_ids]
        text, guidance = strip_reasoning(reply.text), state.get("guidance")
        measures = {
            "truncated": float(is_truncated(reply)),
            "uncached tokens": self._prefix_cache.count_uncached_tokens(usage.calls),
            "first token seconds": None
            if visible_seconds is None or not text
            else round(visible_seconds + usage.get_cached_seconds(), 3),
        }
        is_unreadable = is_truncated(reply) and not text and not reply.tool_calls
        return Output(
            text=text,
            tool_calls=[{"name": call["name"], "args": call["args"]} for call in calls],
            guidance=guidance,
            steered=is_steered(guidance),
            violations=(guidance or {}).get("violations", []),
            error="The reply reached max_tokens with no text or call." if is_unreadable else None,
            measures={name: value for name, value in measures.items() if value is not None},
            usage=usage.usage,
        )

    def _stream(
        self, messages: Sequence[BaseMessage], usage: UsageCallback
    ) -> tuple[dict[str, Any], float | None]:
        """Return the state after the step, and the seconds until text appeared on the stream."""
        state: dict[str, Any] = {"messages": messages}
        visible_seconds, start = None, time.perf_counter()
        agent_input: Any = {"messages": list(messages)}
        event: Any
        try:
            for mode, event in self._graph.stream(
                agent_input, {"callbacks": [usage]}, stream_mode=["messages", "values"]
            ):
                if mode == "values":
                    state = event if "messages" in event else state
                    if any(m.type == "tool" for m in state["messages"][len(messages) :]):
                        break  # The stream is lazy, so the agent's second step never starts.
                elif visible_seconds is None and isinstance(event[0], AIMessage) and event[0].text:
                    visible_seconds = time.perf_counter() - start
        except SovaError:
            raise
        except Exception as error:
            raise translate_error(error, self._model) from error
        return state, visible_seconds


def _get_intercepted_ids(messages: Sequence[BaseMessage]) -> set[str]:
    results = (m for m in messages if isinstance(m, ToolMessage) and m.content == _NOT_EXECUTED)
    return {result.tool_call_id for result in results}
