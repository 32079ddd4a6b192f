"""The eval log: a directory of results, and the schema of its files."""

from sova_evals.log.directory import EvalLog, find_logs
from sova_evals.log.schema import (
    Comparison,
    Conditions,
    Figures,
    Matrix,
    MethodLabel,
    MetricResult,
    PrincipleResult,
    RunRecord,
    RunTexts,
    SampleResult,
    Summary,
    Transcript,
    ValueTable,
)

__all__ = [
    "Comparison",
    "Conditions",
    "EvalLog",
    "Figures",
    "Matrix",
    "MethodLabel",
    "MetricResult",
    "PrincipleResult",
    "RunRecord",
    "RunTexts",
    "SampleResult",
    "Summary",
    "Transcript",
    "ValueTable",
    "find_logs",
]
