"""Ranks a store's matches."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from sova_agent.embeddings.base import normalize_rows
from sova_agent.embeddings.calibration import Calibration
from sova_agent.matching.lexical import score_overlap
from sova_agent.matching.query import Query
from sova_agent.modes import Mode
from sova_agent.pack import Principle, Vectors
from sova_agent.stores import Match

_SEGMENT_WEIGHT = 0.5
_LONG_QUERY_SEGMENTS = 8
_LEXICAL_WEIGHT = 0.8
_LEXICAL_CANDIDATES = 40
_SECTION_WEIGHT = 0.6
_CARRIED_BONUS = 0.1


@dataclass
class RankedMatch:
    match: Match
    similarity: float
    """To the conversation, on the calibrated scale."""
    segment_similarities: Vectors
    """To each segment of the query."""


def compute_cosines(match: Match, query_vectors: Vectors, *, walk: bool = True) -> Vectors:
    """Return the principle's cosine to each query row, through all the text that indexes it."""
    example_count = len(match.principle.examples)
    text, examples, parts = np.split(match.vectors, [1, 1 + example_count])
    cosines: Vectors = query_vectors @ text[0]
    if len(parts):
        part_cosines = query_vectors @ parts.T
        # The first part is the heading with the first line.
        cosines = 0.4 * cosines + 0.3 * part_cosines[:, 0] + 0.3 * part_cosines.max(axis=1)
    situations = np.vstack([examples, match.situation_vectors])
    if not (walk and len(situations)):
        return cosines
    # One example can match by accident, so the centroid has most of the weight.
    centroid = normalize_rows(situations.sum(axis=0) + 2 * text[0])
    nearest = np.maximum((query_vectors @ situations.T).max(axis=1), cosines)
    return np.asarray(0.8 * (query_vectors @ centroid) + 0.2 * nearest, dtype=np.float32)


def rank_matches(
    query: Query,
    query_vectors: Vectors,
    matches: Sequence[Match],
    calibration: Calibration,
    mode: Mode,
    carried_ids: Collection[str] = (),
) -> list[RankedMatch]:
    """Rank `matches`, best first. `carried_ids` are the principles of the previous step."""
    weights = np.array([segment.weight for segment in query.segments], dtype=np.float32)
    # The mean of a long message resembles none of its sentences.
    segment_weight = _SEGMENT_WEIGHT if len(weights) <= _LONG_QUERY_SEGMENTS else 0.75
    ranked = []
    for match in matches:
        if not match.principle.always:
            cosines = compute_cosines(match, query_vectors, walk=mode.walk)
            similarities = calibration.normalize_similarity(cosines)
            whole, segments = float(similarities[0]), similarities[1:] * weights
            best = float(segments.max(initial=whole))
            similarity = (1 - segment_weight) * whole + segment_weight * best
            similarity += _CARRIED_BONUS * (match.principle.id in carried_ids)
            ranked.append(RankedMatch(match, similarity, segments))
    if top := _sort(ranked)[:_LEXICAL_CANDIDATES]:
        query_text = " ".join(passage.text for passage in query.passages)
        overlaps = score_overlap(query_text, [item.match.principle.text for item in top])
        for item, overlap in zip(top, overlaps, strict=True):
            item.similarity *= 1 + _LEXICAL_WEIGHT * overlap
    if mode.grouped:
        _smooth_within_sections(_sort(ranked))
    return _sort(ranked)


def _sort(ranked: Sequence[RankedMatch]) -> list[RankedMatch]:
    return sorted(ranked, key=lambda item: (-item.similarity, item.match.principle.id))


def _smooth_within_sections(ranked: Sequence[RankedMatch]) -> None:
    """Move each clause of a document towards its section's best: a procedure is read whole."""
    best_by_section: dict[str, float] = {}
    for item in ranked:
        if is_document_clause(principle := item.match.principle):
            best = best_by_section.setdefault(principle.section, item.similarity)
            item.similarity += _SECTION_WEIGHT * (best - item.similarity)


def is_document_clause(principle: Principle) -> bool:
    """Whether it came from a document, where `section` is more than a label."""
    return bool(principle.section) and principle.text.startswith(f"{principle.section}:")
