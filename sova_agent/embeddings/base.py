"""The interface of an embedding model."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from sova_agent.pack import Vectors


@runtime_checkable
class Embedder(Protocol):
    """Converts text to L2-normalized vectors, one row for each text. It must be hashable."""

    name: str
    """Recorded in a pack's manifest. Queries must come from an embedder with the same name."""

    def __hash__(self) -> int: ...

    def encode_queries(self, texts: Sequence[str]) -> Vectors:
        """Embed text from a conversation."""
        ...

    def encode_documents(self, texts: Sequence[str]) -> Vectors:
        """Embed text from a pack."""
        ...


def normalize_rows(rows: ArrayLike) -> Vectors:
    """Return `rows` as float32, L2-normalized along the last axis. A zero row stays zero."""
    vectors = np.asarray(rows, dtype=np.float32)
    norms = np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return np.asarray(vectors / norms, dtype=np.float32)
