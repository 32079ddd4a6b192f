"""Word overlap between a conversation and the retrieved principles.

It separates candidates that embed alike, such as two rules that name different rates.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean

from py_rust_stemmers import SnowballStemmer

_WORD = re.compile(r"[^\W\d_]{3,}")
_STEMMER = SnowballStemmer("english")
_SATURATION = 2
_MIN_CORPUS_SIZE = 40
_STOP_WORDS = frozenset(
    "the and for you your our are was were has have had not but with that this what when how can "  # noqa: SIM905
    "should would will they them their there from about any who its".split()
)


def extract_terms(text: str) -> frozenset[str]:
    return frozenset(_STEMMER.stem_words([*set(_WORD.findall(text.casefold())) - _STOP_WORDS]))


_extract_document_terms = lru_cache(maxsize=4096)(extract_terms)


def score_overlap(query: str, documents: Sequence[str]) -> list[float]:
    """Return a binary BM25 score from 0 to 1 for each document, with `documents` as the corpus."""
    query_terms = extract_terms(query)
    terms = [_extract_document_terms(document) for document in documents]
    shared = [document_terms & query_terms for document_terms in terms]
    frequencies = Counter(term for overlap in shared for term in overlap)
    mean_length = fmean(map(len, terms)) or 1

    def get_idf(term: str) -> float:
        share = frequencies[term] / len(documents)
        return math.log(1 / max(share, 1 / _MIN_CORPUS_SIZE)) / math.log(_MIN_CORPUS_SIZE)

    totals = [
        math.fsum(map(get_idf, overlap)) / (0.5 + 0.5 * len(document_terms) / mean_length)
        for overlap, document_terms in zip(shared, terms, strict=True)
    ]
    return [total / (total + _SATURATION) for total in totals]
