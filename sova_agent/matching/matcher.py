"""The three stages after `classify`, as one replaceable unit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from sova_agent.effects import Steps, run_in_thread
from sova_agent.embeddings import Embedder
from sova_agent.embeddings.calibration import get_calibration
from sova_agent.matching.candidates import group_candidates, select_candidates
from sova_agent.matching.query import Query
from sova_agent.matching.retrieval import RankedMatch
from sova_agent.matching.selection import Selection, select_principles
from sova_agent.models.structured_output import sum_usage
from sova_agent.modes import Mode
from sova_agent.pack import Manifest
from sova_agent.scorers.base import ScoringStrategy
from sova_agent.state import Candidate, CommunityAnswer, Turn


class Matcher(Protocol):
    def retrieve(
        self, turn: Turn, query: Query, ranked: Sequence[RankedMatch]
    ) -> Steps[list[Candidate]]:
        """Pick the communities to score."""
        ...

    def score(self, turn: Turn, batch: Sequence[Candidate]) -> Steps[dict[str, CommunityAnswer]]:
        """Answer for each community of `batch`, by id. A failure is an answer with an `error`."""
        ...

    def select(
        self, turn: Turn, candidates: Sequence[Candidate], answers: Mapping[str, CommunityAnswer]
    ) -> Selection:
        """Apply the gate."""
        ...


@dataclass(frozen=True)
class PrincipleMatcher:
    """Scores and selects each principle independently."""

    manifest: Manifest
    mode: Mode
    embedder: Embedder
    scorer: ScoringStrategy

    def retrieve(
        self, turn: Turn, query: Query, ranked: Sequence[RankedMatch]
    ) -> Steps[list[Candidate]]:
        calibration = yield from run_in_thread(get_calibration, self.embedder)
        selected = select_candidates(query, ranked, calibration, self.mode)
        return group_candidates(selected, calibration, self.mode)

    def score(self, turn: Turn, batch: Sequence[Candidate]) -> Steps[dict[str, CommunityAnswer]]:
        members = [member for candidate in batch for member in candidate["members"]]
        result = yield from self.scorer.score_steps(turn["transcript"], members)
        answers = {}
        for index, candidate in enumerate(batch):
            # A failed score is not a zero: the retrieval score replaces it.
            scores = {
                member["id"]: round(result.scores.get(member["id"], member["score"]))
                for member in candidate["members"]
            }
            usage = sum_usage([] if index else [result.usage])
            answer = CommunityAnswer(
                score=max(scores.values()), scores=scores, advice="", usage=usage
            )
            if not scores.keys() <= result.scores.keys():
                answer["error"] = result.error or "the scorer returned no score"
            elif result.tolerance is not None:
                answer["tolerance"] = result.tolerance
            answers[candidate["id"]] = answer
        return answers

    def select(
        self, turn: Turn, candidates: Sequence[Candidate], answers: Mapping[str, CommunityAnswer]
    ) -> Selection:
        return select_principles(candidates, answers, self.mode, self.manifest.priorities)
