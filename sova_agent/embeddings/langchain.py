"""Adapts any LangChain `Embeddings` to the `Embedder` protocol."""

from collections.abc import Sequence
from functools import cached_property

from langchain_core.embeddings import Embeddings
from langchain_core.runnables.config import ContextThreadPoolExecutor

from sova_agent.effects import MAX_CONCURRENCY
from sova_agent.embeddings.base import normalize_rows
from sova_agent.pack import Vectors

_NAME_FIELDS = ("model", "model_name", "model_id", "deployment", "dimensions", "size")
_PROBE = "When does the shop open?"
_MIN_SYMMETRIC_COSINE = 0.999


class LangChainEmbedder:
    """Its name is the class of `embeddings`, followed by its model and dimension settings."""

    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        values = (getattr(embeddings, field, None) for field in _NAME_FIELDS)
        settings = dict.fromkeys(str(value) for value in values if isinstance(value, str | int))
        self.name = ":".join([type(embeddings).__name__, *settings])

    @cached_property
    def _is_symmetric(self) -> bool:
        """Whether a query embeds like a document, so that one request can serve a batch."""
        query = normalize_rows(self._embeddings.embed_query(_PROBE))
        return float(query @ self.encode_documents([_PROBE])[0]) > _MIN_SYMMETRIC_COSINE

    def encode_queries(self, texts: Sequence[str]) -> Vectors:
        if self._is_symmetric:
            return self.encode_documents(texts)
        # `Embeddings` has no batch method for queries.
        with ContextThreadPoolExecutor(MAX_CONCURRENCY) as pool:
            return normalize_rows(list(pool.map(self._embeddings.embed_query, texts)))

    def encode_documents(self, texts: Sequence[str]) -> Vectors:
        return normalize_rows(self._embeddings.embed_documents(list(texts)))
