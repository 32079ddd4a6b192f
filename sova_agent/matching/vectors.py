"""Embeds a query. Each text is embedded once, so a step pays only for its new text."""

import threading
from collections.abc import Sequence

import numpy as np
from cachetools import LRUCache

from sova_agent.embeddings.base import Embedder, normalize_rows
from sova_agent.matching.query import Query
from sova_agent.pack import Vectors

_FULL_WEIGHT_WORDS = 12
_cache: LRUCache[tuple[Embedder, str], Vectors] = LRUCache(maxsize=8192)
_cache_lock = threading.Lock()


def embed_cached(texts: Sequence[str], embedder: Embedder) -> Vectors:
    """Embed `texts` as queries."""
    with _cache_lock:
        known = {text: _cache[embedder, text] for text in texts if (embedder, text) in _cache}
    if missing := [text for text in dict.fromkeys(texts) if text not in known]:
        known |= dict(zip(missing, embedder.encode_queries(missing), strict=True))
        with _cache_lock:
            _cache.update({(embedder, text): known[text] for text in missing})
    return np.array([known[text] for text in texts], dtype=np.float32)


def embed_query(query: Query, embedder: Embedder) -> Vectors:
    """Return one row for the whole conversation, then one for each of `query.segments`."""
    vectors = embed_cached([part.text for part in (*query.passages, *query.segments)], embedder)
    # A short reply such as "yes" says little about the subject.
    weights = [
        passage.weight * min(1, len(passage.text) / (5 * _FULL_WEIGHT_WORDS)) ** 0.5
        for passage in query.passages
    ]
    conversation = normalize_rows(np.array(weights) @ vectors[: len(weights)])
    return np.vstack([conversation, vectors[len(weights) :]])
