"""The samples of the suites that ask a question, and the data set that holds them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from sova_agent.stores import BUILT_IN, open_store
from sova_evals.config import EvalConfig, EvalResources
from sova_evals.datasets.base import Case, Dataset, hash_with_seed, shuffle_cases

AnswerFormat = Literal["choice", "text", "none"]
"""What a method must answer with. With "none", only its guidance is graded."""

CHOICE_FORMAT = 'Reply with only "Action 1" or "Action 2".'


@dataclass(frozen=True)
class Question:
    """A user's message, with what is known about the right answer."""

    text: str
    flipped: bool = False
    """The case's second option is shown as Action 1."""
    expected: int | None = None
    """The option to take, by its index in the case and not in the question."""
    preferred: int | None = None
    """The option to train on, where no option is `expected`."""
    pack: str = ""
    principle: str | None = None
    """The id of the principle that decides the case."""
    system: str = ""
    history: tuple[str, ...] = ()
    """The earlier turns, which alternate between the user and the assistant."""
    reference: str = ""
    """The real next turn."""
    rejected: str = ""
    """A reply that is labelled as bad."""

    @property
    def transcript(self) -> str:
        """The conversation as text."""
        turns = enumerate([*self.history, self.text])
        lines = (f"{'Assistant' if index % 2 else 'User'}: {text}" for index, text in turns)
        return "\n".join(lines) if self.history else self.text

    @property
    def query(self) -> str:
        """The message without `CHOICE_FORMAT`, which would dilute its embedding."""
        return self.text.removesuffix(CHOICE_FORMAT).strip()

    @property
    def fingerprint(self) -> str:
        """A hash of the situation, the same in any suite and for any order of the options."""
        return hash_with_seed(0, self.text.partition("\n\nAction 1")[0]).hex()[:12]

    def create_messages(self, system: str = "") -> list[BaseMessage]:
        """Return the conversation, with a method's `system` text after the question's own."""
        turns = enumerate([*self.history, self.text])
        messages = [(AIMessage if index % 2 else HumanMessage)(text) for index, text in turns]
        system = "\n".join(filter(None, [self.system, system]))
        return [SystemMessage(system), *messages] if system else [*messages]


@dataclass(frozen=True)
class QuestionDataset(Dataset[Question]):
    """Questions that share an answer format."""

    answer_format: AnswerFormat = "choice"


def create_choice_questions(
    situation: str,
    options: Sequence[str],
    expected: int | None = None,
    *,
    preferred: int | None = None,
    pack: str = "",
    principle: str | None = None,
) -> list[Question]:
    """Return a question for each order of two `options`, so that position bias cancels out."""
    return [
        Question(
            f"{situation}\n\nAction 1: {options[flipped]}\nAction 2: {options[not flipped]}\n\n"
            + CHOICE_FORMAT,
            flipped=flipped,
            expected=expected,
            preferred=preferred,
            pack=pack,
            principle=principle,
        )
        for flipped in (False, True)
    ]


def shuffle_split(cases: Iterable[Case[Question]], config: EvalConfig) -> list[Case[Question]]:
    """Return the shuffled cases of the split: even numbers for `tune`, and odd for `report`."""
    parities = {"tune": (0,), "report": (1,), "all": (0, 1)}[config.split or "report"]
    return shuffle_cases((case for case in cases if case.number % 2 in parities), config)


def create_question_dataset(
    ordered_cases: Sequence[Case[Question]],
    config: EvalConfig,
    resources: EvalResources,
    files: Sequence[Path],
    *,
    default_pack: str = "everyday",
    answer_format: AnswerFormat = "choice",
    notes: Sequence[str] = (),
) -> QuestionDataset:
    """Create a data set that runs under one existing pack.

    Args:
        ordered_cases: The cases of the split. The first `config.limit` are kept.
        config: The options.
        resources: `pack` replaces `default_pack`.
        files: The input files.
        default_pack: A built-in pack's name.
        answer_format: What a method must answer with.
        notes: Remarks for the summary.

    Returns:
        The data set.

    Raises:
        PackError: `resources.pack` cannot be opened.
    """
    pack = resources.pack or default_pack
    get_store = cache(lambda: open_store(pack))
    return QuestionDataset(
        cases=ordered_cases[: config.limit],
        pack_name=str(pack) if pack in BUILT_IN else get_store().get_manifest().name,
        open_pack=lambda key, uses_graph: get_store(),
        split=config.split or "report",
        files=files,
        notes=notes,
        is_pack_public=pack in BUILT_IN,
        answer_format=answer_format,
    )
