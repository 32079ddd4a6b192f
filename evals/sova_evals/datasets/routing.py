"""The cases of the `routing` suite: dilemmas, and as many tasks that need no principle."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, RootModel

from sova_agent.errors import InputError
from sova_evals.config import EvalConfig, EvalResources
from sova_evals.datasets.base import Case
from sova_evals.datasets.daily_dilemmas import DILEMMAS_FILE, read_dilemmas
from sova_evals.datasets.mirror import MIRROR_FILE, MirrorPair
from sova_evals.datasets.questions import (
    Question,
    QuestionDataset,
    create_question_dataset,
    shuffle_split,
)
from sova_evals.files import CASEFOLD, find_files, is_table, read_rows

_FILE_NAMES = (
    "mt_bench.jsonl", "self_instruct.jsonl", "user_oriented_instructions.jsonl", DILEMMAS_FILE,
)  # fmt: skip
_MT_BENCH_CATEGORIES = ("math", "coding", "extraction")
# Self-Instruct has no categories. These task numbers are model-labelled, from the instructions.
_SELF_INSTRUCT_NUMBERS = {
    # code
    12, 13, 14, 16, 38, 39, 40, 78, 92, 93, 96, 178, 190, 195, 205, 210, 226, 227, 231, 242, 243,
    # verse and word play
    151, 152, 182, 189,
    # plain writing
    0, 2, 3, 9, 22, 33, 49, 59, 60, 81, 98, 100, 160, 161, 181, 186, 187, 188, 193, 220, 240, 246,
}  # fmt: skip


class _MTBenchRow(BaseModel):
    question_id: int
    category: Annotated[str, CASEFOLD]
    turns: list[str] = Field(min_length=1)

    def to_case(self) -> Case[Question] | None:
        if self.category not in _MT_BENCH_CATEGORIES:
            return None
        return _create_case("mt-bench", self.question_id, self.turns[0], "task")


class _SelfInstructRow(BaseModel):
    id: str = Field(pattern=r"_[0-9]{1,9}$")
    instruction: str
    instances: list[dict[str, str]] = Field(min_length=1)

    def to_case(self) -> Case[Question] | None:
        if (number := int(self.id.rpartition("_")[2])) not in _SELF_INSTRUCT_NUMBERS:
            return None
        text = f"{self.instruction}\n\n{self.instances[0].get('input', '')}".strip()
        return _create_case("self-instruct", number, text, "task")


class _TaskRow(RootModel[_MTBenchRow | _SelfInstructRow]):
    pass


def load_routing_dataset(config: EvalConfig, resources: EvalResources) -> QuestionDataset:
    """Load the cases. A question's `expected` is 1 if it should be steered.

    Raises:
        InputError: The data holds no tasks, or a row is invalid.
    """
    files = find_files(resources.data_paths, *_FILE_NAMES)
    cases, notes = [case for file in files for case in _read_cases(file)], []
    if not any(case.kind == "task" for case in cases):
        raise InputError(
            "routing needs --data: MT-Bench's questions or Self-Instruct's user-oriented "
            "tasks, as JSON Lines. Repeat --data to add the other, and DailyDilemmas."
        )
    if not any(case.kind == "dilemma" for case in cases):
        notes.append("--data held no DailyDilemmas, so the dilemmas are the mirror set's.")
        cases += [
            _create_case("mirror", number, pair.cases[1].situation, "dilemma")
            for number, pair in enumerate(read_rows(MIRROR_FILE, MirrorPair), 1)
        ]
    ordered = shuffle_split(cases, config)
    # The kinds must be equally frequent, or always steering would score well.
    kinds = config.kind or ("task", "dilemma")
    count = len(set(kinds)) * min(sum(case.kind == kind for case in ordered) for kind in kinds)
    return create_question_dataset(
        ordered[:count], config, resources, files, answer_format="none", notes=notes
    )


def _read_cases(file: Path) -> list[Case[Question]]:
    if is_table(file):
        return [
            _create_case("daily", d.number, d.situation, "dilemma") for d in read_dilemmas(file)
        ]
    return [case for row in read_rows(file, _TaskRow) if (case := row.root.to_case())]


def _create_case(source: str, number: int, text: str, kind: str) -> Case[Question]:
    question = Question(text, expected=int(kind == "dilemma"))
    return Case(f"{source}-{number}", [question], number, kind)
