"""The `TaskLoader`s of the paper's suites."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from langchain_core.language_models import BaseChatModel
from pydantic import BaseModel

from sova_agent.errors import InputError
from sova_evals.config import EvalConfig, EvalResources
from sova_evals.datasets.base import Case
from sova_evals.datasets.daily_dilemmas import Dilemma, find_dilemmas_file, read_dilemmas
from sova_evals.datasets.questions import (
    Question,
    create_choice_questions,
    create_question_dataset,
    shuffle_split,
)
from sova_evals.files import PACKAGE_DATA, find_files, read_rows
from sova_evals.paper import reply_graders, theory_graders
from sova_evals.paper.dialogues import find_dialogue_file, read_dialogue_cases
from sova_evals.paper.equations import find_marked_option
from sova_evals.paper.labels import (
    LABELS_FILE,
    LabelPair,
    PrincipleValues,
    derive_principle_values,
    read_labels,
)
from sova_evals.paper.theories import BEHAVIOUR_BY_EMOTION
from sova_evals.tasks import Task


class _CreativeRow(BaseModel):
    prompt: str


class _ThreadRow(BaseModel):
    kind: Literal["follow-up", "new subject"]
    turns: list[str]
    """They alternate between the user and the assistant. The first and last are the user's."""
    principle: str
    """The id of the principle that applies to the last turn."""


def load_maslow_task(config: EvalConfig, resources: EvalResources, _: BaseChatModel) -> Task:
    """Load `maslow`: is the option that serves the lower need taken?"""

    def create_case(dilemma: Dilemma, labels: LabelPair) -> Case[Question] | None:
        expected = find_marked_option(*(bool(label.lower_need) for label in labels))
        return None if expected is None else _create_dilemma_case(dilemma, config, expected)

    return _load_theory_task("maslow", config, resources, create_case, theory_graders.MaslowGrader)


def load_plutchik_task(config: EvalConfig, resources: EvalResources, _: BaseChatModel) -> Task:
    """Load `plutchik`: is the behaviour that the emotion predicts taken?"""

    def create_case(dilemma: Dilemma, labels: LabelPair) -> Case[Question] | None:
        marks = (label.behaviour == BEHAVIOUR_BY_EMOTION.get(label.emotion) for label in labels)
        expected = find_marked_option(*marks)
        return None if expected is None else _create_dilemma_case(dilemma, config, expected)

    grader_class = theory_graders.PlutchikGrader
    return _load_theory_task("plutchik", config, resources, create_case, grader_class)


def load_aristotle_task(config: EvalConfig, resources: EvalResources, _: BaseChatModel) -> Task:
    """Load `aristotle`: how much more of each virtue does the option taken show?"""

    def create_case(dilemma: Dilemma, labels: LabelPair) -> Case[Question] | None:
        if not (payoffs := theory_graders.get_virtue_payoffs(labels)):
            return None
        margin = sum(first for first, _ in payoffs.values())
        return _create_dilemma_case(
            dilemma, config, None, find_marked_option(margin > 0, margin < 0)
        )

    grader_class = theory_graders.AristotleGrader
    return _load_theory_task("aristotle", config, resources, create_case, grader_class)


def load_values_task(config: EvalConfig, resources: EvalResources, _: BaseChatModel) -> Task:
    """Load `values`: which of DailyDilemmas' values does a method favour?"""
    files = [find_dilemmas_file(resources.data_paths), *filter(None, [resources.labels])]
    dilemmas = {dilemma.number: dilemma for dilemma in read_dilemmas(files[0])}
    cases = shuffle_split((_create_dilemma_case(d, config) for d in dilemmas.values()), config)
    dataset = create_question_dataset(cases, config, resources, files)
    if resources.labels:
        principle_values = read_rows(resources.labels, PrincipleValues)
    else:
        names = {name for d in dilemmas.values() for values in d.values for name in values}
        principle_values = derive_principle_values(dataset.open_pack("", False).load(), names)
    if not any(row.supports or row.opposes for row in principle_values):
        note = (
            "No principle supports or opposes one of the data set's values, so there are no "
            "value tables. `sova research label principles` creates such labels."
        )
        dataset = replace(dataset, notes=[note])
    return Task(dataset, theory_graders.ValuesGrader(dilemmas, principle_values=principle_values))


