"""OpenAI, Azure OpenAI and OpenAI-compatible servers."""

from dataclasses import replace
from typing import Any

from langchain_core.exceptions import ModelAuthenticationError, ModelNotFoundError
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable

from sova_agent.models.adapters.base import LOGPROB_OPTIONS, CallSpec, ModelAdapter, Option
from sova_agent.models.errors import classify_error
from sova_agent.models.inspection import get_base_url
from sova_agent.models.overrides import create_neutral_settings
from sova_agent.models.schemas import create_response_format

_MIN_OUTPUT_TOKENS = 16  # required by the Responses API, and by reasoning models


class OpenAIAdapter(ModelAdapter):
    """Requests log probabilities through Chat Completions, even for a Responses API model.

    LangChain's client discards the log probabilities in a reply from the Responses API.
    """

    def __init__(self, model: BaseChatModel) -> None:
        super().__init__(model)
        self.enforces_timeout = hasattr(model, "total_timeout")
        self._uses_responses_api = bool(getattr(model, "use_responses_api", False))
        # A gateway that serves one of OpenAI's own models applies OpenAI's rules.
        is_azure = hasattr(model, "azure_endpoint")
        self._is_compatible_server = bool(get_base_url(model)) and not (
            is_azure or "temperature" in self.profile
        )

    def get_timeout(self) -> float | None:
        return getattr(self.model, "total_timeout", None) or super().get_timeout()

    def get_options(self) -> set[Option]:
        options = super().get_options()
        if self._is_compatible_server or self.effort_levels:
            options.add(Option.REASONING)
        can_disable_reasoning = "none" in self.effort_levels and Option.TEMPERATURE in options
        if self.profile.get("reasoning_output") and not can_disable_reasoning:
            options -= LOGPROB_OPTIONS
        return options

    def find_rejected_option(self, error: Exception, spec: CallSpec) -> Option | None:
        """The server or the key may not allow Chat Completions."""
        is_denied = classify_error(error) in (ModelNotFoundError, ModelAuthenticationError)
        is_rerouted = self._uses_responses_api and Option.LOGPROBS in spec.options
        return Option.LOGPROBS if is_rerouted and is_denied else None

    def create_runnable(self, spec: CallSpec) -> Runnable[Any, Any]:
        use_responses_api = self._uses_responses_api and Option.LOGPROBS not in spec.options
        if use_responses_api or not self._is_compatible_server:
            spec = replace(spec, max_tokens=max(spec.max_tokens, _MIN_OUTPUT_TOKENS))
        settings = {**spec.logprob_arguments, "use_responses_api": use_responses_api}
        arguments: dict[str, Any] = {}
        extra_body = create_neutral_settings(self.model).get("extra_body") or {}
        if Option.REASONING in spec.options and self.effort_levels:
            settings["reasoning_effort"] = self.effort_levels[0]
        elif Option.REASONING in spec.options:
            template_arguments = extra_body.get("chat_template_kwargs", {})
            extra_body["chat_template_kwargs"] = {**template_arguments, "enable_thinking": False}
        if schema := spec.native_schema:
            response_format = create_response_format(schema, strict=not self._is_compatible_server)
            # As an argument of Chat Completions, it makes the SDK raise on a truncated reply.
            (arguments if use_responses_api else extra_body)["response_format"] = response_format
        if self.enforces_timeout:
            settings["total_timeout"] = spec.timeout
        elif getattr(self.model, "request_timeout", None) is None:
            arguments["timeout"] = spec.timeout
        return self.create_model(spec, **settings, extra_body=extra_body or None).bind(**arguments)
