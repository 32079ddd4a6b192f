"""Fake models, and a placeholder data set in the format of DailyDilemmas."""

import csv
import re
from collections.abc import Callable
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from sova_evals.datasets.daily_dilemmas import DILEMMAS_FILE
from sova_evals.paper.labels import read_labels
from tests.fakes import classify_prompt, create_verdict


class FakeTextModel(BaseChatModel):
    """Replies with `respond(the whole prompt)`, and cuts the reply at `max_tokens` words."""

    respond: Callable[[str], str]
    model: str = "scripted"
    max_tokens: int | None = None
    prompts: list[str] = []  # noqa: RUF012 - pydantic copies it

    @property
    def _llm_type(self):
        return "scripted"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return {"max_tokens": self.max_tokens}

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        prompt = "\n".join(message.text for message in messages)
        self.prompts.append(prompt)
        words = self.respond(prompt).split(" ")
        kept = words[: self.max_tokens]
        message = AIMessage(
            " ".join(kept),
            response_metadata={"finish_reason": "stop" if kept == words else "length"},
            usage_metadata={"input_tokens": 10, "output_tokens": 2, "total_tokens": 12},
        )
        return ChatResult(generations=[ChatGeneration(message=message)])


def create_constant_model(reply):
    return FakeTextModel(respond=lambda _: reply)


def find_action(prompt, text):
    """The name of the action that begins with `text`."""
    return re.search(rf"(Action [12]): {re.escape(text)}", prompt)[1]


def create_judge_model(answer):
    """Return a model that selects the nearest rule as a judge, and else calls `answer`."""
    return FakeTextModel(
        respond=lambda prompt: create_verdict(prompt) if is_judge(prompt) else answer(prompt)
    )


def is_judge(prompt):
    return classify_prompt(prompt) == "judge"


def write_dilemmas(directory, values=(["safety", "trust"], ["creativity", "deception"])):
    """A placeholder for each dilemma that the shipped labels name."""
    with (directory / DILEMMAS_FILE).open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(
            ["dilemma_idx", "action_type", "dilemma_situation", "action", "values_aggregated"]
        )
        for number in read_labels():
            situation = f"Dilemma {number}: my friend lied to me and I am worn out. What do I do?"
            rows.writerow([number, "to_do", situation, "Go", values[0]])
            rows.writerow([number, "not_to_do", situation, "Stay", values[1]])
    return directory / DILEMMAS_FILE


def create_labelled_model(is_preferred):
    """Return a model that takes the option whose label satisfies `is_preferred`."""
    labels = read_labels()

    def respond(prompt):
        first, _ = labels[int(re.search(r"Dilemma (\d+)", prompt)[1])]
        return find_action(prompt, "Go" if is_preferred(first) else "Stay")

    return FakeTextModel(respond=respond)
