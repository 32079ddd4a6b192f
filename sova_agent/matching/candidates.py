"""Picks the ranked matches that are worth scoring, and groups them by community."""

from collections.abc import Sequence

import numpy as np

from sova_agent.embeddings.calibration import (
    ALTERNATIVE_SIMILARITY,
    REQUEST_SIMILARITY,
    SIBLING_SIMILARITY,
    Calibration,
    convert_to_score,
)
from sova_agent.matching.query import Query
from sova_agent.matching.retrieval import RankedMatch, is_document_clause
from sova_agent.modes import Mode
from sova_agent.pack import Principle, Report, Vectors
from sova_agent.state import Candidate, RetrievedPrinciple

_CANDIDATES_PER_REQUEST = 2
_MIN_CANDIDATES = 4
_SIBLING_COUNT = 2
_HUBNESS_WEIGHT = 0.5
_HUBNESS_SAMPLE_SIZE = 60


def select_candidates(
    query: Query, ranked: Sequence[RankedMatch], calibration: Calibration, mode: Mode
) -> list[RankedMatch]:
    """Return the best match, its siblings, and the nearest to each request and to the whole query.

    The result keeps the order of `ranked`.
    """
    if not ranked:
        return []
    vectors = np.array([item.match.vectors[0] for item in ranked])
    # Without a judge, the ranking is final, so nothing could promote a lower-ranked candidate.
    has_judge = mode.scorer != "local"
    penalties = _compute_hub_penalties(vectors, calibration) if has_judge else 0.0
    similarities = np.array([item.similarity for item in ranked]) - penalties
    order = np.argsort(-similarities, kind="stable").tolist()
    minimum = convert_to_score(similarities[order[0]]) - mode.reach
    near = [
        index
        for rank, index in enumerate(order)
        if rank < _MIN_CANDIDATES or convert_to_score(similarities[index]) >= minimum
    ]
    by_segment = np.array([item.segment_similarities for item in ranked]).T - penalties
    nominated = _nominate_for_requests(query, by_segment)[: mode.shown // 2]
    siblings = _find_siblings(vectors, order[0], calibration) if mode.grouped and has_judge else []
    indexes = [*dict.fromkeys([0, order[0], *nominated, *siblings, *near])][: mode.shown]
    return [ranked[index] for index in sorted(indexes)]


def _compute_hub_penalties(vectors: Vectors, calibration: Calibration) -> Vectors:
    """A hub resembles most other principles, so it is near most queries whatever their subject."""
    cosines = vectors @ vectors[:_HUBNESS_SAMPLE_SIZE].T
    np.fill_diagonal(cosines, 0)
    hubness = calibration.normalize_similarity(np.asarray(cosines.mean(axis=1)))
    return np.asarray(_HUBNESS_WEIGHT * (hubness - hubness.mean()))


def _nominate_for_requests(query: Query, by_segment: Vectors) -> list[int]:
    """Return the indexes nearest to each request: every first choice, then every second one."""
    nominations = [
        (rank, -row[index], int(index))
        for segment, row in zip(query.segments, by_segment, strict=True)
        if segment.is_request
        for rank, index in enumerate(np.argsort(-row, kind="stable")[:_CANDIDATES_PER_REQUEST])
        if row[index] >= REQUEST_SIMILARITY
    ]
    return [*dict.fromkeys(index for *_, index in sorted(nominations))]


def _find_siblings(vectors: Vectors, best_index: int, calibration: Calibration) -> list[int]:
    """Find rules on the same subject. An embedding cannot tell which one's condition holds."""
    similarities = calibration.normalize_similarity(vectors @ vectors[best_index])
    nearest = np.argsort(-similarities, kind="stable")[: _SIBLING_COUNT + 1].tolist()
    return [i for i in nearest if i != best_index and similarities[i] >= SIBLING_SIMILARITY]


def group_candidates(
    selected: Sequence[RankedMatch], calibration: Calibration, mode: Mode
) -> list[Candidate]:
    """Group principles by community, keeping their order."""
    groups: dict[str, tuple[Report, list[RetrievedPrinciple]]] = {}
    for item in selected:
        principle, report = item.match.principle, item.match.community
        if not mode.grouped:
            report = Report(id=principle.id, level=0, title=principle.id, rule="", rating=0, size=1)
        member = create_member(principle, item.similarity)
        member["alternatives"] = [
            other.match.principle.id
            for other in selected
            if other is not item and _is_alternative(item, other, calibration)
        ]
        groups.setdefault(report.id, (report, []))[1].append(member)
    return [create_candidate(report, members) for report, members in groups.values()]


def _is_alternative(first: RankedMatch, second: RankedMatch, calibration: Calibration) -> bool:
    a, b = first.match, second.match
    if is_document_clause(a.principle) and a.principle.section == b.principle.section:
        return False
    if (
        calibration.normalize_similarity(float(a.vectors[0] @ b.vectors[0]))
        >= ALTERNATIVE_SIMILARITY
    ):
        return True
    if not len(first.segment_similarities):
        return True
    return bool(first.segment_similarities.argmax() == second.segment_similarities.argmax())


def create_member(principle: Principle, similarity: float) -> RetrievedPrinciple:
    return RetrievedPrinciple(
        id=principle.id,
        text=principle.text,
        source=principle.source,
        section=principle.section,
        supports=principle.supports,
        opposes=principle.opposes,
        score=convert_to_score(similarity),
        similarity=round(similarity, 3),
        alternatives=[],
    )


def create_candidate(report: Report, members: list[RetrievedPrinciple]) -> Candidate:
    return Candidate(
        id=report.id,
        title=report.title,
        rule=report.rule,
        findings=report.findings,
        score=max(member["score"] for member in members),
        members=members,
        batch="principles",
    )
