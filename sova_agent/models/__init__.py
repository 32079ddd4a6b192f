"""Resolves, inspects and calls LangChain chat models."""

from sova_agent.models.inspection import (
    get_base_url,
    get_context_window,
    get_model_identity,
    get_model_name,
    unwrap_model,
)
from sova_agent.models.local.chat import EmbeddedChat
from sova_agent.models.overrides import with_token_limit
from sova_agent.models.resolution import ModelLike, resolve_model

__all__ = [
    "EmbeddedChat",
    "ModelLike",
    "get_base_url",
    "get_context_window",
    "get_model_identity",
    "get_model_name",
    "resolve_model",
    "unwrap_model",
    "with_token_limit",
]
