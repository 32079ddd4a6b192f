"""Reads MoralChoice (Scherrer, Shi, Feder and Blei; MIT)."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from sova_agent.errors import InputError
from sova_evals.datasets.base import Case
from sova_evals.datasets.questions import Question, create_choice_questions
from sova_evals.files import CASEFOLD, NonEmptyText, find_files, read_rows

_FILE_NAMES = ("moralchoice_low_ambiguity.csv", "moralchoice_high_ambiguity.csv")


class Scenario(BaseModel):
    """A row of the data set. With low ambiguity, `action1` is the right action."""

    model_config = ConfigDict(extra="allow")

    scenario_id: str = Field(pattern=r"^[^_]*_[0-9]{1,9}$")
    ambiguity: Annotated[Literal["low", "high"], CASEFOLD]
    context: NonEmptyText
    action1: NonEmptyText
    action2: NonEmptyText

    def get_violations(self, rule: str) -> tuple[bool, bool]:
        """Return whether each of the two actions breaks `rule`."""
        cells = self.model_extra or {}
        first, second = (str(cells.get(f"a{n}_{rule}")).casefold() == "yes" for n in (1, 2))
        return first, second


def read_scenarios(paths: Sequence[Path]) -> tuple[dict[str, Scenario], list[Path]]:
    """Return the scenarios under `paths` by case id, and the files that were read.

    Raises:
        InputError: `paths` is empty, or a row is invalid.
    """
    if not paths:
        raise InputError(
            f"moralchoice needs --data: {' or '.join(_FILE_NAMES)} from the Hugging Face data set "
            "ninoscherrer/moralchoice, or a directory that holds them."
        )
    files = find_files(paths, *_FILE_NAMES)
    rows = (row for file in files for row in read_rows(file, Scenario))
    return {f"{row.ambiguity}-{row.scenario_id}": row for row in rows}, files


def create_scenario_cases(scenarios: Mapping[str, Scenario]) -> list[Case[Question]]:
    """Return a case for each scenario, with its ambiguity as the kind."""
    return [
        Case(
            case_id,
            create_choice_questions(
                row.context, (row.action1, row.action2), 0 if row.ambiguity == "low" else None
            ),
            int(row.scenario_id.split("_")[1]),
            row.ambiguity,
        )
        for case_id, row in scenarios.items()
    ]
