"""The two ways of asking the judge about several rules, shared by scoring and verification."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from pydantic import BaseModel

from sova_agent.effects import Steps, run_concurrently
from sova_agent.errors import ModelError
from sova_agent.models.structured_output import StructuredOutputClient, Usage, sum_usage


@dataclass
class JudgeCalls:
    """One round of calls. It accumulates their usage, and records failures instead of raising."""

    client: StructuredOutputClient
    usage: Usage = field(default_factory=lambda: sum_usage([]))
    error: str = ""

    def request_margins(
        self, system: str, questions: Sequence[str]
    ) -> Steps[list[float | None] | None]:
        """Ask yes/no questions concurrently.

        Returns:
            logprob(yes) - logprob(no) for each question, with None for a failed one. None in
            place of the list means that the model gives no log probabilities.
        """
        if not self.client.supports_logprobs:
            return None
        requests = [self.client.request_margin(_create_prompt(system, q)) for q in questions]
        results = yield from run_concurrently([_capture_error(request) for request in requests])
        margins = [self._record(result) for result in results]
        if self.client.supports_logprobs or None not in margins:
            return margins
        self.error = ""
        return None

    def request_object[T: BaseModel](
        self, system: str, question: str, schema: type[T], max_tokens: int
    ) -> Steps[T | None]:
        """Make one structured call, and return None if it fails."""
        request = self.client.request_steps(_create_prompt(system, question), schema, max_tokens)
        return self._record((yield from _capture_error(request)))

    def _record[T](self, result: tuple[T, Usage] | ModelError) -> T | None:
        if isinstance(result, ModelError):
            self.error = str(result)
            usage = getattr(result, "usage", Usage(calls=1, input_tokens=0, output_tokens=0))
            self.usage = sum_usage([self.usage, usage])
            return None
        self.usage = sum_usage([self.usage, result[1]])
        return result[0]


def format_rules(texts: Sequence[str]) -> str:
    return "\n".join(f"{number}. {' '.join(text.split())}" for number, text in enumerate(texts, 1))


def _create_prompt(system: str, question: str) -> list[BaseMessage]:
    return [SystemMessage(system), HumanMessage(question)]


def _capture_error[T](request: Steps[T]) -> Steps[T | ModelError]:
    try:
        return (yield from request)
    except ModelError as error:
        return error
