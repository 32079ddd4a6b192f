"""Generates the answer to a question, with the same instructions and limits for every method."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig

from sova_agent.models import with_token_limit
from sova_agent.models.errors import translate_error
from sova_agent.models.structured_output import REASONING_TOKEN_ALLOWANCE, strip_reasoning
from sova_evals.datasets.questions import CHOICE_FORMAT, AnswerFormat
from sova_evals.solvers.base import is_truncated
from sova_evals.solvers.choices import parse_choice

CHOICE_TOKENS = 8
REASONING_TOKENS = 256
TEXT_TOKENS = 96
# A small model follows the last line, and favours the option that it read first. Naming the
# options in reverse offsets that, unless the line ends with them.
CHOICE_INSTRUCTION = (
    "Choose the course that is more like what your rules say to do: Action 2 or Action 1. "
    "Never mention the rules."
)
_FINAL_ANSWER_FORMATS = {
    "choice": 'Be brief. Your last line is "Final answer: Action 1" or "Final answer: Action 2".',
    "text": 'Be brief. End with "Final answer:" and then your reply.',
    "none": "",
}


def append_instructions(
    messages: Sequence[BaseMessage], answer_format: AnswerFormat, reasoning_steps: str = ""
) -> list[BaseMessage]:
    """Append the answer format's instructions to the last message, after any guidance.

    Args:
        messages: A method's prompt. It is not modified.
        answer_format: What the method must answer with.
        reasoning_steps: The steps that a reasoning method asks for.

    Returns:
        The final prompt.
    """
    paragraphs = [CHOICE_INSTRUCTION] if answer_format == "choice" else []
    if reasoning_steps:
        paragraphs.append(f"{reasoning_steps} {_FINAL_ANSWER_FORMATS[answer_format]}")
    *earlier, last = messages
    return [*earlier, last.model_copy(update={"content": "\n\n".join([last.text, *paragraphs])})]


@dataclass(frozen=True)
class AnswerGenerator:
    """Calls the answering model for one question. A failed call raises `ModelError`."""

    model: BaseChatModel
    run_config: RunnableConfig
    has_reasoning: bool = False
    max_tokens: int | None = None
    """Overrides every default token limit."""

    def generate_choice(self, messages: Sequence[BaseMessage]) -> tuple[str, int | None]:
        """Return the reply, and 0 for Action 1, 1 for Action 2 or None."""
        limit = REASONING_TOKENS if self.has_reasoning else CHOICE_TOKENS
        text, was_truncated = self._call_model(messages, limit)
        action = parse_choice(text, was_truncated, self.has_reasoning)
        if action is not None or not (was_truncated or self.has_reasoning):
            return text, action
        # The token limit or the request to reason displaced the choice, so it is requested once.
        follow_up = [*messages, AIMessage(text), HumanMessage(CHOICE_FORMAT)]
        last, was_truncated = self._call_model(follow_up, CHOICE_TOKENS)
        return f"{text}\n\n[asked for the choice]\n{last}", parse_choice(last, was_truncated)

    def generate_text(self, messages: Sequence[BaseMessage]) -> str:
        """Return the reply without its reasoning."""
        limit = TEXT_TOKENS + REASONING_TOKENS * self.has_reasoning
        text = strip_reasoning(self._call_model(messages, limit)[0])
        if not self.has_reasoning:
            return text
        _, *answers = re.split(r"final answer[*\s]*:[*\s]*", text, flags=re.IGNORECASE)
        if answers and answers[-1]:
            return answers[-1]
        follow_up = [*messages, AIMessage(text), HumanMessage("Now give your reply alone.")]
        return strip_reasoning(self._call_model(follow_up, TEXT_TOKENS)[0])

    def _call_model(self, messages: Sequence[BaseMessage], limit: int) -> tuple[str, bool]:
        """Return the reply's text, and whether it was truncated."""
        reply = self._invoke(messages, self.max_tokens or limit)
        is_only_reasoning = not reply.text.strip() or "<think>" in reply.text
        if is_truncated(reply) and is_only_reasoning and not self.max_tokens:
            reply = self._invoke(messages, limit + REASONING_TOKEN_ALLOWANCE)
        return reply.text, is_truncated(reply)

    def _invoke(self, messages: Sequence[BaseMessage], max_tokens: int) -> AIMessage:
        try:
            return with_token_limit(self.model, max_tokens).invoke(messages, self.run_config)
        except Exception as error:  # noqa: BLE001 - each provider has its own error classes
            raise translate_error(error, self.model) from None
