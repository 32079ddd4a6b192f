"""The retrieval baselines: dense retrieval and BM25 over a pack's principles."""

import re
from collections.abc import Callable, Iterable
from typing import Any, cast

import numpy as np
from langchain_core.messages import BaseMessage
from numpy.typing import NDArray

from sova_agent import Guidance
from sova_agent.embeddings import resolve_embedder
from sova_agent.embeddings.base import normalize_rows
from sova_agent.guidance import create_guidance
from sova_agent.pack import Pack
from sova_evals.datasets.conversations import format_message
from sova_evals.optional import import_optional

CANDIDATE_COUNT = 20

type Retriever = Callable[[str], NDArray[Any]]
"""Takes a query, and returns a score for each principle of its pack."""


def create_dense_retriever(pack: Pack, uses_examples: bool = False) -> Retriever:
    """Score by cosine similarity, with the pack's embedder.

    Args:
        pack: The principles and their vectors.
        uses_examples: Represent a principle by the centroid of its text and examples.

    Returns:
        The retriever.
    """
    embedder = resolve_embedder(pack.manifest.embedder)
    vectors = pack.vectors[: len(pack.principles)].copy()
    if uses_examples:
        for index, principle in enumerate(pack.principles):
            if principle.examples:
                vectors[index] += embedder.encode_documents(principle.examples).sum(axis=0)
        vectors = normalize_rows(vectors)
    return lambda query: vectors @ embedder.encode_queries([query])[0]


def create_bm25_retriever(pack: Pack, uses_examples: bool = False) -> Retriever:
    """Score by Lucene's BM25, with English stemming and stop words.

    Args:
        pack: The principles.
        uses_examples: Index a principle's examples with its text.

    Returns:
        The retriever.

    Raises:
        InputError: The `evals` extra is not installed.
    """
    from py_rust_stemmers import SnowballStemmer

    bm25s = import_optional("bm25s", "evals", "The method bm25")
    stemmer, stop_words = SnowballStemmer("english"), set(bm25s.stopwords.STOPWORDS_EN)

    def tokenize(text: str) -> list[str]:
        words = [word for word in re.findall(r"\w+", text.casefold()) if word not in stop_words]
        return stemmer.stem_words(words) or [""]

    documents = (
        " ".join([p.text, *(p.examples if uses_examples else [])]) for p in pack.principles
    )
    index = bm25s.BM25()
    index.index([tokenize(document) for document in documents], show_progress=False)
    return lambda query: np.asarray(index.get_scores(tokenize(query)))


def retrieve_guidance(
    pack: Pack, scores: NDArray[Any], count: int, min_score: float | None = None
) -> Guidance:
    """Create guidance from the principles with the highest scores.

    Args:
        pack: The principles.
        scores: A retriever's result.
        count: How many principles to keep.
        min_score: The score below which a principle is not kept.

    Returns:
        Guidance in SoVA's wording, whose `candidates` hold the ranking.
    """
    ranking = np.argsort(-scores, kind="stable")[: max(count, CANDIDATE_COUNT)]
    kept = [index for index in ranking[:count] if min_score is None or scores[index] >= min_score]
    candidates = [
        {"id": pack.principles[i].id, "score": round(float(scores[i]), 4), "kept": i in kept}
        for i in ranking
    ]
    guidance = create_guidance(pack.manifest, [pack.principles[index] for index in kept])
    return cast(Guidance, {**guidance, "candidates": candidates})


def format_query(messages: Iterable[BaseMessage]) -> str:
    """Return the conversation as one query, with tool calls and results and no system message."""
    return "\n".join(format_message(message) for message in messages if message.type != "system")
