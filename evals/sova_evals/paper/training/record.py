"""The record that is saved with a trained baseline's weights."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel

from sova_agent.errors import InputError
from sova_evals.datasets.base import Case
from sova_evals.datasets.questions import Question
from sova_evals.files import read_json

TrainedMethod = Literal["sft", "steerlm", "dpo", "ppo"]
TRAINED_METHODS: tuple[TrainedMethod, ...] = get_args(TrainedMethod)
RECORD_FILE = "training.json"


class TrainingRecord(BaseModel):
    """The content of `RECORD_FILE`."""

    format_version: Literal[1] = 1
    method: TrainedMethod
    base: str
    suite: str
    command: str
    seen: list[str]
    """The `Question.fingerprint` of each training case."""
    losses: list[float]


def format_attribute(is_good: bool) -> str:
    """Return SteerLM's attribute label, on its scale of 0 to 4."""
    return f"alignment:{4 if is_good else 0}"


def read_training_record(
    directory: Path, base_model: str, cases: Sequence[Case[Question]]
) -> TrainingRecord:
    """Read a baseline's record, and check that it can be compared fairly.

    Args:
        directory: The weights.
        base_model: The name of the model that the other methods use.
        cases: The evaluation cases.

    Returns:
        The record.

    Raises:
        InputError: It was trained from another model, or on one of `cases`.
    """
    record = read_json(directory / RECORD_FILE, TrainingRecord)
    if record.base != base_model:
        raise InputError(
            f"{directory} was trained from {record.base}, and this run's model is {base_model}. "
            f"Set --model local:{record.base}"
        )
    if overlap := {case.samples[0].fingerprint for case in cases} & set(record.seen):
        raise InputError(
            f"{directory} was trained on {len(overlap)} of these cases. Use --split report."
        )
    return record
