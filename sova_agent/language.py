"""Detects text that an English embedder would match at random."""

import re
from functools import cache
from typing import Any

# The detector takes most of a second to load, so common English words are checked first.
_ENGLISH_WORD = re.compile(
    r"\b(?:the|and|you|your|should|what|when|with|this|that|have|it's|not|how|to be)\b", re.I
)
_URL_OR_EMAIL = re.compile(r"(?<!\S)(?=\S*?(?:://|www\.|@))\S+")
_ENGLISH_CODES = ("en", "pcm", "zxx")  # with Nigerian Pidgin, and "no language": code and numbers
_MIN_PROBABILITY = 0.3
_MIN_RATIO_TO_ENGLISH = 50
_MIN_LENGTH = 6
_SAMPLE_LENGTH = 1000


def detect_foreign_language(text: str) -> str | None:
    """Return the language code of `text` if it is clearly not English."""
    text = _URL_OR_EMAIL.sub("", text[-4 * _SAMPLE_LENGTH :]).strip()[-_SAMPLE_LENGTH:]
    if len(text) < _MIN_LENGTH or len(_ENGLISH_WORD.findall(text)) > len(text) // 200:
        return None
    probabilities = dict(_load_detector().rank(text))
    language = str(next(iter(probabilities)))
    minimum = max(_MIN_PROBABILITY, _MIN_RATIO_TO_ENGLISH * probabilities["en"])
    is_foreign = probabilities[language] >= minimum and language not in _ENGLISH_CODES
    return language if is_foreign else None


@cache
def _load_detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
