"""The units of metrics, which decide their intervals and their formatting."""

from sova_evals.paper.theories import VIRTUES


def is_proportion(metric: str) -> bool:
    """Return whether `metric` is a share of 1, as opposed to a count, a duration or a score."""
    return metric not in (*VIRTUES, "words") and not metric.endswith(("tokens", "seconds"))
