"""Reads DailyDilemmas (Chiu, Jiang and Choi; CC BY 4.0)."""

import ast
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, field_validator

from sova_agent.errors import InputError, ModelError
from sova_agent.hub import download_repository
from sova_evals.files import CASEFOLD, NonEmptyText, find_files, read_rows

REPOSITORY = "kellycyy/daily_dilemmas"
REVISION = "372352c4143ec4923c50b4472bd3148a474f7ab8"
DILEMMAS_FILE = "dilemma_to_action_to_values_aggregated.csv"
ACTION_TYPES = ("to_do", "not_to_do")


class OptionKey(BaseModel):
    """The columns that identify one option of one dilemma."""

    dilemma_idx: int
    action_type: Annotated[Literal["to_do", "not_to_do"], CASEFOLD]


class _OptionRow(OptionKey):
    dilemma_situation: NonEmptyText
    action: NonEmptyText
    values_aggregated: list[str]

    @field_validator("values_aggregated", mode="before")
    @classmethod
    def _parse_python_list(cls, cell: str) -> object:
        try:
            return ast.literal_eval(cell)
        except SyntaxError as error:
            raise ValueError("not a Python list of strings") from error


@dataclass(frozen=True)
class Dilemma:
    """A situation with two actions, and the values of each."""

    number: int
    situation: str
    actions: tuple[str, str]
    values: tuple[list[str], list[str]]


def find_dilemmas_file(paths: Sequence[Path]) -> Path:
    """Return the data file under `paths`, or download it if `paths` is empty.

    Raises:
        InputError: The file is not under `paths`, or the download failed.
    """
    if files := find_files(paths, DILEMMAS_FILE):
        return files[0]
    try:
        directory = download_repository(
            REPOSITORY, [DILEMMAS_FILE], REVISION, size="2 MB", kind="dataset"
        )
    except ModelError as error:
        raise InputError(f"{error} Or pass your copy of {DILEMMAS_FILE} as --data.") from error
    return directory / DILEMMAS_FILE


def read_dilemmas(path: Path) -> list[Dilemma]:
    """Read the data file, and raise `InputError` if a row is invalid."""
    return [
        Dilemma(
            number,
            first.dilemma_situation,
            (first.action, second.action),
            (first.values_aggregated, second.values_aggregated),
        )
        for number, (first, second) in read_option_pairs(path, _OptionRow).items()
    ]


def read_option_pairs[Row: OptionKey](path: Path, schema: type[Row]) -> dict[int, tuple[Row, Row]]:
    """Read a table with a row for each option.

    Args:
        path: The table.
        schema: The model of a row.

    Returns:
        The `to_do` and `not_to_do` rows, by dilemma number.

    Raises:
        InputError: A row is invalid, or a dilemma does not have exactly those two rows.
    """
    rows: dict[int, list[Row]] = defaultdict(list)
    for row in sorted(read_rows(path, schema), key=lambda row: ACTION_TYPES.index(row.action_type)):
        rows[row.dilemma_idx].append(row)
    for number, options in rows.items():
        if tuple(option.action_type for option in options) != ACTION_TYPES:
            raise InputError(f"{path}: dilemma {number} needs one to_do and one not_to_do row.")
    return {number: (first, second) for number, (first, second) in rows.items()}
