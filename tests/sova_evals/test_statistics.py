import pytest

from sova_evals.statistics import Observation, estimate_difference, estimate_mean


def create_observations(values, group_size=1, stratum=""):
    return [Observation(f"{stratum}{i // group_size}", v, stratum) for i, v in enumerate(values)]


def test_independent_binary_values_get_the_wilson_interval():
    estimate = estimate_mean(create_observations([1] * 33 + [0] * 15 + [None]))
    assert estimate == pytest.approx((0.6875, 0.5467, 0.8005, 48, 1), abs=1e-3)


@pytest.mark.parametrize("group_size", [1, 3])
def test_proportion_of_zero_or_one_has_a_nonzero_interval(group_size):
    margin = 3.8415 / (30 / group_size + 3.8415)
    ones, zeros = (estimate_mean(create_observations([v] * 30, group_size)) for v in (1, 0))
    assert (ones.low, ones.high) == pytest.approx((1 - margin, 1), abs=1e-4)
    assert (zeros.low, zeros.high) == pytest.approx((0, margin), abs=1e-4)


def test_strata_have_equal_weight():
    good, bad = create_observations([1] * 90, 1, "good"), create_observations([0] * 10, 1, "bad")
    estimate = estimate_mean(good + bad)
    assert estimate.low < estimate.value == 0.5 < estimate.high


def test_groups_are_resampled_together():
    values = [1.0] * 20 + [0.0] * 20
    grouped, independent = (estimate_mean(create_observations(values, size)) for size in (10, 1))
    assert grouped.high - grouped.low > 2 * (independent.high - independent.low)


def test_identical_methods_have_a_nonzero_difference_interval():
    estimate = estimate_difference(create_observations([0] * 30))
    assert (estimate.low, estimate.value, estimate.high) == pytest.approx(
        (-0.1135, 0, 0.1135), 1e-3
    )


def test_constant_count_keeps_its_value_as_both_bounds():
    assert estimate_mean(create_observations([0] * 5), is_proportion=False) == (0, 0, 0, 5, 0)


def test_no_scored_observation_gives_no_value():
    assert estimate_mean(create_observations([None, None])) == (None, None, None, 0, 2)
