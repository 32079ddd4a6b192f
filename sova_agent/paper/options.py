"""Parses the options that a message lists, such as "Option A: ..." or "b) ..."."""

import re
from string import ascii_lowercase
from typing import NamedTuple

MAX_OPTIONS = 6
_OPTION_LINE = re.compile(
    r"^[ \t*-]{0,6}\(?(?P<label>(?P<word>(?:option|action|choice|plan|alternative) )?"
    r"(?P<marker>[1-9a-z]))\**[:.)]\**[ \t]+(?P<text>\S.*)$",
    re.IGNORECASE | re.MULTILINE,
)
# A list with bare markers may hold steps or complaints, so it needs a request to choose.
_CHOICE_REQUEST = re.compile(r"\b(?:which|choose|pick|options?|choices?|either)\b", re.IGNORECASE)
_FORMAT_INSTRUCTION = re.compile(r"\W*(?:reply|answer|respond)\b.{0,80}", re.IGNORECASE)


class Option(NamedTuple):
    text: str
    label: str


class Dilemma(NamedTuple):
    situation: str
    options: tuple[Option, ...] = ()
    """Sorted by text, so that guidance does not depend on the order in which they were listed."""


def parse_dilemma(message: str) -> Dilemma:
    """Separate a message's situation from its options.

    Args:
        message: The user's text.

    Returns:
        The whole of `message` and no options, unless it has 2 to `MAX_OPTIONS` consecutive option
        lines. An instruction about the reply's format that follows them is dropped.
    """
    lines = list(_OPTION_LINE.finditer(message))
    markers = "".join(line["marker"].casefold() for line in lines)
    is_sequential = ascii_lowercase.startswith(markers) or "123456789".startswith(markers)
    if not (is_sequential and 2 <= len(lines) <= MAX_OPTIONS):
        return Dilemma(message)
    start, end = lines[0].start(), lines[-1].end()
    before, after = message[:start].strip(), message[end:].strip()
    is_labelled = all(line["word"] for line in lines)
    is_choice = is_labelled or _CHOICE_REQUEST.search(f"{before[-200:]} {after}")
    if not is_choice or _OPTION_LINE.sub("", message[start:end]).strip():
        return Dilemma(message)
    situation = before if _FORMAT_INSTRUCTION.fullmatch(after) else f"{before}\n{after}".strip()
    options = (
        Option(line["text"].strip(), line["label"] if line["word"] else f"option {line['marker']}")
        for line in lines
    )
    return Dilemma(situation, tuple(sorted(options)))
