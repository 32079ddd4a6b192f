"""Finds pairs of principles that may contradict or duplicate each other, with no chat model.

Opposite rules have vectors as similar as paraphrases do, so similarity only selects the pairs.
Their wording classifies them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

import numpy as np

from kg_builder.lint.wording import ParsedRule, parse_pair
from sova_agent.embeddings import Embedder
from sova_agent.embeddings.calibration import (
    DUPLICATE_PAIR_SIMILARITY,
    PARAPHRASE_PAIR_SIMILARITY,
    RELATED_PAIR_SIMILARITY,
    Calibration,
    get_calibration,
)
from sova_agent.pack import SECTION_SEPARATOR, Pack, Principle, Vectors

_MIN_DUPLICATE_TERM_OVERLAP = 0.7
_MIN_CONFLICT_TERM_OVERLAP = 0.5
_NEIGHBOUR_COUNT = 5
_MAX_MATRIX_CELLS = 16_000_000
"""How many cosines are held at once: 64 MB."""


@dataclass(frozen=True)
class CandidatePair:
    """A possible finding."""

    first: Principle
    second: Principle
    cosine: float
    kind: Literal["contradiction", "duplicate"]
    reason: str
    needs_confirmation: bool
    """The two may have different conditions, so it is reported only if a model confirms it."""


def find_candidate_pairs(
    pack: Pack, embedder: Embedder, on_progress: Callable[[int, int], None]
) -> list[CandidatePair]:
    """Compare each principle with its nearest neighbours.

    Args:
        pack: The pack to check.
        embedder: The pack's embedder.
        on_progress: Called with the number of principles compared, and their total.

    Returns:
        The candidates, most similar first. A rule and its declared exception are never one.
    """
    principles, calibration = pack.principles, get_calibration(embedder)
    similar = _find_similar_rows(pack.vectors[: len(principles)], calibration, on_progress)
    pairs = [
        (cosine, first, second, *parse_pair(first.body, second.body))
        for cosine, row, other in similar
        if (first := principles[row]).id not in (second := principles[other]).exception_to
        and second.id not in first.exception_to
    ]
    rules = [rule for *_, a, b, _ in pairs if a.condition and b.condition for rule in (a, b)]
    clauses = sorted({text for rule in rules for text in (rule.condition, rule.action)})
    vectors = dict(zip(clauses, embedder.encode_documents(clauses), strict=True)) if clauses else {}

    def is_paraphrase(first: str, second: str) -> bool:
        cosine = float(vectors[first] @ vectors[second])
        return calibration.normalize_pair_similarity(cosine) >= PARAPHRASE_PAIR_SIMILARITY

    candidates = []
    for cosine, first, second, a, b, shares_lead_in in pairs:
        has_same_scope = _is_same_scope(first, second) and a.condition_key == b.condition_key
        term_overlap = len(a.terms & b.terms) / max(1, len(a.terms | b.terms))
        is_same_action = term_overlap >= _MIN_CONFLICT_TERM_OVERLAP
        is_duplicate = calibration.normalize_pair_similarity(cosine) >= DUPLICATE_PAIR_SIMILARITY
        # A shared heading or lead-in makes any two rules similar.
        if shares_lead_in or first.section:
            is_duplicate &= term_overlap >= _MIN_DUPLICATE_TERM_OVERLAP
        if a.condition and b.condition:
            if not is_paraphrase(a.condition, b.condition):
                continue
            is_duplicate = is_same_action = is_paraphrase(a.action, b.action)
            if not is_same_action:
                reason = "the same situation, and different advice"
                candidates.append(
                    CandidatePair(
                        first, second, cosine, "contradiction", reason, not has_same_scope
                    )
                )
                continue
        if is_same_action and (conflict := _describe_conflict(a, b)):
            # A term in one rule only, or a second differing number, is usually a tier or a case.
            is_certain = (
                has_same_scope
                and a.terms == b.terms
                and _count_differences(a.numbers, b.numbers) <= 1
            )
            candidates.append(
                CandidatePair(first, second, cosine, "contradiction", conflict, not is_certain)
            )
        elif is_duplicate and a.is_prohibition == b.is_prohibition:
            is_certain = has_same_scope and a.numbers == b.numbers
            reason = "nearly the same meaning"
            candidates.append(
                CandidatePair(first, second, cosine, "duplicate", reason, not is_certain)
            )
    return candidates


def _find_similar_rows(
    vectors: Vectors, calibration: Calibration, on_progress: Callable[[int, int], None]
) -> list[tuple[float, int, int]]:
    """Pair each row with at most `_NEIGHBOUR_COUNT` later rows, so that the result is linear."""
    pairs = []
    block_size = max(1, _MAX_MATRIX_CELLS // len(vectors))
    for start in range(0, len(vectors), block_size):
        for offset, cosines in enumerate(vectors[start : start + block_size] @ vectors[start:].T):
            similarities = calibration.normalize_pair_similarity(cosines[offset + 1 :])
            related = offset + 1 + np.flatnonzero(similarities >= RELATED_PAIR_SIMILARITY)
            nearest = related[np.argsort(-cosines[related], kind="stable")[:_NEIGHBOUR_COUNT]]
            pairs += [(float(cosines[i]), start + offset, start + i) for i in nearest.tolist()]
        on_progress(min(start + block_size, len(vectors)), len(vectors))
    return sorted(pairs, reverse=True)


def _is_same_scope(first: Principle, second: Principle) -> bool:
    """False if they are in unrelated sections or govern different tools: both are conditions."""
    if first.tools and second.tools and set(first.tools).isdisjoint(second.tools):
        return False
    outer, inner = sorted((first.section, second.section), key=len)
    return not outer or (inner + SECTION_SEPARATOR).startswith(outer + SECTION_SEPARATOR)


def _describe_conflict(first: ParsedRule, second: ParsedRule) -> str:
    if first.is_prohibition != second.is_prohibition and not (
        first.permits_omission or second.permits_omission
    ):
        return "one is for what the other is against"
    if first.numbers and second.numbers and first.numbers != second.numbers:
        return "the figures differ"
    return ""


def _count_differences(first: Sequence[str], second: Sequence[str]) -> int:
    return sum(a != b for a, b in zip_longest(first, second))
