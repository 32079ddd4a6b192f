"""Reads token log probabilities from a reply."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage

DEFAULT_LOGPROB = -8.0
"""The relative log probability of the other choices when a model reports none."""
_MIN_LOGPROB = -30.0
_TOKEN_STRIP_CHARACTERS = " \n\t\"':{}*.,▁Ġ"


class TokenLogprobs(NamedTuple):
    """One generated token, and the log probability of each top token at its index."""

    token: str
    alternatives: list[tuple[str, float]]


def read_logprobs(reply: AIMessage) -> list[TokenLogprobs]:
    """Read log probabilities in OpenAI's or Ollama's format.

    Args:
        reply: A model's reply.

    Returns:
        The tokens that have at least two alternatives with a finite log probability.
    """
    logprobs = reply.response_metadata.get("logprobs") or []
    entries = logprobs.get("content") if isinstance(logprobs, dict) else logprobs
    tokens = [
        TokenLogprobs(
            _normalize_token(entry),
            [
                (_normalize_token(alternative), logprob)
                for alternative in entry.get("top_logprobs") or []
                if isinstance(logprob := alternative.get("logprob"), int | float)
                and math.isfinite(logprob)
            ],
        )
        for entry in entries or []
        if entry
    ]
    return [token for token in tokens if len(token.alternatives) > 1]


def compute_margin(token: TokenLogprobs) -> float | None:
    """Compute logprob(yes) - logprob(no), summing the spellings of each word.

    Args:
        token: The first token of the reply.

    Returns:
        The margin, or None if neither word is an alternative. One missing word gets the lowest
        reported log probability, which is its upper bound.
    """
    yes, no = (
        [logprob for text, logprob in token.alternatives if text.casefold() == word]
        for word in ("yes", "no")
    )
    if not yes and not no:
        return None
    upper_bound = [min(logprob for _, logprob in token.alternatives)]
    margin = _log_sum_exp(yes or upper_bound) - _log_sum_exp(no or upper_bound)
    return min(max(margin, _MIN_LOGPROB), -_MIN_LOGPROB)


def compute_choice_logprobs[Choice: (str, int)](
    reply: AIMessage, selected: Choice, choices: Sequence[Choice]
) -> dict[Choice, float]:
    """Compute the log probability of each choice, relative to the most likely one.

    Args:
        reply: A reply that names `selected`.
        selected: The choice that the model made.
        choices: All the choices.

    Returns:
        Values of at most 0. Without log probabilities, `selected` has 0 and every other choice
        has `DEFAULT_LOGPROB`.
    """
    # The last occurrence, because reasoning can precede the answer.
    matches = (t.alternatives for t in reversed(read_logprobs(reply)) if t.token == str(selected))
    alternatives = sorted(next(matches, []), key=lambda alternative: alternative[1])
    reported = dict(alternatives)
    if str(selected) not in reported:
        return {choice: 0 if choice == selected else DEFAULT_LOGPROB for choice in choices}
    logprobs = {choice: reported.get(str(choice), alternatives[0][1]) for choice in choices}
    maximum = max(logprobs.values())
    return {choice: max(logprobs[choice] - maximum, _MIN_LOGPROB) for choice in choices}


def _normalize_token(entry: Any) -> str:
    return str(entry.get("token") or "").strip(_TOKEN_STRIP_CHARACTERS)


def _log_sum_exp(values: Sequence[float]) -> float:
    maximum = max(values)
    return maximum + math.log(sum(math.exp(value - maximum) for value in values))
