"""Computes the fields of a principle that follow from its text and from the other principles."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby, takewhile

from sova_agent.pack import SECTION_SEPARATOR, Principle
from sova_agent.text import MAX_PASSAGE_LENGTH, split_passages

_MAX_HEADING_LENGTH = 80
_MAX_PREAMBLE_PRINCIPLES = 20
_MAX_CONDUCT_RULE_LENGTH = 200
_SOURCE_POSITION = re.compile(r":(?![/\\]).*", re.DOTALL)
"""The line, page or heading after a file name or URL."""
_CONDITION = re.compile(
    r"\b(?:if|when|whenever|unless|while|during|after|before|until|once|where|who|about|regarding"
    r"|concerning|in case|for|to an?|with an?)\b"
)
_LEADING_CONDITION = re.compile(r"(?:if|when|unless|in case)\b", re.IGNORECASE)
_DIRECTIVE = re.compile(
    r"(?:(?:you|(?:the )?(?:agent|assistant)s?) (?:should|must|shall|may not|will)|always|never"
    r"|do not|don't|only|avoid|be|use|keep|make|write|reply|respond|answer|speak|end|begin|start)\b"
)
_CONDUCT_TOPIC = re.compile(
    r"\b(?:tool calls?|tools? at a time|emojis?|emoticons?|markdown|bullet points?|jargon|slang"
    r"|exclamation (?:marks?|points?)|plain (?:text|english|language)|(?:first|third) person"
    r"|system prompt|these instructions|(?:british|american) (?:english|spelling)"
    r"|(?:every|each|all) (?:of )?(?:your )?(?:repl(?:y|ies)|responses?|answers?)"
    r"|(?:replies|responses|answers) (?:short|brief|concise|under|below|within)"
    r"|be (?:brief|concise|succinct)|(?:formal|friendly|neutral|professional|polite|warm) tone"
    r"|(?:reply|respond|answer|write) (?:only )?in (?:english|the (?:same|user's) language))\b"
)
_SPEECH_PROHIBITION = re.compile(
    r"\b(?:never|do not|don't|must not) (?:mention|say|state|reveal|disclose|discuss|promise|invite"
    r"|encourage|recommend|suggest|appear in|use the (?:word|phrase|term)s?)\b"
)
_SUBORDINATE_CLAUSE = re.compile(
    r"\b(?:if|when|whenever|unless|while|during|after|before|until|once|without|who|except)\b"
)


def derive_fields(
    principles: Sequence[Principle], general_ids: Collection[str] = ()
) -> list[Principle]:
    """Recompute `parts`, `exceptions` and `unconditional`, whatever their current values.

    Args:
        principles: All principles of a pack, in source order.
        general_ids: The principles that a model classified as governing every reply.

    Returns:
        Updated copies, in the same order.
    """
    exceptions: dict[str, list[str]] = defaultdict(list)
    for principle in principles:
        for rule_id in dict.fromkeys(principle.exception_to):
            exceptions[rule_id].append(principle.id)
    preamble_ids = set(iter_preamble_ids(principles))
    return [
        principle.model_copy(
            update={
                "parts": split_into_parts(principle),
                "exceptions": exceptions.get(principle.id, []),
                "unconditional": principle.id in preamble_ids
                or is_conduct_rule(principle)
                or (principle.id in general_ids and not _has_explicit_condition(principle)),
            }
        )
        for principle in principles
    ]


def split_into_parts(principle: Principle) -> list[str]:
    """Split a text over `MAX_PASSAGE_LENGTH` into passages that each start with its heading.

    Args:
        principle: The principle to index.

    Returns:
        The heading with the first line, then passages that cover the body. Empty for a short text.
    """
    if len(principle.text) <= MAX_PASSAGE_LENGTH:
        return []
    heading = principle.section.rpartition(SECTION_SEPARATOR)[2][:_MAX_HEADING_LENGTH]
    prefix = f"{heading}: " if heading else ""
    max_length = MAX_PASSAGE_LENGTH - len(prefix)
    body = principle.body
    passages = split_passages(body.partition("\n")[0], max_length)[:1]
    passages += split_passages(body, max_length)
    # `split_passages` keeps a sentence whole up to `MAX_PASSAGE_LENGTH`, which leaves no room for
    # the prefix.
    lines = (line for passage in passages for line in textwrap.wrap(passage, max_length))
    return list(dict.fromkeys(prefix + line for line in lines))


def iter_preamble_ids(principles: Sequence[Principle]) -> Iterator[str]:
    """Find the principles that precede the first subsection of a document.

    Args:
        principles: All principles of a pack, in source order.

    Yields:
        Their ids. A document with no subsection has no preamble.
    """
    for _, group in groupby(principles, key=lambda p: _SOURCE_POSITION.sub("", p.source)):
        document = list(group)
        title = document[0].section
        preamble = list(takewhile(lambda p: p.section == title, document))  # noqa: B023
        remainder = document[len(preamble) :]
        prefix = title + SECTION_SEPARATOR if title else ""
        if (
            remainder
            and len(preamble) <= _MAX_PREAMBLE_PRINCIPLES
            and all(
                p.section.startswith(prefix) and p.text.startswith(p.section) for p in remainder
            )
        ):
            yield from (principle.id for principle in preamble)


def is_conduct_rule(principle: Principle) -> bool:
    """Recognize a short English instruction that governs every reply or tool call.

    Args:
        principle: The principle to classify.

    Returns:
        True if it states no condition, and either prescribes the form of a reply or forbids saying
        something. A reply can break such a prohibition whatever the user asked.
    """
    text = principle.body.casefold().replace("\u2019", "'")
    if len(text) > _MAX_CONDUCT_RULE_LENGTH or _has_explicit_condition(principle):
        return False
    if _SPEECH_PROHIBITION.search(text):
        return not _SUBORDINATE_CLAUSE.search(text)
    return bool(
        _DIRECTIVE.match(text) and _CONDUCT_TOPIC.search(text) and not _CONDITION.search(text)
    )


def _has_explicit_condition(principle: Principle) -> bool:
    return bool(
        principle.tools or principle.exception_to or _LEADING_CONDITION.match(principle.body)
    )
