"""Embedding models."""

from collections.abc import Sequence
from functools import cache

from langchain_core.embeddings import Embeddings

from sova_agent.embeddings.base import Embedder
from sova_agent.embeddings.fastembed import (
    DEFAULT_EMBEDDER,
    MULTILINGUAL_EMBEDDER,
    FastEmbedEmbedder,
)
from sova_agent.embeddings.langchain import LangChainEmbedder
from sova_agent.pack import Vectors

__all__ = [
    "DEFAULT_EMBEDDER",
    "MULTILINGUAL_EMBEDDER",
    "Embedder",
    "EmbedderLike",
    "embed",
    "is_english_only",
    "resolve_embedder",
]

type EmbedderLike = str | Embedder | Embeddings


def resolve_embedder(embedder: EmbedderLike = DEFAULT_EMBEDDER) -> Embedder:
    """Return an `Embedder` for a fastembed model name, a LangChain `Embeddings` or itself."""
    if isinstance(embedder, str):
        return _get_fastembed(embedder)
    return embedder if isinstance(embedder, Embedder) else LangChainEmbedder(embedder)


def embed(texts: Sequence[str], embedder: EmbedderLike = DEFAULT_EMBEDDER) -> Vectors:
    """Embed `texts` as documents."""
    return resolve_embedder(embedder).encode_documents(texts)


def is_english_only(embedder: EmbedderLike) -> bool:
    """Whether `embedder` is known to support English alone."""
    resolved = resolve_embedder(embedder)
    return isinstance(resolved, FastEmbedEmbedder) and resolved.is_english_only


_get_fastembed = cache(FastEmbedEmbedder)
