"""The interface of a grader."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sova_evals.datasets.base import Case, Sample
from sova_evals.log import Figures, SampleResult
from sova_evals.solvers.base import Output
from sova_evals.statistics import average_if_complete


@dataclass(frozen=True)
class Grade:
    """The assessment of one output."""

    score: float | None = None
    """From 0 to 1. None if the sample has no expected result, or is unscored."""
    is_unscored: bool = False
    """The output could not be read, so it counts as neither a pass nor a failure."""
    failures: Sequence[str] = ()
    """A description of each failed check."""
    expected: str | None = None
    """A description of a passing output, for reports."""
    measures: dict[str, float] = field(default_factory=dict)
    stratum: str = ""
    choice: int | None = None
    """The option taken, by its index in the case."""
    flipped: bool = False
    rating_principles: Sequence[str] = ()
    """The principles that a pairwise rater is shown."""


class Measurement(NamedTuple):
    """A case's contribution to a metric. `value` is None if the case is unscored."""

    metric: str
    value: float | None
    stratum: str = ""


@dataclass(frozen=True)
class CaseResult[S: Sample]:
    """A case with the result of each of its samples."""

    case: Case[S]
    results: Sequence[SampleResult]

    @property
    def score(self) -> float | None:
        """The mean score of the samples, or None if one has no score."""
        return average_if_complete(result.score for result in self.results)


class Grader[S: Sample](ABC):
    """Scores outputs. A subclass needs only `grade` to report `expected`."""

    metrics: Sequence[str] = ("expected",)
    """The metrics that are reported first, and reported even if no case counts towards them."""
    is_rateable = False
    """Whether every reply is saved for pairwise rating."""

    @abstractmethod
    def grade(self, sample: S, output: Output) -> Grade:
        """Assess the `output` that a method produced for `sample`."""

    def measure(self, result: CaseResult[S]) -> Iterator[Measurement]:
        """Yield the metrics that one case counts towards."""
        yield Measurement("expected", result.score)

    def compute_baselines(self, cases: Sequence[Case[S]]) -> dict[str, float]:
        """Return what strategies that ignore the input score on `cases`, by name."""
        return {}

    def create_figures(self, results: Sequence[CaseResult[S]]) -> Figures:
        """Return the matrices and tables that summarize all `results`."""
        return Figures()
