"""The model call that links a principle to the rules that it overrides or depends on."""

import textwrap
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from pydantic import BaseModel

from kg_builder.steps.embed import iter_neighbours
from sova_agent.models.structured_output import AtMost
from sova_agent.pack import Principle, Vectors

MAX_LINKS = 3
_NEAREST_CANDIDATES = 5
_PRECEDING_CANDIDATES = 2
_MAX_CANDIDATE_LENGTH = 600

_INSTRUCTIONS = """\
You are given numbered rules of one policy, and then a further rule. Reply in JSON with:
"exception_to": the numbers of the rules that the further rule overrides, waives or limits in some \
cases
"depends_on": the numbers of the rules that it refers to, and cannot be understood without
Rules that only share a subject are not linked. Either list may be empty."""


class RuleLinks(BaseModel):
    """The model's reply: 1-based indexes into the candidates."""

    exception_to: Annotated[list[int], AtMost(MAX_LINKS)]
    depends_on: Annotated[list[int], AtMost(MAX_LINKS)]


def find_link_candidates(
    principles: Sequence[Principle], vectors: Vectors, ids: Collection[str]
) -> dict[str, list[Principle]]:
    """Pick the principles that each of `ids` may be linked to.

    Args:
        principles: All principles, in source order.
        vectors: One row for each of `principles`.
        ids: The principles to link.

    Returns:
        For each id that has any, its nearest principles and those just before it in its section,
        in source order.
    """
    candidate_rows: dict[int, set[int]] = defaultdict(set)
    for row, other, _ in iter_neighbours(vectors, _NEAREST_CANDIDATES) if ids else ():
        if principles[row].id in ids:
            candidate_rows[row].add(other)
    for row, others in candidate_rows.items():
        preceding = range(max(0, row - _PRECEDING_CANDIDATES), row)
        others.update(r for r in preceding if principles[r].section == principles[row].section)
    return {
        principles[row].id: [principles[other] for other in sorted(others)]
        for row, others in sorted(candidate_rows.items())
    }


def create_link_prompt(principle: Principle, candidates: Sequence[Principle]) -> list[BaseMessage]:
    """Create the prompt for `RuleLinks`.

    Args:
        principle: The principle to link.
        candidates: The principles that the model may pick, by number.

    Returns:
        A system message and a user message.
    """
    lines = [
        f"{number}. {textwrap.shorten(candidate.embedded_text, _MAX_CANDIDATE_LENGTH)}"
        for number, candidate in enumerate(candidates, 1)
    ]
    question = "\n".join([*lines, "", f"Further rule: {principle.embedded_text}"])
    return [SystemMessage(_INSTRUCTIONS), HumanMessage(question)]


def apply_links(
    principles: Sequence[Principle],
    candidates: Mapping[str, Sequence[Principle]],
    replies: Mapping[str, RuleLinks],
) -> None:
    """Set `exception_to` and `cites` in place from the model's replies.

    A number that names no candidate is dropped, as is a link that would make two principles
    exceptions to each other.

    Args:
        principles: All principles, in source order.
        candidates: The result of `find_link_candidates`.
        replies: The model's replies, by principle id.
    """
    for principle in principles:
        if reply := replies.get(principle.id):
            by_number = dict(enumerate(candidates[principle.id], 1))
            overridden, cited = (
                [by_number[number] for number in dict.fromkeys(numbers) if number in by_number]
                for numbers in (reply.exception_to, reply.depends_on)
            )
            principle.exception_to = [
                p.id for p in overridden if principle.id not in p.exception_to
            ]
            principle.cites = [p.id for p in cited if p.id not in principle.exception_to]
