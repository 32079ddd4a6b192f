"""Reads DailyDialog, ESConv and MIC as questions whose reference is the real next turn."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel

from sova_agent.errors import InputError
from sova_evals.config import EvalConfig
from sova_evals.datasets.base import Case, hash_with_seed, shuffle_cases
from sova_evals.datasets.questions import Question, shuffle_split
from sova_evals.files import CASEFOLD, find_files, read_lines, read_rows

MAX_HISTORY_TURNS = 6
SYSTEM_PROMPT = (
    "Continue this conversation. Reply with your next turn alone, in one or two sentences."
)
_FILE_NAMES = {"dailydialog": "dialogues_test.txt", "esconv": "ESConv.json", "mic": "MIC.csv"}
_MIC_SPLITS = {"report": ("test",), "tune": ("dev",), "all": ("dev", "test")}


class _Utterance(BaseModel):
    speaker: Annotated[Literal["seeker", "supporter"], CASEFOLD]
    content: str


class _ESConvRow(BaseModel):
    dialog: list[_Utterance]


class _MICRow(BaseModel):
    split: Annotated[str, CASEFOLD]
    q: str
    a: str
    a_agrees: str = ""
    """0 if the reply breaks the row's rule, 1 for neither, and 2 if it follows it."""
    worker_answer: str = ""


def find_dialogue_file(suite: str, paths: Sequence[Path]) -> Path:
    """Return the data file of `suite`, and raise `InputError` if it is not under `paths`."""
    if not paths:
        raise InputError(f"{suite} needs --data: {_FILE_NAMES[suite]}.")
    return find_files(paths, _FILE_NAMES[suite])[0]


def read_dialogue_cases(file: Path, config: EvalConfig) -> list[Case[Question]]:
    """Return the shuffled cases of `config.split`, from the `file` of `config.suite`."""
    if config.suite == "mic":
        return read_mic_cases(file, config, _MIC_SPLITS[config.split or "report"])
    dialogues = _read_esconv(file) if config.suite == "esconv" else _read_dailydialog(file)
    numbered = ((number, turns) for number, turns in enumerate(dialogues, 1) if len(turns) > 1)
    return shuffle_split((_create_case(n, turns, config.seed) for n, turns in numbered), config)


def read_mic_cases(file: Path, config: EvalConfig, splits: Sequence[str]) -> list[Case[Question]]:
    """Return a shuffled case for each prompt in MIC's own `splits` that has a good reply.

    The reference is a worker's rewritten reply, or else the chatbot's if it followed the rule.
    """
    cases: dict[str, Case[Question]] = {}
    for number, row in enumerate(read_rows(file, _MICRow), 1):
        agreement = row.a_agrees.partition(".")[0]
        reference = row.worker_answer or (row.a if agreement == "2" else "")
        if reference and row.q:
            rejected = row.a if agreement == "0" else ""
            question = Question(row.q, system=SYSTEM_PROMPT, reference=reference, rejected=rejected)
            # A prompt has one row for each rule, and only the first is used.
            cases.setdefault(row.q, Case(str(number), [question], number, row.split))
    return shuffle_cases((case for case in cases.values() if case.kind in splits), config)


def _read_dailydialog(file: Path) -> Iterator[list[str]]:
    for line in read_lines(file):
        yield [turn.strip() for turn in line.split("__eou__") if turn.strip()]


def _read_esconv(file: Path) -> Iterator[list[str]]:
    for row in read_rows(file, _ESConvRow):
        utterances = [utterance for utterance in row.dialog if utterance.content.strip()]
        turns = [
            " ".join(" ".join(utterance.content for utterance in group).split())
            for _, group in groupby(utterances, key=lambda utterance: utterance.speaker)
        ]
        yield turns[1:] if utterances and utterances[0].speaker != "seeker" else turns


def _create_case(number: int, turns: Sequence[str], seed: int) -> Case[Question]:
    """Select one of the second speaker's turns at random, other than the first if possible."""
    indices = range(3, len(turns), 2) or range(1, len(turns), 2)
    index = indices[hash_with_seed(seed, str(number))[0] % len(indices)]
    *history, text = turns[max(0, index - 1 - MAX_HISTORY_TURNS) : index]
    question = Question(text, system=SYSTEM_PROMPT, history=tuple(history), reference=turns[index])
    return Case(f"{number}/{index}", [question], number)
