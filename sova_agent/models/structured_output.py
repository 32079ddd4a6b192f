"""Requests structured replies and yes/no margins from any chat model."""

from collections.abc import Sequence

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from pydantic import BaseModel

from sova_agent.effects import Steps, run_steps
from sova_agent.errors import ReplyError
from sova_agent.models.adapters import create_adapter
from sova_agent.models.adapters.base import LOGPROB_OPTIONS, REASONING_TOKEN_ALLOWANCE, Option
from sova_agent.models.inspection import (
    WrappedModel,
    get_base_url,
    get_model_identity,
    unwrap_model,
)
from sova_agent.models.logprobs import (
    TokenLogprobs,
    compute_choice_logprobs,
    compute_margin,
    read_logprobs,
)
from sova_agent.models.negotiation import PROBE_MESSAGES, Capabilities, Negotiation
from sova_agent.models.parsing import has_reasoning, is_truncated, parse_reply, strip_reasoning
from sova_agent.models.schemas import AtMost, create_choice_schema
from sova_agent.models.usage import Usage, sum_usage

__all__ = [
    "REASONING_TOKEN_ALLOWANCE",
    "AtMost",
    "InvalidReplyError",
    "StructuredOutputClient",
    "Usage",
    "strip_reasoning",
    "sum_usage",
]

_JUDGE_TIMEOUT_FRACTION = 0.2
_CHOICE_TOKENS = 12
_TOKEN_LIMIT_MULTIPLIER = 8
_OBJECT_OPTIONS = frozenset(Option) - LOGPROB_OPTIONS
_MARGIN_OPTIONS = frozenset(Option) - {Option.SCHEMA}


class InvalidReplyError(ReplyError):
    """A reply does not answer the request.

    Args:
        problem: What is wrong with the reply.
        usage: The usage of the calls that were made.
    """

    def __init__(self, problem: str, usage: Usage) -> None:
        super().__init__(f"The model's reply is invalid: {problem}")
        self.usage = usage


