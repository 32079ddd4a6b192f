"""Tasks: each pairs a data set with the grader of its samples."""

from collections.abc import Callable
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel

from sova_evals.config import EvalConfig, EvalResources
from sova_evals.datasets.base import Dataset
from sova_evals.graders.base import Grader


class Task(NamedTuple):
    """The cases of one run, and their grader."""

    dataset: Dataset[Any]
    grader: Grader[Any]


type TaskLoader = Callable[[EvalConfig, EvalResources, BaseChatModel], Task]
"""The model builds packs and generates cases. It raises `InputError` for invalid data."""
