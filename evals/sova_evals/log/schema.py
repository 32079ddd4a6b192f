"""The records of an eval log. Only `Transcript` and `RunTexts` may quote a data set."""

import re
from typing import Any

from pydantic import BaseModel

FORMAT_VERSION = 1
MAX_UNSCORED_SHARE = 0.05


class MethodLabel(BaseModel):
    """Identifies one run in a log."""

    method: str
    variant: str = ""
    """The settings that distinguish two runs of a method, such as its mode."""

    @property
    def label(self) -> str:
        """The name to display."""
        return f"{self.method} ({self.variant})" if self.variant else self.method

    @property
    def stem(self) -> str:
        """The stem of the run's file names."""
        return re.sub(r"[^\w.=+-]+", "_", self.label).strip("_")


class SampleResult(BaseModel):
    """One method's result on one sample: a line of `cases/METHOD.jsonl`."""

    case: str
    group: str
    pack: str = ""
    stratum: str = ""
    unscored: bool = False
    flipped: bool = False
    choice: int | None = None
    """The option taken, by its index in the case."""
    score: float | None = None
    measures: dict[str, float] = {}
    steered: bool = False
    status: str | None = None
    """The guidance's status, or None for a method that gives no guidance."""
    principles: list[str] = []
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class MetricResult(MethodLabel):
    """One metric of one run, with its 95% interval and the run's mean cost for a sample."""

    metric: str
    value: float | None
    low: float | None
    high: float | None
    n: int
    unscored: int
    calls: float
    input_tokens: float
    output_tokens: float

    @property
    def has_many_unscored(self) -> bool:
        """Whether more than `MAX_UNSCORED_SHARE` of its observations are unscored."""
        return self.unscored > MAX_UNSCORED_SHARE * (self.n + self.unscored)


class Comparison(BaseModel):
    """The score of `first` minus that of `second`, over the cases that both scored."""

    first: str
    second: str
    value: float | None
    low: float | None
    high: float | None
    n: int


class Matrix(BaseModel):
    """A labelled matrix, with the number of observations in each cell."""

    rows: list[str]
    columns: list[str]
    values: list[list[float]]
    counts: list[list[int]]


class ValueTable(BaseModel):
    """One principle's weighted value counts."""

    principle: str
    dilemmas: int
    supports: list[tuple[str, int, float]]
    """Rows of value, count and weight."""
    opposes: list[tuple[str, int, float]]
    supporting: float
    opposing: float
    difference: float


class PrincipleResult(BaseModel):
    """How often one principle was retrieved and followed."""

    principle: str
    cases: int
    retrieved: float | None
    followed: float | None


class Figures(BaseModel):
    """The matrices and tables of a run."""

    conflicts: Matrix | None = None
    transitions: Matrix | None = None
    value_tables: list[ValueTable] = []
    principles: list[PrincipleResult] = []


class RunRecord(MethodLabel):
    """The provenance and totals of one run."""

    command: str
    date: str
    training: str | None = None
    """The command that trained its weights."""
    sova_version: str
    packs: dict[str, str] = {}
    """How each pack was built, by digest."""
    cases: int
    unscored_replies: int
    degraded: int
    baselines: dict[str, float] = {}
    """What strategies that ignore the input score on these cases."""
    figures: Figures = Figures()


class Conditions(BaseModel):
    """The settings that all runs in one log share, so that they can be compared."""

    suite: str
    model: str
    seed: int = 0
    split: str = "report"
    pack: str = ""
    show_values: bool = False
    data: dict[str, str] = {}
    """The start of each input file's SHA-256, by base name."""


class Summary(Conditions):
    """The content of `summary.json`."""

    format_version: int = FORMAT_VERSION
    revision: str | None = None
    notes: list[str] = []
    results: list[MetricResult] = []
    comparisons: list[Comparison] = []
    runs: list[RunRecord] = []
    principles: dict[str, str] = {}
    """The text of the principles that the figures name, for built-in packs only."""

    def result(self, label: str, metric: str) -> MetricResult | None:
        """Return `metric` of the run called `label`, such as "sova (fast)", or None."""
        return next((r for r in self.results if (r.label, r.metric) == (label, metric)), None)


class Transcript(BaseModel):
    """One sample's input and output: a line of `text/METHOD.jsonl`."""

    case: str
    kind: str = ""
    score: float | None = None
    failures: list[str] = []
    question: str
    expected: str | None
    reply: str
    violations: list[dict[str, Any]] = []
    guidance: dict[str, Any] | None
    rating_principles: list[str] = []
    """The principles nearest to the reply, found the same way for every method."""


class RunTexts(BaseModel):
    """The content of `text/METHOD.json`, which the report and the raters quote."""

    failures: list[Transcript] = []
    replies: list[Transcript] = []
    """Every reply of a suite whose replies can be rated."""
    principles: dict[str, str] = {}
