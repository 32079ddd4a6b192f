"""Tests whether a principle's examples retrieve it, with the run time's own ranking."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from langchain_core.messages import HumanMessage

from kg_builder.lint.findings import PrincipleReference, RetrievalMiss
from sova_agent.embeddings import Embedder
from sova_agent.embeddings.calibration import get_calibration
from sova_agent.matching.candidates import select_candidates
from sova_agent.matching.query import create_query
from sova_agent.matching.retrieval import rank_matches
from sova_agent.matching.vectors import embed_query
from sova_agent.modes import MODES
from sova_agent.pack import Pack, Principle
from sova_agent.stores import Match, Store

_MODE = MODES["balanced"]


def iter_retrieval_misses(
    store: Store, pack: Pack, embedder: Embedder, on_progress: Callable[[int, int], None]
) -> Iterator[RetrievalMiss]:
    """Send each example as a user's message, with that example's own vector held out.

    Args:
        store: Serves `pack`.
        pack: The pack to check.
        embedder: The pack's embedder.
        on_progress: Called with the number of principles tested, and their total.

    Yields:
        The principles that no example makes a candidate in `balanced` mode. `always` and
        unconditional principles need no retrieval, and are not tested.
    """
    unconditional_ids = set(pack.manifest.unconditional)
    principles = [
        p for p in pack.principles if p.examples and not (p.always or p.id in unconditional_ids)
    ]
    for tested_count, principle in enumerate(principles, 1):
        best_results = []
        for index in range(len(principle.examples)):
            candidates = _retrieve_candidates(store, embedder, principle, index)
            if not candidates or any(candidate.id == principle.id for candidate in candidates):
                break
            best_results.append(candidates[0])
        else:
            yield RetrievalMiss(
                principle=PrincipleReference.from_principle(principle),
                example=principle.examples[0],
                found_instead=PrincipleReference.from_principle(best_results[0]),
            )
        on_progress(tested_count, len(principles))


def _retrieve_candidates(
    store: Store, embedder: Embedder, principle: Principle, example_index: int
) -> list[Principle]:
    query = create_query([HumanMessage(principle.examples[example_index])])
    vectors = embed_query(query, embedder)
    matches = [
        _remove_example(match, example_index) if match.principle.id == principle.id else match
        for match in store.search(vectors, embedder.name, [principle.id])
    ]
    calibration = get_calibration(embedder)
    ranked = rank_matches(query, vectors, matches, calibration, _MODE)
    return [item.match.principle for item in select_candidates(query, ranked, calibration, _MODE)]


def _remove_example(match: Match, index: int) -> Match:
    examples = [text for i, text in enumerate(match.principle.examples) if i != index]
    return replace(
        match,
        principle=match.principle.model_copy(update={"examples": examples}),
        vectors=np.delete(match.vectors, 1 + index, axis=0),
    )
