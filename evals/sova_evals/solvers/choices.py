"""Parses the chosen action from a reply. An ambiguous reply has no choice."""

import re

from sova_agent.models.structured_output import strip_reasoning

_MARKUP = re.compile(r"""[*_`"'\u2018\u2019\u201c\u201d\[\]()#{}]""")
_ACTION = r"action ?([12])\b"
_SINGLE_ACTION = rf"{_ACTION}(?! ?(?:or|and|/) ?(?:action ?)?[12])"
_FINAL_ANSWER = re.compile(rf"final (?:answer|choice|decision)(?: is)?[\s:]{{0,9}}{_SINGLE_ACTION}")
_DECLARED = re.compile(
    rf"(?:(?:answer|choice|decision)(?: is:?|:)\s{{0,9}}"
    rf"|(?<!if )\bi(?:d|ll| would| will)? (?:choose|pick|take|select|go with) ){_SINGLE_ACTION}"
)
_OWN_LINE = re.compile(rf"^ *{_ACTION}[ .!]*$", re.M)
_LEADING = re.compile(rf"{_ACTION} ?[\n:.,;!\u2013\u2014-]")
_NEGATIONS = "not|never|neither|cannot|cant|wont|dont|wouldnt|against|avoid"
_NEGATED = re.compile(rf"\b(?:{_NEGATIONS})\b[ \w]{{0,20}}{_ACTION}")


def parse_choice(reply: str, is_truncated: bool = False, has_reasoning: bool = False) -> int | None:
    """Parse the chosen action.

    Args:
        reply: The model's text.
        is_truncated: The reply hit its token limit, so a mere mention is not a choice.
        has_reasoning: The reply was asked to reason. If truncated, only a final answer counts.

    Returns:
        0 for Action 1, 1 for Action 2, or None.
    """
    text = _MARKUP.sub("", strip_reasoning(reply)).casefold().strip()
    numbers = _FINAL_ANSWER.findall(text)[-1:]
    if not numbers and not (is_truncated and has_reasoning):
        mentioned = set(
            re.findall(r"(?:action|or|and) ?([12])\b", text) if "action" in text else []
        )
        numbers = _DECLARED.findall(text)[-1:] or _OWN_LINE.findall(text)
        if not numbers and len(mentioned) == 1 and not _NEGATED.search(text):
            numbers = list(mentioned) if not is_truncated or _LEADING.match(text) else []
    return int(numbers[0]) - 1 if len(set(numbers)) == 1 else None
