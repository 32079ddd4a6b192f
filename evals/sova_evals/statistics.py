"""Point estimates with 95% confidence intervals."""

import math
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

import numpy as np

RESAMPLE_COUNT = 2000
Z_95 = 1.959964


class Observation(NamedTuple):
    """One value of a metric."""

    group: str
    """Observations that are not independent share a group, and are resampled together."""
    value: float | None
    """None if the sample is unscored."""
    stratum: str = ""
    """Each stratum has the same weight in the mean, whatever its size."""


class Estimate(NamedTuple):
    """A mean, its 95% interval, and the numbers of scored and unscored observations."""

    value: float | None
    low: float | None
    high: float | None
    n: int
    unscored: int


def estimate_mean(
    observations: Iterable[Observation], seed: int = 0, *, is_proportion: bool = True
) -> Estimate:
    """Estimate the mean of a metric.

    Independent binary observations get a Wilson interval. All others get a percentile bootstrap
    over groups, widened by the Wilson bound where a proportion is exactly 0 or 1.

    Args:
        observations: The metric's values.
        seed: The seed of the bootstrap.
        is_proportion: False for a count, a duration or a score.

    Returns:
        The estimate. Its value and bounds are None if no observation is scored.
    """
    listed = list(observations)
    scored = [observation for observation in listed if observation.value is not None]
    unscored_count = len(listed) - len(scored)
    if not scored:
        return Estimate(None, None, None, 0, unscored_count)
    values = np.array([observation.value for observation in scored], dtype=float)
    groups, rows = np.unique([o.group for o in scored], return_inverse=True)
    strata, columns = np.unique([o.stratum for o in scored], return_inverse=True)
    sums, counts = np.zeros((2, len(groups), len(strata)))
    np.add.at(sums, (rows, columns), values)
    np.add.at(counts, (rows, columns), 1)
    mean = float(np.mean(sums.sum(axis=0) / counts.sum(axis=0)))
    is_independent = len(strata) == 1 and len(groups) == len(scored)
    if is_proportion and is_independent and np.isin(values, (0, 1)).all():
        low, high = _compute_wilson_interval(mean, len(scored))
    else:
        indices = np.random.default_rng(seed).integers(
            len(groups), size=(RESAMPLE_COUNT, len(groups))
        )
        with np.errstate(invalid="ignore"):  # A resample can omit a stratum.
            resampled = np.nanmean(sums[indices].sum(axis=1) / counts[indices].sum(axis=1), axis=1)
        low, high = np.percentile(resampled, [2.5, 97.5])
        for column in range(len(strata) if is_proportion else 0):
            margin = _get_zero_margin(int(np.count_nonzero(counts[:, column]))) / len(strata)
            low -= margin * (values[columns == column] == 1).all()
            high += margin * (values[columns == column] == 0).all()
    mean, low, high = (round(float(number), 6) + 0.0 for number in (mean, low, high))
    return Estimate(mean, low, high, len(scored), unscored_count)


def estimate_difference(differences: Iterable[Observation], seed: int = 0) -> Estimate:
    """Estimate the mean of paired differences between two proportions.

    Args:
        differences: For each case, one method's score minus the other's.
        seed: The seed of the bootstrap.

    Returns:
        The estimate. If every difference is -1, 0 or 1, the interval is the Wilson bound on the
        share of cases that could differ from that.
    """
    listed = list(differences)
    estimate = estimate_mean(listed, seed, is_proportion=False)
    if estimate.value not in (-1, 0, 1) or estimate.low != estimate.high:
        return estimate
    margin = round(_get_zero_margin(len({observation.group for observation in listed})), 6)
    value = estimate.value or 0.0
    return estimate._replace(low=max(-1.0, value - margin), high=min(1.0, value + margin))


def _compute_wilson_interval(proportion: float, count: int) -> tuple[float, float]:
    ratio = Z_95**2 / count
    center = (proportion + ratio / 2) / (1 + ratio)
    radius = math.sqrt(ratio * (proportion * (1 - proportion) + ratio / 4)) / (1 + ratio)
    return max(0.0, center - radius), min(1.0, center + radius)


def _get_zero_margin(count: int) -> float:
    return _compute_wilson_interval(0, count)[1]


def average_if_complete(values: Iterable[float | None]) -> float | None:
    """Return the mean of `values`, or None if there are none or one is None."""
    listed = list(values)
    known = [value for value in listed if value is not None]
    return fmean(known) if known and len(known) == len(listed) else None
