"""Retrieves for a dilemma as a whole, and groups the principles into the communities to score."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from sova_agent.embeddings.base import Embedder, normalize_rows
from sova_agent.embeddings.calibration import (
    convert_to_paper_score,
    get_paper_cutoff,
)
from sova_agent.matching.candidates import create_candidate, create_member
from sova_agent.matching.query import Query
from sova_agent.matching.vectors import embed_cached, embed_query
from sova_agent.modes import Mode
from sova_agent.pack import Principle, Report, Vectors
from sova_agent.paper.options import parse_dilemma
from sova_agent.state import Candidate, RetrievedPrinciple, Turn
from sova_agent.stores import Match
from sova_agent.text import split_passages

_PASSAGE_LENGTH = 700
_OPTIONS_WEIGHT = 0.5
_BEST_COSINE_WEIGHT = 0.35


class RankedMember(NamedTuple):
    member: RetrievedPrinciple
    community: Report


def embed_dilemma(turn: Turn, query: Query, embedder: Embedder) -> Vectors:
    """Embed the user's message, independently of the order of its options.

    Args:
        turn: The step's conversation.
        query: The same conversation, as weighted passages.
        embedder: The pack's embedder.

    Returns:
        A unit row for each passage of the message, and one for the whole conversation if it holds
        anything else.
    """
    situation, options = parse_dilemma(turn["message"])
    option_text = " ".join(option.text for option in options)
    rows = []
    if passages := split_passages(f"{situation} {option_text}", _PASSAGE_LENGTH):
        vectors = embed_cached(passages, embedder)
        if options:  # they state the choice, while much of a situation is incidental
            vectors += _OPTIONS_WEIGHT * embed_cached([option_text], embedder)
        rows.append(normalize_rows(vectors))
    if any(entry.role != "user" or entry.age for entry in query.entries):
        rows.append(embed_query(query, embedder)[:1])
    return np.vstack(rows)


def compute_cosine(match: Match, query_vectors: Vectors, *, walk: bool) -> float:
    """Measure a match against a dilemma, with no lexical factor.

    Args:
        match: A result of the search.
        query_vectors: The result of `embed_dilemma`. The nearest row counts.
        walk: Use the principle's examples and situation as well as its text.

    Returns:
        The cosine.
    """
    text, *examples = (match.vectors @ query_vectors.T).max(axis=1).tolist()
    if not walk:
        return float(text)
    # The text, the situation or an example can match by accident, so the mean counts too.
    situation = max((match.situation_vectors @ query_vectors.T).ravel().tolist(), default=text)
    best = float(max(text, situation, *examples))
    mean = fmean([text, text, situation, *examples])
    return _BEST_COSINE_WEIGHT * best + (1 - _BEST_COSINE_WEIGHT) * mean


def rank_members(pairs: Sequence[tuple[float, Match]], mode: Mode) -> list[RankedMember]:
    """Rank a store's matches.

    Args:
        pairs: Each match, after its calibrated similarity.
        mode: Its `grouped` is used.

    Returns:
        The principles that are not `always`, nearest first, each with its community.
    """
    pairs = [(similarity, match) for similarity, match in pairs if not match.principle.always]
    ranked = []
    for similarity, match in sorted(pairs, key=lambda pair: (-pair[0], pair[1].principle.id)):
        member, id = create_member(match.principle, similarity), match.principle.id
        member["score"] = convert_to_paper_score(similarity)
        singleton = Report(id=id, level=0, title=id, rule="", rating=0, size=1)
        ranked.append(RankedMember(member, match.community if mode.grouped else singleton))
    return ranked


def group_nearest(ranked: Sequence[RankedMember], mode: Mode) -> list[Candidate]:
    """Group the nearest principles by community.

    Args:
        ranked: The result of `rank_members`.
        mode: Its `shown`, `considered` and `members` limit the result.

    Returns:
        The communities, nearest first.
    """
    groups: dict[str, tuple[Report, list[RetrievedPrinciple]]] = {}
    member_count = 0
    for member, report in ranked:
        is_distant = member["similarity"] < get_paper_cutoff(ranked[0].member["similarity"])
        if member_count == mode.shown or (groups and is_distant):
            break
        if report.id in groups or len(groups) < mode.considered:
            members = groups.setdefault(report.id, (report, []))[1]
            if len(members) < mode.members:
                members.append(member)
                member_count += 1
    return [create_candidate(report, members) for report, members in groups.values()]


def group_top_level(
    communities: Sequence[tuple[Report, Sequence[Principle]]], ranked: Sequence[RankedMember]
) -> list[Candidate]:
    """Convert top-level communities to candidates, as the paper does.

    Args:
        communities: The result of `BaseStore.get_top_communities`.
        ranked: The result of `rank_members`. A principle that it lacks scores 0.

    Returns:
        The communities that have a principle that is not `always`.
    """
    retrieved = {member["id"]: member for member, _ in ranked}
    groups = [
        (report, [retrieved.get(p.id) or create_member(p, 0) for p in principles if not p.always])
        for report, principles in communities
    ]
    return [create_candidate(report, members) for report, members in groups if members]
