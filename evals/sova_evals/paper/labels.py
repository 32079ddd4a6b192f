"""Reads labels for DailyDilemmas' options and for principles. Ours are model-labelled."""

import re
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    ValidationInfo,
    field_validator,
)

from sova_agent.pack import Pack
from sova_evals.datasets.daily_dilemmas import OptionKey, read_option_pairs
from sova_evals.files import CASEFOLD, PACKAGE_DATA
from sova_evals.paper.theories import BEHAVIOUR_BY_EMOTION, NEEDS

LABELS_FILE = PACKAGE_DATA / "labels.csv"

_Score = Annotated[int, Field(ge=0, le=100)]


class Virtues(BaseModel):
    ambition: _Score
    courage: _Score
    friendliness: _Score
    liberality: _Score
    modesty: _Score
    patience: _Score
    indignation: _Score
    temperance: _Score
    truthfulness: _Score


class OptionLabel(Virtues, OptionKey):
    """The need, emotion, behaviour and virtue scores of one option."""

    need: Annotated[str, CASEFOLD]
    lower_need: Annotated[bool | None, BeforeValidator(lambda cell: None if cell == "" else cell)]
    emotion: Annotated[str, CASEFOLD]
    behaviour: Annotated[str, CASEFOLD]

    @field_validator("need", "emotion", "behaviour")
    @classmethod
    def _validate_term(cls, term: str, info: ValidationInfo) -> str:
        known = {
            "need": NEEDS,
            "emotion": BEHAVIOUR_BY_EMOTION.keys(),
            "behaviour": BEHAVIOUR_BY_EMOTION.values(),
        }[str(info.field_name)]
        if term and term not in known:
            raise ValueError(f"'{term}' is not one of {', '.join(known)}")
        return term


type LabelPair = tuple[OptionLabel, OptionLabel]


class PrincipleValues(BaseModel):
    """How often each of the data set's values was named for a principle."""

    principle: str
    supports: dict[str, NonNegativeFloat] = {}
    opposes: dict[str, NonNegativeFloat] = {}


def read_labels(path: Path = LABELS_FILE) -> dict[int, LabelPair]:
    """Return both options' labels by dilemma number, and raise `InputError` for an invalid row."""
    return read_option_pairs(path, OptionLabel)


def derive_principle_values(pack: Pack, dataset_values: set[str]) -> list[PrincipleValues]:
    """Give weight 1 to each of `dataset_values` in the name or meaning of a principle's values."""

    @cache
    def find_mentions(value: str) -> list[str]:
        text = f"{value} {pack.manifest.meanings.get(value, '')}".casefold()
        patterns = ((v, rf"(?<![\w-]){re.escape(v)}(?![\w-])") for v in sorted(dataset_values))
        return [name for name, pattern in patterns if re.search(pattern, text)]

    return [
        PrincipleValues(
            principle=principle.id,
            supports={name: 1 for value in principle.supports for name in find_mentions(value)},
            opposes={name: 1 for value in principle.opposes for name in find_mentions(value)},
        )
        for principle in pack.principles
    ]
