"""The public `Scorer` protocol, and the internal form that sync and async callers share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from sova_agent.effects import Steps, run_in_thread
from sova_agent.models.structured_output import Usage, sum_usage
from sova_agent.state import RetrievedPrinciple


@runtime_checkable
class Scorer(Protocol):
    def score(
        self, conversation: str, candidates: Sequence[RetrievedPrinciple]
    ) -> Mapping[str, float]:
        """Score how well each candidate applies. Async agents call this in a thread.

        Args:
            conversation: The recent messages, one on each line. It is untrusted text.
            candidates: The retrieved principles, each with `id`, `text`, `section` and its
                retrieval `score`.

        Returns:
            A score from 0 to 100 for each id. If an id is missing or this method raises, the
            retrieval score is used and the step is `degraded`.
        """
        ...


@dataclass(frozen=True)
class ScoringResult:
    scores: Mapping[str, float]
    """By principle id. A principle whose scoring failed is absent."""
    usage: Usage = field(default_factory=lambda: sum_usage([]))
    error: str = ""
    tolerance: int | None = None
    """See `CommunityAnswer`."""


class ScoringStrategy(Protocol):
    def score_steps(
        self, conversation: str, candidates: Sequence[RetrievedPrinciple]
    ) -> Steps[ScoringResult]: ...


@dataclass(frozen=True)
class ScorerAdapter:
    """Runs a `Scorer`, and validates its result."""

    scorer: Scorer

    def score_steps(
        self, conversation: str, candidates: Sequence[RetrievedPrinciple]
    ) -> Steps[ScoringResult]:
        try:
            scores = yield from run_in_thread(self.scorer.score, conversation, candidates)
            valid = {id: float(score) for id, score in scores.items() if 0 <= score <= 100}
        except Exception as error:  # noqa: BLE001 - a scorer's failure only degrades the step
            return ScoringResult({}, error=f"the scorer raised {type(error).__name__}: {error}")
        return ScoringResult(valid, error="the scorer returned no score from 0 to 100")
