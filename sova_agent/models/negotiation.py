"""Sends a request with the options that the model accepts, and learns which it rejects.

An option is recorded as rejected only on evidence that no prompt can produce: the error names it
and the call succeeds without it, or calls with a constant prompt isolate it.
"""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from langchain_core.exceptions import ModelInvalidRequestError
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from pydantic import BaseModel

from sova_agent.effects import Steps
from sova_agent.errors import ModelError
from sova_agent.models.adapters.base import CallSpec, ModelAdapter, Option
from sova_agent.models.errors import classify_error, translate_error
from sova_agent.models.schemas import create_json_schema
from sova_agent.models.timeouts import invoke_privately
from sova_agent.models.usage import Usage, measure_usage, sum_usage

PROBE_MESSAGES = (HumanMessage("Is two more than one? Answer yes or no."),)
_PROBE_TOKENS = 16
_OPTION_PATTERNS = {
    Option.TEMPERATURE: r"temperature",
    Option.REASONING: r"chat_template_kwargs|effort|thinking|\bthink\b",
    Option.SCHEMA: r"response_?format|schema|(output_config|text)\.?format|outputConfig|structured",
    Option.LOGPROBS: r"logprobs|log probabilities",
    Option.TOP_LOGPROBS: r"top_logprobs",
}

type _OptionKey = tuple[Option, type[BaseModel] | None]


@dataclass
class Capabilities:
    """What has been learned about one model. Nothing is unlearned, so threads need no lock."""

    accepted: set[_OptionKey] = field(default_factory=set)
    rejected: set[_OptionKey] = field(default_factory=set)
    has_returned_margin: bool = False

    def is_rejected(self, option: Option, schema: type[BaseModel] | None = None) -> bool:
        """Check whether the model is known to reject `option`."""
        return _create_key(option, schema) in self.rejected

    def reject_option(self, option: Option, schema: type[BaseModel] | None = None) -> None:
        """Record that the model rejects `option`."""
        self.rejected.add(_create_key(option, schema))


class _RejectedCallError(Exception):
    """A call failed in a way that one of its options could have caused."""

    def __init__(self, error: ModelError, option: Option | None) -> None:
        self.error, self.option = error, option


