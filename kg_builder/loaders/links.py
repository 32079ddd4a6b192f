"""Link a document's principles to the rules that they qualify and the clauses that they cite."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kg_builder.loaders.blocks import MARKER, NEGATION, Block
from kg_builder.loaders.source import MAX_LIST
from sova_agent.pack import Principle

EXCEPTION = re.compile(
    r"\W*(?:(?:(?:One|An|Another|The(?: only| one| sole)?|There (?:is|are) \w+) )?[Ee]xceptions?"
    r"|Except|Unless|However|But|Only (?:if|when|with)|Provided that|Nevertheless|That said)\b"
)
BACK_REFERENCE = re.compile(
    r"\b(?:these(?! days)|those(?=[.,;]| (?:to|for|rules|cases)\b))\b(?![^.]*:$)|\bforegoing\b"
    r"|\babove\b(?=[.,;:)]| (?:rules?|do|does|appl|are|is)\w*\b)|\bthe above\b"
    r"|\b(?:previous|preceding) (?:rule|clause|item|paragraph)s?\b",
    re.I,
)
_OVERRIDE = re.compile(
    r"(?:not|n.t|never) apply|notwithstanding|despite|overrid|exception to|exempt|waive", re.I
)
_NUMBER = r"\d+(?:\.\d+)*"
NUMBERED_REFERENCE = re.compile(
    rf"(?:\b(clause|section|rule|paragraph|article|item|step)s? |\xa7+ ?"
    rf"|\b(?:see|under|in|to|per) (?=\d+\.\d))"
    rf"({_NUMBER}(?:(?:\(\w+\))*(?:, | and | or | to |[-\u2013]){_NUMBER})*)",
    re.I,
)
_NAMED_REFERENCE = re.compile(
    r"\b(?:[Ss]ee|under|in|per|to) (?:the )?(?:section )?[\"\u201c]?([A-Z][\w -]{1,60}?)"
    r"(?:[\"\u201d.,;)]| section| above| below|$)"
)
_LABEL = re.compile(
    rf"^(?: *- )?(?:(?:section|article|clause|rule) |\xa7 ?)?\(?({_NUMBER})[.):]? ", re.I | re.M
)


class Passage(NamedTuple):
    """A principle with its position in the document."""

    principle: Principle
    body: str
    headings: tuple[Block, ...]
    anchors: list[str]
    siblings: range
    """The indexes of all parts of the block that it was split from, including its own."""
    is_joint: bool
    """Whether those parts only hold together."""


def link_passages(passages: Sequence[Passage]) -> None:
    """Set `exception_to` and `cites` on the principles of `passages`, given in source order."""
    by_heading: defaultdict[Block | None, list[int]] = defaultdict(list)
    by_label: defaultdict[tuple[object, str], list[int]] = defaultdict(list)
    for index, passage in enumerate(passages):
        heading = passage.headings[-1] if passage.headings else None
        for label in _LABEL.findall(passage.body):
            parent_number = heading.marker.rstrip(".") if heading else ""
            for key in (heading, label), ("item", label), ("item", f"{parent_number}.{label}"):
                by_label[key].append(index)
        by_heading[None].append(index)
        for heading in passage.headings:
            by_heading[heading].append(index)
            for label in [
                *_LABEL.findall(f"{heading.marker} {heading.text} ".lstrip()),
                heading.text,
            ]:
                by_label["heading", _slugify(label)].append(index)
    for index, passage in enumerate(passages):
        cited, overridden = list(passage.siblings[:MAX_LIST]) * passage.is_joint, []
        for sentence in re.split(r"(?<=[.!?])\s+(?=\D)|\n", passage.body):
            targets = [
                i for found in _iter_targets(sentence, passage, by_label) for i in found[:MAX_LIST]
            ]
            cited += targets
            overridden += targets * bool(_OVERRIDE.search(sentence))
        cited += [
            i
            for anchor in passage.anchors
            for i in by_label["heading", _slugify(anchor)][:MAX_LIST]
        ]
        *_, parent, heading = (None, None, *passage.headings)
        lines = passage.body.split("\n")
        references = list(filter(BACK_REFERENCE.search, lines[1:]))
        scope: Sequence[int] = ()
        if heading and re.fullmatch(r"ex(cep|emp)tions?", heading.text, re.I) and not cited[1:]:
            scope = range(by_heading[parent][0], by_heading[heading][0])
        elif any(not MARKER.match(line.lstrip()) and NEGATION.search(line) for line in references):
            scope = range(by_heading[heading][0], index)
        elif len(passage.siblings) == 1 and EXCEPTION.match(passage.body) and "," not in lines[0]:
            scope = range(max(index - 1, 0), index)  # It opens a section, and states no rule.
        elif references or any(map(EXCEPTION.match, lines)):
            scope = range(passage.siblings.start, index)
        principle = passage.principle
        principle.exception_to, principle.cites = (
            list(dict.fromkeys(passages[i].principle.id for i in indexes if i != index))[:MAX_LIST]
            for indexes in ([*overridden, *scope[-MAX_LIST:]], cited)
        )


def _slugify(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", text.casefold()))


def _iter_targets(
    sentence: str, passage: Passage, by_label: defaultdict[tuple[object, str], list[int]]
) -> Iterator[list[int]]:
    """Resolve each reference. A number means the item in the same section, if there is one."""
    heading = passage.headings[-1] if passage.headings else None
    for noun, numbers in NUMBERED_REFERENCE.findall(sentence):
        labels = re.findall(_NUMBER, numbers)
        for stem, first, last in re.findall(
            r"([\d.]*?)(\d{1,3})(?: to |[-\u2013])\1(\d{1,3})\b", numbers
        ):
            labels += [f"{stem}{number}" for number in range(int(first), int(last))]
        for label in labels:
            local, named = by_label[heading, label], by_label["heading", _slugify(label)]
            preferred = named or local if noun.lower() in ("section", "article") else local or named
            elsewhere = by_label["item", label]  # A number that many lists use identifies none.
            yield preferred or (elsewhere if len(elsewhere) <= 3 else [])
    for name in _NAMED_REFERENCE.findall(sentence):
        if all(_slugify(name) != _slugify(own.text) for own in passage.headings):
            yield by_label["heading", _slugify(name)]
