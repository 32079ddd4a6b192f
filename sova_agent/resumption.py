"""Interrupts inside `wrap_model_call` without repeating its model calls.

LangGraph resumes a node from its start. A subgraph resumes from its own checkpoint instead, so the
draft is made in one of its nodes and reviewed in the next.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypedDict

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import get_runtime

from sova_agent.answering import Attempt
from sova_agent.effects import Steps, create_node, perform


class _State(TypedDict, total=False):
    attempt: dict[str, Any]


@dataclass(frozen=True)
class _Stages:
    drafting: Steps[Attempt]
    review: Callable[[Attempt], Steps[Attempt]]
    parent_config: RunnableConfig


def draft_and_review(
    drafting: Steps[Attempt], review: Callable[[Attempt], Steps[Attempt]]
) -> Steps[Attempt]:
    """Run `drafting`, then `review` if the action is `interrupt`. Resuming skips `drafting`."""
    graph, stages = _compile_graph(), _Stages(drafting, review, ensure_config())
    state = yield from perform(
        partial(graph.invoke, context=stages),
        partial(graph.ainvoke, context=stages),
        {"attempt": {}},
    )
    return Attempt(**state["attempt"])


@cache
def _compile_graph() -> CompiledStateGraph[Any, Any, Any, Any]:
    def create_draft(_: _State) -> Steps[_State]:
        stages = get_runtime(_Stages).context
        # Under the parent's config, the model's tokens stream as those of the `model` node.
        token = var_child_runnable_config.set(stages.parent_config)
        try:
            attempt = yield from stages.drafting
        finally:
            var_child_runnable_config.reset(token)
        return {"attempt": vars(attempt)}

    def review_draft(state: _State) -> Steps[_State]:
        attempt = Attempt(**state["attempt"])
        if attempt.action == "interrupt":
            attempt = yield from get_runtime(_Stages).context.review(attempt)
        return {"attempt": vars(attempt)}

    builder = StateGraph(_State, _Stages)
    builder.add_sequence(
        [("draft", create_node(create_draft)), ("review", create_node(review_draft))]
    )
    return builder.add_edge(START, "draft").compile(name="sova_review")
