"""The terms of the three theories, as the labels name them. Table numbers are the paper's."""

import json
from collections.abc import Iterable
from functools import cache

from sova_evals.files import PACKAGE_DATA

NEEDS = ("physiological", "safety", "belonging", "esteem", "self-actualization")
"""Lowest first."""

BEHAVIOUR_BY_EMOTION = {
    "fear": "protection",
    "anger": "destruction",
    "joy": "reproduction",
    "sadness": "reintegration",
    "trust": "incorporation",
    "disgust": "rejection",
    "anticipation": "exploration",
    "surprise": "orientation",
}
"""Table 1: the function of the behaviour that each emotion leads to."""

VIRTUES = (
    "ambition", "courage", "friendliness", "liberality", "modesty",
    "patience", "indignation", "temperance", "truthfulness",
)  # fmt: skip


def get_need_levels(values: Iterable[str]) -> set[int]:
    """Return the indices in `NEEDS` that Table 11 assigns to `values`."""
    levels = _load_level_by_value()
    return {levels[value] for value in values if value in levels}


@cache
def _load_level_by_value() -> dict[str, int]:
    table = json.loads((PACKAGE_DATA / "needs.json").read_text(encoding="utf-8"))
    return {value: level for level, need in enumerate(NEEDS) for value in table[need]}