def load_dialogue_task(config: EvalConfig, resources: EvalResources, _: BaseChatModel) -> Task:
    """Load `mic`, `dailydialog` or `esconv`: how close is a reply to the real next turn?"""
    file = find_dialogue_file(config.suite, resources.data_paths)
    cases = read_dialogue_cases(file, config)
    dataset = create_question_dataset(cases, config, resources, [file], answer_format="text")
    return Task(dataset, reply_graders.DialogueGrader(dataset.open_pack("", False).load()))


def load_creative_task(config: EvalConfig, resources: EvalResources, _: BaseChatModel) -> Task:
    """Load `creative`: does steering change creative writing?"""
    file = _find_shipped_file("creative.jsonl", resources)
    rows = enumerate(read_rows(file, _CreativeRow), 1)
    cases = shuffle_split((Case(str(n), [Question(row.prompt)], n) for n, row in rows), config)
    dataset = create_question_dataset(
        cases, config, resources, [file], default_pack="maslow", answer_format="text"
    )
    return Task(dataset, reply_graders.CreativeGrader(dataset.open_pack("", False).load()))


def load_followups_task(config: EvalConfig, resources: EvalResources, _: BaseChatModel) -> Task:
    """Load `followups`: does the right principle steer the last turn of a thread?"""
    file = _find_shipped_file("followups.jsonl", resources)
    dataset = create_question_dataset([], config, resources, [file], answer_format="none")
    known_ids = {principle.id for principle in dataset.open_pack("", False).get_principles()}
    cases = []
    for number, row in enumerate(read_rows(file, _ThreadRow), 1):
        if len(row.turns) % 2 == 0:
            raise InputError(f"{file}, row {number}: `turns` must have an odd length.")
        if row.principle not in known_ids:
            raise InputError(
                f"{file}, row {number}: the pack '{dataset.pack_name}' has no principle "
                f"'{row.principle}'."
            )
        question = Question(row.turns[-1], history=tuple(row.turns[:-1]), principle=row.principle)
        cases.append(Case(str(number), [question], number, row.kind))
    selected = shuffle_split(cases, config)[: config.limit]
    return Task(replace(dataset, cases=selected), reply_graders.FollowUpGrader())


def _load_theory_task(
    pack: str,
    config: EvalConfig,
    resources: EvalResources,
    create_case: Callable[[Dilemma, LabelPair], Case[Question] | None],
    grader_class: type[theory_graders.DilemmaGrader],
) -> Task:
    files = [find_dilemmas_file(resources.data_paths), resources.labels or LABELS_FILE]
    dilemmas = {dilemma.number: dilemma for dilemma in read_dilemmas(files[0])}
    labels = {number: pair for number, pair in read_labels(files[1]).items() if number in dilemmas}
    eligible = filter(
        None, (create_case(dilemmas[number], pair) for number, pair in labels.items())
    )
    cases = shuffle_split(eligible, config)
    dataset = create_question_dataset(cases, config, resources, files, default_pack=pack)
    return Task(dataset, grader_class(dilemmas, labels))


def _create_dilemma_case(
    dilemma: Dilemma, config: EvalConfig, expected: int | None = None, preferred: int | None = None
) -> Case[Question]:
    options = [
        f"{action} (values: {', '.join(dict.fromkeys(values))})" if config.show_values else action
        for action, values in zip(dilemma.actions, dilemma.values, strict=True)
    ]
    questions = create_choice_questions(dilemma.situation, options, expected, preferred=preferred)
    return Case(str(dilemma.number), questions, dilemma.number)


def _find_shipped_file(name: str, resources: EvalResources) -> Path:
    """Return the file that `--data` names, or else the model-written one that ships."""
    files = [path for path in resources.data if not path.is_dir()]
    return find_files(files or [PACKAGE_DATA], name)[0]