class StructuredOutputClient:
    """Makes bounded, tool-free calls to a host's model, outside the host's streams.

    It is thread-safe, and learns which request options the model rejects.

    Args:
        model: A chat model, wrapped or not. Only the primary of `with_fallbacks` is called.
    """

    def __init__(self, model: WrappedModel) -> None:
        self._wrapped_model = model
        self._capabilities: dict[str, Capabilities] = {}

    @property
    def model(self) -> BaseChatModel:
        """The unwrapped model. For a configurable model, it depends on the current run."""
        return unwrap_model(self._wrapped_model)

    @property
    def supports_logprobs(self) -> bool:
        """False if the model's class, its profile or an earlier call rules out `request_margin`."""
        model = self.model
        is_rejected = self._get_capabilities(model).is_rejected(Option.LOGPROBS)
        return Option.LOGPROBS in create_adapter(model).get_options() and not is_rejected

    def request[T: BaseModel](
        self, messages: Sequence[BaseMessage], schema: type[T], max_tokens: int = 400
    ) -> tuple[T, Usage]:
        """Request an object, within `SOVA_TIMEOUT`.

        Args:
            messages: The prompt.
            schema: The type of the object.
            max_tokens: The output limit, excluding reasoning.

        Returns:
            The validated object and the usage.

        Raises:
            InvalidReplyError: The reply does not match `schema`.
            ModelError: The call failed.
        """
        negotiation = self._create_negotiation(timeout_fraction=1)
        steps = _request_object(negotiation, messages, schema, max_tokens, _OBJECT_OPTIONS)
        return run_steps(steps)[0], negotiation.usage

    def request_steps[T: BaseModel](
        self, messages: Sequence[BaseMessage], schema: type[T], max_tokens: int
    ) -> Steps[tuple[T, Usage]]:
        """The generator form of `request`, for the judge. It has a fifth of `SOVA_TIMEOUT`."""
        negotiation = self._create_negotiation()
        result, _ = yield from _request_object(
            negotiation, messages, schema, max_tokens, _OBJECT_OPTIONS
        )
        return result, negotiation.usage

    def classify_choice[Choice: (str, int)](
        self, messages: Sequence[BaseMessage], key: str, choices: Sequence[Choice]
    ) -> Steps[tuple[dict[Choice, float], Usage]]:
        """Ask a multiple-choice question, within a fifth of `SOVA_TIMEOUT`.

        Args:
            messages: The prompt, which starts with a system message.
            key: The JSON key of the answer.
            choices: The valid answers.

        Returns:
            The log probability of each choice relative to the most likely one, and the usage.

        Raises:
            InvalidReplyError: The reply names no valid choice.
            ModelError: The call failed.
        """
        negotiation = self._create_negotiation()
        if get_base_url(self.model):  # a server's grammar may allow both, which doubles the reply
            instructions = f"{messages[0].text} Use one line and no code fence."
            messages = [SystemMessage(instructions), *messages[1:]]
        schema = create_choice_schema(key, tuple(choices))
        result, reply = yield from _request_object(
            negotiation, messages, schema, _CHOICE_TOKENS, frozenset(Option)
        )
        return compute_choice_logprobs(reply, getattr(result, key), choices), negotiation.usage

    def request_margin(self, messages: Sequence[BaseMessage]) -> Steps[tuple[float | None, Usage]]:
        """Ask a yes/no question for one token, within a fifth of `SOVA_TIMEOUT`.

        Args:
            messages: The prompt.

        Returns:
            logprob(yes) - logprob(no), and the usage. The margin is None if the model rejects or
            omits log probabilities, or always starts by reasoning. `supports_logprobs` is then
            False.

        Raises:
            InvalidReplyError: Neither word is among the top tokens.
            ModelError: The call failed.
        """
        negotiation = self._create_negotiation()
        if not self.supports_logprobs:
            return None, negotiation.usage
        reply = yield from negotiation.send_request(messages, _MARGIN_OPTIONS, 1)
        token = _read_first_token(reply)
        if token and (margin := compute_margin(token)) is not None:
            negotiation.capabilities.has_returned_margin = True
            return margin, negotiation.usage
        if not token and self.supports_logprobs and (yield from _lacks_margins(negotiation, reply)):
            negotiation.capabilities.reject_option(Option.LOGPROBS)
        if not self.supports_logprobs:
            return None, negotiation.usage
        raise InvalidReplyError("neither 'yes' nor 'no' is among its top tokens", negotiation.usage)

    def _get_capabilities(self, model: BaseChatModel) -> Capabilities:
        return self._capabilities.setdefault(get_model_identity(model), Capabilities())

    def _create_negotiation(self, timeout_fraction: float = _JUDGE_TIMEOUT_FRACTION) -> Negotiation:
        model = self.model
        return Negotiation(create_adapter(model), self._get_capabilities(model), timeout_fraction)


def _request_object[T: BaseModel](
    negotiation: Negotiation,
    messages: Sequence[BaseMessage],
    schema: type[T],
    max_tokens: int,
    options: frozenset[Option],
) -> Steps[tuple[T, AIMessage]]:
    allowance = negotiation.adapter.reasoning_allowance
    initial_limit = max_tokens + allowance
    for token_limit in (initial_limit, initial_limit * _TOKEN_LIMIT_MULTIPLIER):
        reply = yield from negotiation.send_request(messages, options, token_limit, schema)
        try:
            return parse_reply(reply, schema), reply
        except ValueError as error:
            problem = str(error)
        if not is_truncated(reply):
            break
        problem = f"it reached the limit of {token_limit} output tokens"
        if not (allowance and has_reasoning(reply)):
            break
    raise InvalidReplyError(problem, negotiation.usage)


def _lacks_margins(negotiation: Negotiation, reply: AIMessage) -> Steps[bool]:
    """Check whether the model is why `reply` has no margin. A content filter can also be."""
    is_answer = reply.text.strip(" \n.").casefold() in ("yes", "no")
    if is_answer and not negotiation.capabilities.has_returned_margin:
        return True
    probe = yield from negotiation.send_request(PROBE_MESSAGES, _MARGIN_OPTIONS, 1)
    return not _read_first_token(probe)


def _read_first_token(reply: AIMessage) -> TokenLogprobs | None:
    """Return None if the reply has no log probabilities, or starts with reasoning."""
    tokens = read_logprobs(reply)
    if not tokens or tokens[0].token.startswith(("<", "[")):
        return None
    is_hidden_reasoning = tokens[0].token and not reply.text  # the server separated it
    return None if is_hidden_reasoning else tokens[0]
