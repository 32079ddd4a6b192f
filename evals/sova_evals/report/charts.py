"""Computes the coordinates of the page's charts. The templates draw them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sova_evals.log import MetricResult, Summary
from sova_evals.report.formatting import get_scale


class Bar(NamedTuple):
    """A bar and its interval, as positions from 0 to 1 along the axis."""

    result: MetricResult
    start: float
    end: float
    low: float
    high: float


class Point(NamedTuple):
    """A point and its vertical interval, in pixels."""

    result: MetricResult
    x: float
    y: float
    low: float
    high: float


def create_bars(results: Sequence[MetricResult], minimum: int) -> list[Bar]:
    """Return bars that start at zero, on an axis from `minimum` to 100."""
    bars = []
    for result in results:
        values = (0, result.value, result.low, result.high)
        zero, value, low, high = (
            ((v or 0) * get_scale(result.metric) - minimum) / (100 - minimum) for v in values
        )
        bars.append(Bar(result, min(zero, value), max(zero, value), low, high))
    return bars


def count_tokens(result: MetricResult) -> float:
    """Return the mean input and output tokens of a sample."""
    return result.input_tokens + result.output_tokens


def create_scatter_points(
    results: Sequence[MetricResult], width: int, height: int
) -> tuple[list[Point], int]:
    """Return the points of score against tokens, best first, and the axis maximum."""
    max_tokens = (int(max(map(count_tokens, results), default=0)) // 200 + 1) * 200
    points: list[Point] = []
    for result in sorted((r for r in results if r.n), key=lambda r: -(r.value or 0)):
        y, low, high = (height * (1 - (v or 0)) for v in (result.value, result.low, result.high))
        points.append(Point(result, width * count_tokens(result) / max_tokens, y, low, high))
    return points, max_tokens


def parse_parameter_count(model: str) -> float:
    """Return the billions of parameters that the name `model` states, or infinity."""
    size = re.search(r"(?<![\d.])(\d+(?:\.\d+)?)([bm])(?![a-z])", model, re.IGNORECASE)
    return float(size[1]) / (1000 if size[2] in "mM" else 1) if size else float("inf")


def create_curves(summaries: Sequence[Summary], width: int, height: int) -> dict[str, list[Point]]:
    """Return each method's score with each model, by label."""
    lines: dict[str, list[Point]] = {}
    for index, summary in enumerate(summaries):
        for r in summary.results:
            if r.metric == "expected" and r.n:
                y, low, high = (height * (1 - (v or 0)) for v in (r.value, r.low, r.high))
                x = width * (index + 0.5) / len(summaries)
                lines.setdefault(r.label, []).append(Point(r, x, y, low, high))
    return lines
