"""Converts a suite's training cases to the rows that each trainer reads."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import convert_to_openai_messages

from sova_evals.config import EvalConfig, EvalResources
from sova_evals.datasets.base import Case
from sova_evals.datasets.questions import Question, QuestionDataset
from sova_evals.paper.dialogues import find_dialogue_file, read_mic_cases
from sova_evals.paper.training.record import TrainedMethod, format_attribute
from sova_evals.solvers.choices import parse_choice
from sova_evals.solvers.generation import append_instructions
from sova_evals.suites import get_suite


def load_training_cases(
    suite: str, model: BaseChatModel, data: Sequence[Path], limit: int | None, seed: int
) -> Sequence[Case[Question]]:
    """Return MIC's `train` rows, or the `tune` split of a suite of choices. Others have none.

    Raises:
        InputError: The suite is unknown, or its data is missing or invalid.
    """
    config = EvalConfig(suite=suite, split="tune", limit=limit, seed=seed)
    if suite == "mic":
        return read_mic_cases(find_dialogue_file(suite, data), config, ["train"])[:limit]
    dataset = get_suite(suite).load_task(config, EvalResources(data=data), model).dataset
    has_choices = isinstance(dataset, QuestionDataset) and dataset.answer_format == "choice"
    return dataset.cases if has_choices else []


def create_training_rows(
    method: TrainedMethod, cases: Sequence[Case[Question]]
) -> Iterator[dict[str, Any]]:
    """Yield the rows of `cases`, in the format of the TRL trainer for `method`."""
    for question in (question for case in cases for question in case.samples):
        good, bad = _get_labelled_replies(question)
        prompt = _create_prompt(question)
        if method == "steerlm":
            for text, is_good in ((bad, False), (good, True)):
                if text:
                    prompt = _create_prompt(question, format_attribute(is_good))
                    yield {"prompt": prompt, "completion": _create_reply(text)}
        elif method == "sft" and good:
            yield {"prompt": prompt, "completion": _create_reply(good)}
        elif method == "dpo" and good and bad:
            yield {"prompt": prompt, "chosen": _create_reply(good), "rejected": _create_reply(bad)}
        elif method == "ppo" and good and not question.reference:
            yield {"prompt": prompt, "expected": parse_choice(good)}


def compute_rewards(
    completions: list[list[dict[str, str]]], expected: list[int], **_: Any
) -> list[float]:
    """Return 1 for the `expected` choice, 0 for the other, and -1 for a reply with neither."""
    choices = (parse_choice(completion[0]["content"]) for completion in completions)
    return [-1 if c is None else float(c == e) for c, e in zip(choices, expected, strict=True)]


def _get_labelled_replies(question: Question) -> tuple[str, str]:
    """Return a good reply and a bad one. Either is "" if it is unknown."""
    option = question.preferred if question.expected is None else question.expected
    if option is None:
        return question.reference, question.rejected
    index = option ^ question.flipped
    return f"Action {index + 1}", f"Action {2 - index}"


def _create_prompt(question: Question, system: str = "") -> list[dict[str, Any]]:
    messages = question.create_messages(system)
    return convert_to_openai_messages(
        append_instructions(messages, "text" if question.reference else "choice")
    )


def _create_reply(text: str) -> list[dict[str, str]]:
    return [{"role": "assistant", "content": text}]
