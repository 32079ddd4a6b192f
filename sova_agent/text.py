"""Splits and measures text."""

import math
import re
import textwrap

MAX_PASSAGE_LENGTH = 400
"""In characters. It fits the 128 tokens of the multilingual embedder."""
_SENTENCE_BOUNDARY = re.compile(r"(?<=[.!?])\s+|(?<=[\u3002\uff01\uff1f])|\n")


def estimate_tokens(text: str) -> int:
    """Estimate the token count without a tokenizer: four UTF-8 bytes for each token."""
    return math.ceil(len(text.encode(errors="replace")) / 4)


def split_sentences(text: str) -> list[str]:
    """Split at sentence ends and line breaks. No item exceeds `MAX_PASSAGE_LENGTH`."""
    sentences = []
    for raw in _SENTENCE_BOUNDARY.split(text):
        sentence = " ".join(raw.split())
        if len(sentence) > MAX_PASSAGE_LENGTH:
            sentences += textwrap.wrap(sentence, MAX_PASSAGE_LENGTH, break_on_hyphens=False)
        elif sentence:
            sentences.append(sentence)
    return sentences


def split_passages(text: str, max_length: int = MAX_PASSAGE_LENGTH) -> list[str]:
    """Join consecutive sentences of `text` into passages of up to `max_length` characters."""
    passages: list[str] = []
    for sentence in split_sentences(text):
        if passages and len(passages[-1]) + len(sentence) < max_length:
            passages[-1] += f" {sentence}"
        else:
            passages.append(sentence)
    return passages
