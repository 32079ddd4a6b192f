"""Reads the name, endpoint and limits of a chat model, through any LangChain wrappers."""

import json
import threading
from collections.abc import Hashable
from typing import Any
from urllib.parse import urlsplit

from cachetools import LRUCache, cached
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable, RunnableConfig, RunnableWithFallbacks, ensure_config
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import merge_configs
from langchain_core.runnables.configurable import DynamicRunnable

from sova_agent.errors import ModelError

type WrappedModel = Runnable[Any, Any]

_NAME_FIELDS = ("model_name", "model", "model_id", "deployment_name")
_ENDPOINT_FIELDS = (
    "openai_api_base",
    "azure_endpoint",
    "anthropic_api_url",
    "endpoint_url",
    "base_url",
)
_DEFAULT_HOSTS = (None, "api.openai.com", "api.anthropic.com")


def unwrap_model(model: WrappedModel) -> BaseChatModel:
    """Return the chat model inside `bind`, `with_retry`, `with_fallbacks` and configurable models.

    Args:
        model: A chat model, wrapped or not.

    Returns:
        The primary model, without bound tools or arguments. A configurable model is resolved
        from the current run's config.

    Raises:
        ModelError: `model` wraps no chat model, or the config does not name a valid one.
    """
    config: RunnableConfig = {}
    while not isinstance(model, BaseChatModel):
        if isinstance(model, RunnableBindingBase):
            config = merge_configs(model.config, config)
            model = model.bound
        elif isinstance(model, RunnableWithFallbacks):
            model = model.runnable
        elif isinstance(model, DynamicRunnable):
            model, _ = model.prepare(ensure_config(config or None))
        elif hasattr(type(model), "_model_params"):  # the private class of `init_chat_model`
            model = _resolve_configurable_model(model, ensure_config(config or None))
        else:
            raise ModelError(f"Expected a LangChain chat model, but got {type(model).__name__}.")
    return model


def get_model_name(model: WrappedModel) -> str:
    """Return the name of a model.

    Args:
        model: A chat model, wrapped or not.

    Returns:
        The provider's name for the model, or its class name if it has none.
    """
    return _find_field(model, _NAME_FIELDS) or type(_try_unwrap_model(model) or model).__name__


def get_base_url(model: WrappedModel) -> str | None:
    """Return the URL of a model's OpenAI-compatible server.

    Args:
        model: A chat model, wrapped or not.

    Returns:
        The URL without credentials or query. None for OpenAI itself and for other protocols.
    """
    return _sanitize_url(_find_field(model, ("openai_api_base",)))


def get_endpoint(model: WrappedModel) -> str | None:
    """Return the endpoint that is configured for a model of any provider.

    Args:
        model: A chat model, wrapped or not.

    Returns:
        The URL without credentials or query, including an Azure deployment. None for a
        provider's default endpoint.
    """
    endpoint = _sanitize_url(_find_field(model, _ENDPOINT_FIELDS))
    if endpoint and (deployment := _find_field(model, ("deployment_name",))):
        return f"{endpoint.rstrip('/')}/deployments/{deployment}"
    return endpoint


def get_model_identity(model: WrappedModel) -> str:
    """Return a string that identifies a model in cache keys, and contains no credentials.

    Args:
        model: A chat model, wrapped or not.

    Returns:
        The JSON array `[name, endpoint]`.
    """
    return json.dumps([get_model_name(model), get_endpoint(model)])


def get_context_window(model: WrappedModel) -> int | None:
    """Return the maximum number of input tokens of a model.

    Args:
        model: A chat model, wrapped or not.

    Returns:
        Ollama's `num_ctx` or the profile's `max_input_tokens`. None if neither is known.
    """
    if (chat_model := _try_unwrap_model(model)) is None:
        return None
    profile = chat_model.profile or {}
    return getattr(chat_model, "num_ctx", None) or profile.get("max_input_tokens") or None


def _get_configuration_key(model: Any, config: RunnableConfig) -> Hashable:
    parameters = tuple(sorted(model._model_params(config).items()))
    try:
        hash(parameters)
    except TypeError:
        return object()
    return model, parameters


# Cached so that a configuration keeps its connection pool and its learned capabilities.
@cached(LRUCache(32), key=_get_configuration_key, lock=threading.Lock())
def _resolve_configurable_model(model: Any, config: RunnableConfig) -> WrappedModel:
    try:
        resolved: WrappedModel = model._model(config)
    except Exception as error:  # noqa: BLE001 - its message can quote a key from the config
        raise ModelError(
            f"Cannot create the configurable model ({type(error).__name__}). Set `model` in "
            "config['configurable'], and check that provider's package and API key."
        ) from None
    return resolved


def _try_unwrap_model(model: WrappedModel) -> BaseChatModel | None:
    """A configurable model without a default cannot be resolved outside a run."""
    try:
        return unwrap_model(model)
    except ModelError:
        return None


def _find_field(model: WrappedModel, names: tuple[str, ...]) -> str | None:
    chat_model = _try_unwrap_model(model)
    values = (getattr(chat_model, name, None) for name in names)
    return next((value for value in values if isinstance(value, str) and value), None)


def _sanitize_url(url: str | None) -> str | None:
    if url is None:
        return None
    parts = urlsplit(url if "//" in url else f"http://{url}")  # Ollama takes host:port
    if parts.hostname in _DEFAULT_HOSTS:
        return None
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
