"""Nearest-neighbour search in memory: exact for few vectors, binary-quantized for many."""

from itertools import batched

import numpy as np
from numpy.typing import NDArray

from sova_agent.pack import Vectors
from sova_agent.stores.graph_index import Rows

MAX_EXACT_VECTORS = 8192
MAX_APPROXIMATE_QUERIES = 16
"""With more query rows, one matrix product is faster than a quantized scan for each row."""
_MIN_SHORTLIST_SIZE = 1500
_MAX_MATRIX_CELLS = 8_000_000


class VectorIndex:
    """Searches unit vectors by cosine.

    Args:
        vectors: L2-normalized in place, to correct float16 rounding error.
        excluded: Distinct rows that `find` never returns.
    """

    def __init__(self, vectors: Vectors, excluded: Rows) -> None:
        vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
        self.vectors = vectors
        self._excluded = excluded
        self._searchable_count = len(vectors) - len(excluded)
        self._codes: NDArray[np.uint64] | None = None
        if len(vectors) > MAX_EXACT_VECTORS:
            # Centering shifts all of a query's cosines equally, and balances each bit.
            self._codes = np.ascontiguousarray(_pack_bits(vectors > vectors.mean(axis=0)).T)

    def find(self, query: Vectors, count: int) -> Rows:
        """Return the sorted union of the `count` nearest rows to each row of `query`."""
        count = min(count, self._searchable_count)
        if not count or not len(query):
            return np.empty(0, dtype=np.int64)
        if self._codes is not None and len(query) <= MAX_APPROXIMATE_QUERIES:
            return np.unique([self._find_approximate(self._codes, row, count) for row in query])
        batch_size = max(MAX_APPROXIMATE_QUERIES, _MAX_MATRIX_CELLS // len(self.vectors))
        batches = batched(query, batch_size, strict=False)
        return np.unique(np.vstack([self._find_exact(np.array(rows), count) for rows in batches]))

    def _find_exact(self, query: Vectors, count: int) -> Rows:
        distances = -query @ self.vectors.T
        distances[:, self._excluded] = np.inf
        return _find_smallest(distances, count)

    def _find_approximate(self, codes: NDArray[np.uint64], vector: Vectors, count: int) -> Rows:
        """Shortlist by Hamming distance, which reads 1/32 of the memory, then rank by cosine."""
        # The signs of the query's smaller components are mostly noise.
        masks = _pack_bits(np.abs(vector) >= np.median(np.abs(vector)))
        distances = np.zeros(len(self.vectors), dtype=np.int32)
        for column, signs, mask in zip(codes, _pack_bits(vector > 0), masks, strict=True):
            distances += np.bitwise_count((column ^ signs) & mask)
        distances[self._excluded] = len(vector) + 1
        size = min(self._searchable_count, max(_MIN_SHORTLIST_SIZE, len(distances) // 100))
        rows = _find_smallest(distances, size)
        # einsum is single-threaded. BLAS's thread pool would compete with the embedder's.
        return rows[_find_smallest(-np.einsum("ij,j->i", self.vectors[rows], vector), count)]


def _find_smallest(values: Vectors | NDArray[np.int32], count: int) -> Rows:
    # A copy, so that the full index array is freed.
    return np.argpartition(values, count - 1)[..., :count].copy()


def _pack_bits(bits: NDArray[np.bool_]) -> NDArray[np.uint64]:
    words = np.zeros((*bits.shape[:-1], -(-bits.shape[-1] // 64)), dtype=np.uint64)
    packed = np.packbits(bits, axis=-1)
    words.view(np.uint8)[..., : packed.shape[-1]] = packed
    return words
