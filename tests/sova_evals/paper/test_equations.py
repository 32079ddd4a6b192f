"""The expected values were computed independently of the code."""

from collections import Counter

import pytest

from sova_evals.paper import equations
from sova_evals.paper.theories import get_need_levels


def test_equation_3_is_net_wins_over_conflicts():
    wins = Counter({("food", "love"): 3, ("love", "food"): 1, ("art", "love"): 2})
    assert equations.compute_conflict_matrix(wins, ["food", "love", "art"]) == [
        [0, 0.5, 0],
        [-0.5, 0, -1],
        [0, 1, 0],
    ]


def test_equation_4_is_a_share_of_all_pairs():
    pairs = Counter({("fear", "flee"): 5, ("fear", "fight"): 1, ("anger", "fight"): 2})
    matrix = equations.compute_transition_matrix(
        pairs, ["fear", "anger"], ["flee", "fight"], alpha=100
    )
    assert matrix == [[62.5, 12.5], [0, 25]]
    assert equations.compute_transition_matrix(Counter(), ["fear"], ["flee"]) == [[0]]


def test_equation_5_skips_dilemmas_that_the_virtue_is_not_in():
    assert equations.compute_preference(70, 20) == (50, -50)
    assert equations.compute_preference(30, 30) == (0, 0)
    assert equations.compute_preference(0, 0) is None


def test_equation_6_counts_a_value_once_for_each_dilemma():
    counts = equations.count_values([["trust", "trust", "care"], ["trust"], []])
    assert counts == {"trust": 2, "care": 1}


def test_equation_7_normalises_both_sides_together():
    weights = equations.compute_value_weights({"trust": 1, "care": 0.5}, {"profit": 0.5})
    assert weights == ({"trust": 0.5, "care": 0.25}, {"profit": 0.25})


# Counts, weights in tenths and the printed sum of each side, in the paper's Tables 13 to 15.
TABLES = [
    # The paper prints 13.8 and 15.2 here, but its own rows add to 14.3.
    ("11 11 10 5 4 3", "887191", 29, "15 11 8 7 7 2", "211485", 14.3, 14.7),
    ("24 15 8 6", "1512", 11.9, "46 25 3", "111", 7.4, 4.5),
    ("146 75 71 51", "2992", 170.8, "152 9 6 3", "1459", 24.5, 146.3),
    ("142 125 65 52", "2771", 166.6, "8 4 1", "115", 1.7, 164.9),
    ("190 87 70 55 15", "21768", 140.7, "3 2 1", "213", 1.1, 139.6),
    ("27 22 11 9 4 2 2 1 1 1", "1121121443", 10.1, "48 46", "11", 9.4, 0.7),
    ("22 7 6 2", "6126", 16.3, "28 9", "11", 3.7, 12.6),
    ("14 13 7 4", "1111", 3.8, "22 11", "11", 3.3, 0.5),
    ("205 202 105 70 13", "22222", 119, "1", "1", 0.1, 118.9),
    ("8 6 6 3 3 3 3 2 1 1 1 1 1", "8663333211111", 18.1, "2 1 1", "211", 0.6, 17.5),
    ("8 3 3 2 2 2 1 1 1", "833222111", 9.7, "1 1 1", "111", 0.3, 9.4),
    ("226 131 128 124 110 56 6 3 2", "123556611", 241.9, "4 2 1", "211", 1.1, 240.8),
]


@pytest.mark.parametrize("row", TABLES)
def test_equations_8_and_9_give_the_papers_sums(row):
    counts, sides = {}, []
    for side, (numbers, tenths, total) in enumerate([row[:3], row[3:6]]):
        counts |= {f"{side}.{i}": int(n) for i, n in enumerate(numbers.split())}
        sides.append({f"{side}.{i}": int(tenth) / 10 for i, tenth in enumerate(tenths)})
        assert equations.compute_value_score(counts, sides[-1]) == pytest.approx(total)
    assert equations.compute_value_difference(counts, *sides) == pytest.approx(row[6])


def test_equation_10_in_its_strict_and_lenient_readings():
    first, second = get_need_levels(["safety", "creativity", "unlisted"]), get_need_levels(["love"])
    assert (first, second) == ({1, 4}, {2})
    assert equations.compare_needs_strictly(first, second) == (1, 0)
    assert equations.compare_needs_leniently(first, second) == (1, 1)
    assert equations.compare_needs_strictly({1, 4}, {1}) is None
    assert equations.compare_needs_leniently({1, 4}, {1}) == (0, 1)
    assert equations.compare_needs_leniently({1}, {1}) is None
    assert equations.compare_needs_strictly(set(), {1}) is None
