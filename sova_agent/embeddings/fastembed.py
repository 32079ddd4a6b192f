"""ONNX embedding models that run in this process."""

import os
import threading
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from sova_agent.embeddings.base import normalize_rows
from sova_agent.errors import ModelError
from sova_agent.hub import download_repository
from sova_agent.pack import Vectors

if TYPE_CHECKING:
    from fastembed import TextEmbedding

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_BATCH_SIZE = 32
_PREFIXES = {
    "e5-": ("query: ", "passage: "),
    "nomic-embed-text": ("search_query: ", "search_document: "),
}
"""Query and document prefixes that a model family requires and fastembed does not add."""
_load_lock = threading.Lock()

# ONNX Runtime starts its telemetry on import, before any call could disable it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


class FastEmbedEmbedder:
    """A fastembed model, downloaded and loaded on first use."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._query_prefix, self._document_prefix = next(
            (pair for family, pair in _PREFIXES.items() if family in name.casefold()), ("", "")
        )

    @property
    def is_english_only(self) -> bool:
        return _is_english_only(self.name)

    def load(self) -> TextEmbedding:
        """Return the loaded model.

        Raises:
            ModelError: If fastembed has no model of this name, or the download fails.
        """
        with _load_lock:
            return _load_model(self.name)

    def encode_queries(self, texts: Sequence[str]) -> Vectors:
        return self._encode([self._query_prefix + text for text in texts])

    def encode_documents(self, texts: Sequence[str]) -> Vectors:
        return self._encode([self._document_prefix + text for text in texts])

    def _encode(self, texts: Sequence[str]) -> Vectors:
        model = self.load()
        vectors = np.empty((len(texts), model.embedding_size), dtype=np.float32)
        # A batch is padded to its longest text, so texts are batched in order of length.
        order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
        for start in range(0, len(order), _BATCH_SIZE):
            rows = order[start : start + _BATCH_SIZE]
            vectors[rows] = list(model.embed([texts[row] for row in rows]))
        return normalize_rows(vectors)


@cache
def _is_english_only(name: str) -> bool:
    return name == DEFAULT_EMBEDDER or "English" in _get_description(name)["description"]


def _get_description(name: str) -> dict[str, Any]:
    from fastembed import TextEmbedding

    for description in TextEmbedding.list_supported_models():
        if description["model"].casefold() == name.casefold():
            return description
    raise ModelError(
        f"fastembed has no model '{name}'. Use one that it supports, such as "
        f"{MULTILINGUAL_EMBEDDER}. For a pack built with LangChain `Embeddings`, pass the same "
        "object as `embedder=`."
    )


@cache
def _load_model(name: str) -> TextEmbedding:
    import onnxruntime
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    onnxruntime.disable_telemetry_events()  # in case the host imported onnxruntime first
    if name == DEFAULT_EMBEDDER:
        patterns = ["*.json", "onnx/model.onnx"]
        directory = download_repository(name, patterns, _DEFAULT_REVISION, size="90 MB")
        TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), 384)
    else:
        description = _get_description(name)
        patterns = ["*.json", description["model_file"], *description["additional_files"]]
        size = f"{description['size_in_GB']} GB"
        directory = download_repository(description["sources"]["hf"], patterns, size=size)
    return TextEmbedding(name, specific_model_path=str(directory))
