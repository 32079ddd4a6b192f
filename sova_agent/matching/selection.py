"""The gate: threshold, alternatives, top k and token budget. It performs no I/O."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sova_agent.modes import Mode
from sova_agent.state import (
    Candidate,
    CommunityAnswer,
    KeptPrinciple,
    RetrievedPrinciple,
    ScoredCommunity,
    ScoredPrinciple,
)
from sova_agent.text import estimate_tokens


class Selection(NamedTuple):
    principles: list[KeptPrinciple]
    candidates: list[ScoredPrinciple]
    communities: list[ScoredCommunity]


def get_principle_scores(answer: CommunityAnswer) -> dict[str, int]:
    """Return the scores of a community's principles, after any edit of its `score`."""
    shift = answer["score"] - max(answer["scores"].values(), default=0)
    return {id: max(score + shift, 0) for id, score in answer["scores"].items()}


def select_principles(
    candidates: Sequence[Candidate],
    answers: Mapping[str, CommunityAnswer],
    mode: Mode,
    priorities: Sequence[str] = (),
) -> Selection:
    """Keep the principles that apply, best first. `priorities` break ties between equal scores."""
    scores: dict[str, int] = {}
    for candidate in candidates:
        scores |= get_principle_scores(answers[candidate["id"]])
    ranks = {value.casefold(): rank for rank, value in enumerate(priorities)}

    def get_sort_key(pair: tuple[Candidate, RetrievedPrinciple]) -> tuple[int, int, float]:
        member = pair[1]
        rank = min((ranks.get(v.casefold(), len(ranks)) for v in member["supports"]), default=99)
        # Retrieval scores saturate at 100, where the similarity is still informative.
        return -scores[member["id"]], rank * (member["score"] < 100), -member["similarity"]

    kept: dict[str, KeptPrinciple] = {}
    scored: list[ScoredPrinciple] = []
    communities: dict[str, ScoredCommunity] = {}
    remaining_tokens = mode.budget
    pairs = [(candidate, member) for candidate in candidates for member in candidate["members"]]
    for candidate, member in sorted(pairs, key=get_sort_key):
        id, answer = member["id"], answers[candidate["id"]]
        score, tokens = scores[id], estimate_tokens(member["text"])
        ceiling = score + answer.get("tolerance", 100)
        better = [
            alternative
            for alternative in member["alternatives"]
            if alternative in kept and scores[alternative] > ceiling
        ]
        if score < mode.threshold:
            reason = f"below the threshold of {mode.threshold}"
        elif better:
            reason = f"'{better[0]}' fits the same request better"
        elif len(kept) >= mode.top_k:
            reason = f"not in the top {mode.top_k}"
        elif kept and tokens > remaining_tokens:
            reason = f"over the budget of {mode.budget} tokens"
        else:
            reason = "kept"
            remaining_tokens -= tokens
            kept[id] = keep_member(member, candidate["id"], score)
        if "error" in answer:
            reason += f"; scoring failed: {answer['error']}"
        scored.append(ScoredPrinciple(id=id, score=score, kept=id in kept, reason=reason))
        community = communities.get(candidate["id"])
        if community is None or (id in kept and not community["kept"]):
            communities[candidate["id"]] = ScoredCommunity(
                id=candidate["id"],
                title=candidate["title"],
                score=answer["score"],
                kept=id in kept,
                reason=reason,
                answer="",
            )
    return Selection(list(kept.values()), scored, list(communities.values()))


def keep_member(member: RetrievedPrinciple, community_id: str, score: int) -> KeptPrinciple:
    return KeptPrinciple(
        id=member["id"],
        text=member["text"],
        source=member["source"],
        section=member["section"],
        community=community_id,
        score=score,
    )
