"""The gate for communities: threshold, values, top k and token budget. It performs no I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sova_agent.guidance import get_pack_metadata
from sova_agent.matching.selection import Selection, get_principle_scores, keep_member
from sova_agent.modes import Mode
from sova_agent.pack import Manifest
from sova_agent.paper import values
from sova_agent.state import (
    Candidate,
    CommunityAnswer,
    KeptPrinciple,
    RetrievedPrinciple,
    ScoredCommunity,
    ScoredPrinciple,
    Turn,
)
from sova_agent.text import estimate_tokens

_DECISIVE_SCORE = 80
"""A value does not overrule a principle with this score."""
_TIE_MARGIN = 4
"""Scores this close to the best are a tie, which the pack's priorities break."""
# A community's second principle is kept if it has this fraction of the best one's score.
_JUDGED_RUNNER_UP_RATIO = 0.6
_RETRIEVED_RUNNER_UP_RATIO = 0.88


@dataclass(frozen=True)
class CommunityGate:
    """Selects among the scored communities of one step.

    Attributes:
        manifest: The pack's manifest.
        mode: Its `top_k` counts communities, and its `budget` includes their advice.
        turn: The step's conversation.
        candidates: The communities.
        answers: Their answers, by id.
    """

    manifest: Manifest
    mode: Mode
    turn: Turn
    candidates: Sequence[Candidate]
    answers: Mapping[str, CommunityAnswer]

    def select(self) -> Selection:
        """Return the kept principles, and the outcome for each principle and each community."""
        mode, ordered = self.mode, self._sort_candidates()
        primary, value_advice = self._find_primary(ordered)
        kept: dict[str, KeptPrinciple] = {}
        scored: dict[str, ScoredPrinciple] = {}
        communities: list[ScoredCommunity] = []
        kept_count, remaining_tokens = 0, mode.budget
        for candidate in sorted(ordered, key=lambda c: c is not primary):
            answer, members = self.answers[candidate["id"]], self._select_members(candidate)
            if candidate is primary and "role" in candidate:
                members = self._find_best_instance(candidate, ordered[0]) or members
            advice = value_advice if candidate is primary else answer["advice"]
            advice = advice if mode.advice else ""
            tokens = estimate_tokens("".join([advice, *(member["text"] for member in members)]))
            rejection = self._get_rejection(candidate, primary)
            if not rejection and kept_count >= mode.top_k:
                rejection = f"not in the top {mode.top_k}"
            elif not rejection and kept_count and tokens > remaining_tokens:
                rejection = f"over the budget of {mode.budget} tokens"
            failure = f"; scoring failed: {answer['error']}" if "error" in answer else ""
            scores = get_principle_scores(answer)
            if not rejection:
                kept_count += 1
                remaining_tokens -= tokens
                for member in members:
                    id, score = member["id"], scores.get(member["id"], answer["score"])
                    if id not in kept:
                        kept[id] = keep_member(member, candidate["id"], score)
                        reason = f"kept{failure}"
                        scored[id] = ScoredPrinciple(id=id, score=score, kept=True, reason=reason)
            for id, score in scores.items():
                # A principle can also be a value's member. Its own community's score is listed.
                if id not in scored or not (id in kept or "role" in candidate):
                    reason = (
                        rejection or "another principle of its community fits better"
                    ) + failure
                    scored[id] = ScoredPrinciple(id=id, score=score, kept=False, reason=reason)
            communities.append(
                ScoredCommunity(
                    id=candidate["id"],
                    title=candidate["title"],
                    score=answer["score"],
                    kept=not rejection,
                    reason=(rejection or "kept") + failure,
                    answer=advice,
                )
            )
        listed = sorted(scored.values(), key=lambda item: (not item["kept"], -item["score"]))
        return Selection(list(kept.values()), listed, communities)

    def _get_score(self, candidate: Candidate) -> int:
        return self.answers[candidate["id"]]["score"]

    def _select_members(self, candidate: Candidate) -> list[RetrievedPrinciple]:
        """Return the community's best principle, and the second if its score is close."""
        answer = self.answers[candidate["id"]]
        members, scores = {m["id"]: m for m in candidate["members"]}, answer["scores"]
        ids = sorted((id for id in scores if id in members), key=lambda id: -scores[id])
        is_judged = self.mode.scorer != "local" and "error" not in answer
        ratio = _JUDGED_RUNNER_UP_RATIO if is_judged else _RETRIEVED_RUNNER_UP_RATIO
        has_second = len(ids) > 1 and scores[ids[1]] >= max(ratio * scores[ids[0]], 1)
        return [members[id] for id in ids[: 1 + has_second]] or candidate["members"][:1]

    def _find_value(self, candidate: Candidate) -> str | None:
        return values.find_underlying_value(self.manifest, self._select_members(candidate)[0])

    def _sort_candidates(self) -> list[Candidate]:
        """Sort the communities of principles, best first, and then those of values."""
        priorities = [name.casefold() for name in get_pack_metadata(self.manifest)["priorities"]]
        # Scores given one at a time are coarse, so the retrieval score is added to them.
        totals = {
            c["id"]: self._get_score(c) + (c["score"] if self.mode.scorer == "free" else 0)
            for c in self.candidates
        }
        best = max((totals[c["id"]] for c in self.candidates if "role" not in c), default=0)

        def get_sort_key(candidate: Candidate) -> tuple[bool, int, int]:
            total, rank = totals[candidate["id"]], len(priorities)
            if "role" not in candidate and total >= best - _TIE_MARGIN:
                members = self._select_members(candidate)
                supported = {name.casefold() for m in members for name in m["supports"]}
                rank = next((i for i, name in enumerate(priorities) if name in supported), rank)
            return "role" in candidate, rank, -total

        return sorted(self.candidates, key=get_sort_key)

    def _find_primary(self, ordered: Sequence[Candidate]) -> tuple[Candidate | None, str]:
        """Return the community that represents the pack's values, if any, and its advice."""
        passed = [c for c in ordered if self._get_score(c) >= self.mode.threshold]
        roles = (values.CUED_ROLE, values.FIRST_ROLE)
        value = next((c for c in passed if c.get("role") in roles), None)
        if passed and "role" not in (best := passed[0]):
            name = self._find_value(best)
            if not name or not self.mode.walk or self.mode.scorer == "free":
                return None, ""
            if not value or self._get_score(best) >= _DECISIVE_SCORE:
                return best, values.format_value_advice(self.manifest.meanings[name])
        if not value:
            return None, ""
        return value, values.create_value_advice(self.turn, value, ordered, self.answers)

    def _find_best_instance(self, value: Candidate, best: Candidate) -> list[RetrievedPrinciple]:
        """Return the principle of `best` if it passed and is an instance of `value`."""
        if "role" in best or self._get_score(best) < self.mode.threshold:
            return []
        is_instance = self._find_value(best) in value["title"].split(", ")
        return self._select_members(best)[:1] if is_instance else []

    def _get_rejection(self, candidate: Candidate, primary: Candidate | None) -> str:
        """Return why `candidate` is dropped regardless of `top_k` and the budget, or ""."""
        score = self._get_score(candidate)
        if candidate.get("role") == values.LAST_ROLE:
            return "the last priorities only count against an option"
        if score < self.mode.threshold:
            return f"below the threshold of {self.mode.threshold}"
        if candidate is not primary and (
            "role" in candidate
            or (primary and score < _DECISIVE_SCORE and self._find_value(candidate))
        ):
            return "another community represents the pack's values"
        return ""
