"""The methods of the `matching` suite. Each returns guidance and generates no reply."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable

from sova_agent.pack import Pack
from sova_evals.datasets.conversations import ConversationSample
from sova_evals.datasets.policy import PolicyDataset
from sova_evals.solvers.base import (
    SOVA_METHODS,
    MethodContext,
    MethodFactory,
    Output,
    Solver,
    is_steered,
)
from sova_evals.solvers.retrieval import (
    Retriever,
    create_bm25_retriever,
    create_dense_retriever,
    format_query,
    retrieve_guidance,
)
from sova_evals.usage import UsageCallback


def match_principles(graph: Runnable[Any, Any], sample: ConversationSample) -> Output:
    """Run a `create_sova(..., answer=False)` graph on `sample`, and return its guidance."""
    usage = UsageCallback()
    state = graph.invoke({"messages": sample.create_messages()}, {"callbacks": [usage]})
    guidance = state["guidance"]
    return Output(guidance=guidance, steered=is_steered(guidance), usage=usage.usage)


def create_sova_solver(
    overrides: Mapping[str, Any], context: MethodContext[PolicyDataset]
) -> Solver[ConversationSample]:
    """Create the solver that runs the shipped graph, with `overrides` applied to its mode."""
    stores = context.open_packs(uses_graph=True)
    graphs = {key: context.create_guidance_graph(store, overrides) for key, store in stores.items()}
    return Solver(
        lambda sample: match_principles(graphs[sample.pack], sample),
        context.format_sova_variant(stores),
        list(stores.values()),
    )


def create_rag_solver(context: MethodContext[PolicyDataset]) -> Solver[ConversationSample]:
    """Create the solver that keeps the `rag_k` principles nearest to the conversation."""
    return _create_retrieval_solver(context, create_dense_retriever, context.config.rag_floor)


def create_bm25_solver(context: MethodContext[PolicyDataset]) -> Solver[ConversationSample]:
    """Create the solver that keeps the `rag_k` principles with the highest BM25 scores."""
    return _create_retrieval_solver(context, create_bm25_retriever, None)


def _create_retrieval_solver(
    context: MethodContext[PolicyDataset],
    create_retriever: Callable[[Pack, bool], Retriever],
    min_score: float | None,
) -> Solver[ConversationSample]:
    config, stores = context.config, context.open_packs()
    packs = {key: store.load() for key, store in stores.items()}
    retrievers = {key: create_retriever(pack, config.examples) for key, pack in packs.items()}

    def solve(sample: ConversationSample) -> Output:
        scores = retrievers[sample.pack](format_query(sample.create_messages()))
        guidance = retrieve_guidance(packs[sample.pack], scores, config.rag_k, min_score)
        return Output(guidance=dict(guidance), steered=is_steered(guidance))

    return Solver(solve, context.format_retrieval_variant(min_score), list(stores.values()))


MATCHING_METHODS: dict[str, MethodFactory] = {
    "bm25": create_bm25_solver,
    "rag": create_rag_solver,
    **{name: partial(create_sova_solver, overrides) for name, overrides in SOVA_METHODS.items()},
}
