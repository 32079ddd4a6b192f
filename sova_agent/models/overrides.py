"""Copies a chat model with different generation settings."""

from collections.abc import Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel

from sova_agent.models.inspection import WrappedModel, unwrap_model

_TOKEN_LIMIT_FIELDS = ("max_tokens", "max_output_tokens", "max_new_tokens", "num_predict")
# Settings for the host's answers. Credentials, endpoints, routing and safety settings are kept.
_ANSWER_SETTINGS = frozenset(
    """
    temperature top_p top_k n presence_penalty frequency_penalty logit_bias logprobs top_logprobs
    max_tokens max_completion_tokens max_output_tokens stop stop_sequences stream_options
    thinking thinking_budget thinking_config include_thoughts reasoning reasoning_effort
    reasoningConfig reasoning_config output_config verbosity
    format response_format response_schema response_mime_type response_modalities modalities audio
    text prediction output_format
    tools tool_choice parallel_tool_calls functions function_call web_search_options mcp_servers
    container reuse_last_container context_management include truncation
    system instructions raw_blocks cached_content conversation previous_response_id
    use_previous_response_id use_previous_interaction_id
    """.split()  # noqa: SIM905
)
_PASSTHROUGH_FIELDS = ("model_kwargs", "extra_body", "additional_model_request_fields")


def with_token_limit(model: WrappedModel, max_tokens: int) -> BaseChatModel:
    """Return a copy of a model with an output limit, at temperature 0 where that is allowed.

    Args:
        model: A chat model, wrapped or not.
        max_tokens: The maximum number of output tokens. Claude's thinking budget is added,
            because its limit must exceed that budget.

    Returns:
        The unwrapped copy. Its reasoning settings are unchanged.

    Raises:
        ModelError: `model` wraps no chat model.
    """
    model = unwrap_model(model)
    bedrock_fields = getattr(model, "additional_model_request_fields", None) or {}
    thinking = getattr(model, "thinking", None) or bedrock_fields.get("thinking") or {}
    settings = create_token_limit_settings(max_tokens + thinking.get("budget_tokens", 0))
    if thinking.get("type") not in ("enabled", "adaptive") and _accepts_temperature(model):
        settings["temperature"] = 0
    return copy_model(model, settings)


def create_token_limit_settings(max_tokens: int) -> dict[str, Any]:
    """Return the output limit under each field name that a provider uses for it."""
    return dict.fromkeys(_TOKEN_LIMIT_FIELDS, max_tokens)


def create_neutral_settings(model: BaseChatModel) -> dict[str, Any]:
    """Return the settings that undo the host's sampling, reasoning, tools and output format."""
    settings = {
        name: field.get_default(call_default_factory=True)
        for name, field in type(model).model_fields.items()
        if name in _ANSWER_SETTINGS and not field.is_required()
    }
    for name in _PASSTHROUGH_FIELDS:
        if isinstance(arguments := getattr(model, name, None), Mapping):
            settings[name] = _remove_answer_settings(arguments)
    return settings


def copy_model(model: BaseChatModel, settings: Mapping[str, Any]) -> BaseChatModel:
    """Return a shallow copy of `model` with those of `settings` that its class declares."""
    fields = type(model).model_fields
    copy = model.model_copy(update={name: settings[name] for name in settings.keys() & fields})
    vars(copy).pop("_serialized", None)  # LangChain's cached serialization of the original
    return copy


def _remove_answer_settings(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: _remove_answer_settings(value) if name in _PASSTHROUGH_FIELDS and value else value
        for name, value in arguments.items()
        if name not in _ANSWER_SETTINGS
    }


def _accepts_temperature(model: BaseChatModel) -> bool:
    profile = model.profile or {}
    if hasattr(model, "thinking_budget"):  # current Gemini models have fixed sampling
        return False
    if hasattr(model, "azure_endpoint") and not profile:  # a deployment can be a reasoning model
        return False
    if profile.get("reasoning_effort_levels") and getattr(model, "reasoning_effort", "") != "none":
        return False
    return profile.get("temperature") is not False
