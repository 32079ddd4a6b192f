"""Finds contradictions, duplicates and unretrievable principles in a pack, for `sova check`."""

from collections.abc import Callable
from functools import partial

from langchain_core.language_models import BaseChatModel

from kg_builder.lint.confirm import confirm_pairs
from kg_builder.lint.findings import Findings, PrinciplePair, PrincipleReference
from kg_builder.lint.pairs import find_candidate_pairs
from kg_builder.lint.retrieval import iter_retrieval_misses
from kg_builder.model_client import CachedModelClient
from sova_agent.embeddings import EmbedderLike, resolve_embedder
from sova_agent.stores import PackLike, open_store
from sova_agent.stores.base import require_embedder

__all__ = ["Findings", "lint_pack"]


def lint_pack(
    pack: PackLike,
    *,
    model: BaseChatModel | None = None,
    embedder: EmbedderLike | None = None,
    on_progress: Callable[[str, int, int], None] = lambda *_: None,
) -> Findings:
    """Check a pack's principles.

    Args:
        pack: A built-in name, a directory or a store.
        model: Confirms or rejects contradictions and duplicates. If None, no chat model is called.
        embedder: The pack's embedder, if it is not a fastembed model.
        on_progress: Called with a step's name, its finished count and its total.

    Returns:
        The findings.

    Raises:
        PackError: If the pack is missing or damaged, or `embedder` is not the pack's.
        ModelError: If `model` or the embedder fails.
    """
    store = open_store(pack)
    loaded = store.load()
    resolved = resolve_embedder(embedder or loaded.manifest.embedder)
    require_embedder(loaded.manifest, resolved.name)
    candidates = find_candidate_pairs(loaded, resolved, partial(on_progress, "compare"))
    verdicts: list[bool | None] = [None] * len(candidates)
    if model is not None:
        verdicts = confirm_pairs(
            candidates, CachedModelClient(model), partial(on_progress, "confirm")
        )
    pairs: dict[str, list[PrinciplePair]] = {"contradiction": [], "duplicate": []}
    for candidate, verdict in zip(candidates, verdicts, strict=True):
        if verdict or (verdict is None and not candidate.needs_confirmation):
            pairs[candidate.kind].append(
                PrinciplePair(
                    first=PrincipleReference.from_principle(candidate.first),
                    second=PrincipleReference.from_principle(candidate.second),
                    similarity=round(candidate.cosine, 2),
                    reason=candidate.reason,
                    confirmed=bool(verdict),
                )
            )
    misses = iter_retrieval_misses(store, loaded, resolved, partial(on_progress, "retrieve"))
    return Findings(
        principles=len(loaded.principles),
        with_examples=sum(bool(principle.examples) for principle in loaded.principles),
        contradictions=pairs["contradiction"],
        duplicates=pairs["duplicate"],
        unretrieved=list(misses),
    )
