"""The adapter interface, and the adapter for providers that have no other."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from langchain_core.language_models import BaseChatModel, ModelProfile
from langchain_core.runnables import Runnable
from pydantic import BaseModel

from sova_agent.models.overrides import (
    copy_model,
    create_neutral_settings,
    create_token_limit_settings,
)
from sova_agent.models.schemas import create_json_schema
from sova_agent.settings import Settings

REASONING_TOKEN_ALLOWANCE = 1024
"""Output tokens added to a structured call's limit, for a model that reasons before it replies."""


class Option(StrEnum):
    """A part of a request that is omitted for a model that rejects it."""

    TEMPERATURE = "temperature"
    """Temperature 0."""
    REASONING = "reasoning"
    """Reasoning disabled, or at its lowest effort."""
    SCHEMA = "schema"
    """Output constrained to the JSON schema."""
    LOGPROBS = "logprobs"
    """Log probabilities of the top 5 tokens."""
    TOP_LOGPROBS = "top_logprobs"
    """The top 20 tokens instead of 5."""


LOGPROB_OPTIONS = frozenset({Option.LOGPROBS, Option.TOP_LOGPROBS})


@dataclass(frozen=True)
class CallSpec:
    """The provider-independent parameters of one call."""

    max_tokens: int
    options: frozenset[Option]
    schema: type[BaseModel] | None
    timeout: float | None

    @property
    def native_schema(self) -> type[BaseModel] | None:
        """The schema, if the provider is to enforce it."""
        return self.schema if Option.SCHEMA in self.options else None

    @property
    def logprob_arguments(self) -> dict[str, Any]:
        """The request fields for log probabilities, under OpenAI's names."""
        if Option.LOGPROBS not in self.options:
            return {}
        return {"logprobs": True, "top_logprobs": 20 if Option.TOP_LOGPROBS in self.options else 5}


class ModelAdapter:
    """Configures a chat model for SoVA's own calls, through LangChain's standard interface.

    Args:
        model: An unwrapped chat model.
    """

    reasoning_allowance = REASONING_TOKEN_ALLOWANCE
    enforces_timeout = False
    """Whether the model itself ends a call, including its retries, at `CallSpec.timeout`."""

    def __init__(self, model: BaseChatModel) -> None:
        self.model = model
        self.profile: ModelProfile = model.profile or {}
        self.effort_levels = self.profile.get("reasoning_effort_levels") or []

    def get_timeout(self) -> float | None:
        """Return the time limit of a whole request in seconds, or None for no limit."""
        return Settings().timeout

    def get_options(self) -> set[Option]:
        """Return the options that the model's class and profile indicate that it accepts."""
        options, fields = {Option.SCHEMA}, type(self.model).model_fields
        if "temperature" in fields and self.profile.get("temperature") is not False:
            options.add(Option.TEMPERATURE)
        if {"logprobs", "top_logprobs"} <= fields.keys():
            options |= LOGPROB_OPTIONS
        return options

    def find_rejected_option(self, error: Exception, spec: CallSpec) -> Option | None:
        """Return the option that caused `error`, if a provider-specific rule identifies it."""
        return None

    def create_runnable(self, spec: CallSpec) -> Runnable[Any, Any]:
        """Return a runnable that makes the call. It returns a message, or a dict with `raw`."""
        model = self.create_model(spec, **spec.logprob_arguments)
        if schema := spec.native_schema:
            return model.with_structured_output(create_json_schema(schema), include_raw=True)
        return model

    def create_model(self, spec: CallSpec, **overrides: Any) -> BaseChatModel:
        """Copy the model without the host's answer settings, and apply `spec` and `overrides`."""
        settings = create_neutral_settings(self.model)
        max_tokens = min(spec.max_tokens, self.profile.get("max_output_tokens") or spec.max_tokens)
        settings |= create_token_limit_settings(max_tokens)
        settings |= {"disable_streaming": True, "streaming": False}
        if Option.TEMPERATURE in spec.options:
            settings["temperature"] = 0
        return copy_model(self.model, settings | overrides)
