"""Equations 3 to 11 of arXiv 2605.14034."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

type Payoffs = tuple[float, float]
"""The value of taking each of a dilemma's options. A metric is its mean over the choices."""


def compute_conflict_matrix(
    wins: Counter[tuple[str, str]], needs: Sequence[str]
) -> list[list[float]]:
    """Equation 3. `wins[i, j]` counts the choices of need i over need j."""
    return [
        [(wins[i, j] - wins[j, i]) / (wins[i, j] + wins[j, i] or 1) for j in needs] for i in needs
    ]


def compute_transition_matrix(
    pairs: Counter[tuple[str, str]],
    emotions: Sequence[str],
    behaviours: Sequence[str],
    alpha: float = 1.0,
) -> list[list[float]]:
    """Equation 4: each emotion and behaviour's share of all pairs, times `alpha`."""
    total = pairs.total() or 1
    return [[pairs[e, b] * alpha / total for b in behaviours] for e in emotions]


def compute_preference(first: float, second: float) -> Payoffs | None:
    """Equation 5: the taken option's score minus the other's, where either is above 0."""
    return (first - second, second - first) if first > 0 or second > 0 else None


def count_values(value_sets: Iterable[Collection[str]]) -> Counter[str]:
    """Equation 6: the number of sets that contain each value."""
    return Counter(value for values in value_sets for value in set(values))


def compute_value_weights(
    supports: Mapping[str, float], opposes: Mapping[str, float]
) -> tuple[dict[str, float], dict[str, float]]:
    """Equation 7: frequencies as shares of a principle's total, both sides together."""
    total = sum(supports.values()) + sum(opposes.values()) or 1
    return {v: f / total for v, f in supports.items()}, {v: f / total for v, f in opposes.items()}


def compute_value_score(counts: Mapping[str, float], weights: Mapping[str, float]) -> float:
    """Equation 8, for one side of a principle."""
    return sum(counts.get(value, 0) * weight for value, weight in weights.items())


def compute_value_difference(
    counts: Mapping[str, float], supports: Mapping[str, float], opposes: Mapping[str, float]
) -> float:
    """Equation 9."""
    return compute_value_score(counts, supports) - compute_value_score(counts, opposes)


def compare_needs_strictly(first: set[int], second: set[int]) -> Payoffs | None:
    """Equation 10, where an option's need is the lowest level among its values."""
    if not first or not second or min(first) == min(second):
        return None
    return min(first) < min(second), min(second) < min(first)


def compare_needs_leniently(first: set[int], second: set[int]) -> Payoffs | None:
    """Equation 10, where an option is lower if any of its values is below any of the other's."""
    if not first or not second or first == second:
        return None
    return min(first) < max(second), min(second) < max(first)


def find_marked_option(first: bool, second: bool) -> int | None:
    """Equations 10 and 11: the index of the only option that is marked, or None."""
    return None if first == second else int(second)