class Negotiation:
    """The calls of one request, which share a deadline.

    Args:
        adapter: The model's adapter.
        capabilities: What is known about the model. It is updated in place.
        timeout_fraction: The fraction of the adapter's timeout that the calls may take in total.
    """

    def __init__(
        self, adapter: ModelAdapter, capabilities: Capabilities, timeout_fraction: float
    ) -> None:
        self.adapter, self.capabilities = adapter, capabilities
        self.usage: Usage = sum_usage([])
        timeout = adapter.get_timeout()
        self._timeout = timeout and timeout * timeout_fraction
        self._start_time = time.monotonic()

    def send_request(
        self,
        messages: Sequence[BaseMessage],
        options: frozenset[Option],
        max_tokens: int,
        schema: type[BaseModel] | None = None,
    ) -> Steps[AIMessage]:
        """Call the model with those of `options` that it accepts.

        Args:
            messages: The prompt.
            options: The options to use where possible.
            max_tokens: The output limit.
            schema: The reply's type. It is stated in the prompt if the model cannot enforce it.

        Returns:
            The reply.

        Raises:
            ModelError: The call failed, and no option is the cause.
        """
        supported = options & self.adapter.get_options()
        initial = frozenset(o for o in supported if not self.capabilities.is_rejected(o, schema))
        spec = CallSpec(max_tokens, initial, schema, self._timeout)
        while True:
            try:
                reply = yield from self._call_model(messages, spec)
            except _RejectedCallError as rejection:
                option = rejection.option or (yield from self._isolate_option(spec))
                if option is None:
                    raise rejection.error from None
                spec = replace(spec, options=spec.options - {option})
                continue
            for option in initial - spec.options:
                self.capabilities.reject_option(option, schema)
            return reply

    def _isolate_option(self, spec: CallSpec) -> Steps[Option | None]:
        """Find the option behind an error that names none, by calls with a constant prompt."""
        if {_create_key(o, spec.schema) for o in spec.options} <= self.capabilities.accepted:
            return None
        if (yield from self._probe_options(spec, spec.options)):
            return None  # the prompt was the cause, or the error was transient
        options: frozenset[Option] = frozenset()
        if not (yield from self._probe_options(spec, options)):
            return None  # every call fails, as when an account has no credit
        for option in (option for option in Option if option in spec.options):
            options |= {option}
            if not (yield from self._probe_options(spec, options)):
                return option
        return None

    def _probe_options(self, spec: CallSpec, options: frozenset[Option]) -> Steps[bool]:
        max_tokens = min(spec.max_tokens, _PROBE_TOKENS + self.adapter.reasoning_allowance)
        probe = replace(spec, options=options, max_tokens=max_tokens)
        try:
            yield from self._call_model(PROBE_MESSAGES, probe)
        except _RejectedCallError:
            return False
        return True

    def _call_model(self, messages: Sequence[BaseMessage], spec: CallSpec) -> Steps[AIMessage]:
        prompt = list(messages)
        if spec.schema and not spec.native_schema:
            prompt = _add_schema_instruction(prompt, spec.schema)
        remaining_time = self._timeout and self._timeout - (time.monotonic() - self._start_time)
        try:
            if remaining_time is not None and remaining_time <= 0:
                raise TimeoutError
            if self.adapter.enforces_timeout:
                spec, remaining_time = replace(spec, timeout=remaining_time), None
            runnable = self.adapter.create_runnable(spec)
            output = yield from invoke_privately(runnable, prompt, remaining_time)
            reply: AIMessage = output["raw"] if isinstance(output, dict) else output
            self.usage = sum_usage([self.usage, measure_usage(prompt, reply)])
        except Exception as error:  # noqa: BLE001 - any provider's, raised as a ModelError
            raise self._convert_error(error, messages, spec) from None
        self.capabilities.accepted |= {_create_key(option, spec.schema) for option in spec.options}
        return reply

    def _convert_error(
        self, error: Exception, messages: Sequence[BaseMessage], spec: CallSpec
    ) -> Exception:
        translated = translate_error(error, self.adapter.model)
        model_error = translated if isinstance(translated, ModelError) else ModelError(translated)
        if spec.native_schema and isinstance(error, NotImplementedError):
            return _RejectedCallError(model_error, Option.SCHEMA)
        if option := self.adapter.find_rejected_option(error, spec):
            return _RejectedCallError(model_error, option)
        category = classify_error(error)
        option = _find_named_option(str(error), messages, spec.options)
        # Clients also validate options themselves, and raise ValueError without a request.
        is_client_rejection = category is None and option and isinstance(error, ValueError)
        if category is ModelInvalidRequestError or is_client_rejection:
            return _RejectedCallError(model_error, option)
        return model_error


def _create_key(option: Option, schema: type[BaseModel] | None) -> _OptionKey:
    """A provider can reject one schema and accept another."""
    return option, schema if option is Option.SCHEMA else None


def _find_named_option(
    error_text: str, messages: Sequence[BaseMessage], options: frozenset[Option]
) -> Option | None:
    """Return the first option that the error names, unless it may be quoting the prompt."""
    prompt = " ".join(message.text for message in messages).casefold()
    matches = [
        (match.start(), option, match[0].casefold())
        for option in options
        if (match := re.search(_OPTION_PATTERNS[option], error_text, re.IGNORECASE))
    ]
    if not matches:
        return None
    _, option, keyword = min(matches)
    return None if keyword in prompt else option


def _add_schema_instruction(
    messages: list[BaseMessage], schema: type[BaseModel]
) -> list[BaseMessage]:
    instruction = (
        f"Reply with a JSON object of this schema: {json.dumps(create_json_schema(schema))}"
    )
    if messages and messages[0].type == "system":
        return [SystemMessage(f"{messages[0].text}\n\n{instruction}"), *messages[1:]]
    return [SystemMessage(instruction), *messages]
