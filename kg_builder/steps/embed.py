"""Embeds a build's texts, and finds nearest neighbours among them."""

from collections.abc import Callable, Iterator, Sequence
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from sova_agent.embeddings import Embedder
from sova_agent.pack import Pack, Vectors, iter_embedded_texts

_BATCH_SIZE = 256
_MAX_PARTITION_SIZE = 2000


class EmbeddingCache:
    """Embeds each distinct text once.

    Args:
        embedder: The embedding model.
        previous: The pack being replaced. Its vectors are reused if it has the same embedder.
    """

    def __init__(self, embedder: Embedder, previous: Pack | None = None) -> None:
        self.embedder = embedder
        # A pack stores float16, so caching float16 makes a rebuild compute with the same numbers.
        self._vectors: dict[str, NDArray[np.float16]] = {}
        if previous and previous.manifest.embedder == embedder.name:
            texts = iter_embedded_texts(previous.principles, previous.entities)
            self._vectors = dict(zip(texts, previous.vectors.astype(np.float16), strict=True))

    def find_missing(self, texts: Sequence[str]) -> list[str]:
        """Return the distinct items of `texts` that are not cached."""
        return [text for text in dict.fromkeys(texts) if text not in self._vectors]

    def get_vectors(
        self, texts: Sequence[str], on_batch: Callable[[int], None] | None = None
    ) -> Vectors:
        """Embed the texts that are not cached.

        Args:
            texts: The texts to look up.
            on_batch: Called with the size of each batch after it is embedded.

        Returns:
            One row for each of `texts`.
        """
        for batch in batched(sorted(self.find_missing(texts), key=len), _BATCH_SIZE, strict=False):
            vectors = self.embedder.encode_documents(batch).astype(np.float16)
            self._vectors.update(zip(batch, vectors, strict=True))
            if on_batch:
                on_batch(len(batch))
        return np.array([self._vectors[text] for text in texts], dtype=np.float32)


def sort_by_centroid_similarity(vectors: Vectors) -> list[int]:
    """Return the row indexes of `vectors`, nearest to their mean first."""
    order = np.argsort(-(vectors @ vectors.mean(axis=0)).round(4), kind="stable")
    return [int(row) for row in order]


def iter_neighbours(vectors: Vectors, count: int) -> Iterator[tuple[int, int, float]]:
    """Find each row's nearest other rows: exactly up to 2,000 rows, and in O(n log n) above.

    Args:
        vectors: Unit rows.
        count: The maximum number of neighbours of a row.

    Yields:
        A row, one of its neighbours, and their cosine.
    """
    for rows in _partition_rows(vectors, np.arange(len(vectors))):
        if (neighbour_count := min(count, len(rows) - 1)) < 1:
            continue
        cosines = vectors[rows] @ vectors[rows].T
        np.fill_diagonal(cosines, -np.inf)
        nearest = np.argpartition(-cosines, neighbour_count - 1)[:, :neighbour_count]
        yield from zip(
            np.repeat(rows, neighbour_count).tolist(),
            rows[nearest].ravel().tolist(),
            np.take_along_axis(cosines, nearest, axis=1).ravel().tolist(),
            strict=True,
        )


def _partition_rows(vectors: Vectors, rows: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
    """Bisect `rows` along their first principal component, down to `_MAX_PARTITION_SIZE`."""
    if len(rows) <= _MAX_PARTITION_SIZE:
        yield rows
        return
    sample = vectors[rows[:: len(rows) // _MAX_PARTITION_SIZE]]
    component = np.linalg.eigh(np.cov(sample.T))[1][:, -1].astype(np.float32)
    for half in np.array_split(rows[np.argsort(vectors[rows] @ component)], 2):
        yield from _partition_rows(vectors, half)
