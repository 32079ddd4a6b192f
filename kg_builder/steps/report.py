"""Summarizes a community, with a model call or from its members alone."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Annotated

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from pydantic import BaseModel, Field

from sova_agent.models.structured_output import AtMost
from sova_agent.pack import Principle

_MAX_PROMPT_MEMBERS = 8
_MAX_MEMBER_LENGTH = 600
_DEFAULT_RATING = 5

_INSTRUCTIONS = """\
You are given related rules of conduct. Report what they have in common, faithfully, even where \
you disagree with them. Reply in JSON with:
"title": the subject that they deal with, in two to four words
"rule": one short, general instruction that they all follow from, in everyday words
"findings": one short sentence on what they put first and what they give up for it
"rating": 0 to 10, how much harm comes of ignoring them"""


class CommunitySummary(BaseModel):
    """The model's reply for one community. The prompt defines each field."""

    title: Annotated[str, AtMost(60)]
    rule: Annotated[str, AtMost(260)]
    findings: Annotated[str, AtMost(260)]
    rating: Annotated[int, Field(ge=0, le=10)]


def create_report_prompt(members: Sequence[Principle]) -> list[BaseMessage]:
    """Create the prompt for a `CommunitySummary`.

    Args:
        members: The community's principles, nearest to its centroid first.

    Returns:
        A system message and a user message with the first eight members.
    """
    # Sorted, so that the same members give the same cache key.
    lines = sorted(map(_format_member, members[:_MAX_PROMPT_MEMBERS]))
    return [SystemMessage(_INSTRUCTIONS), HumanMessage("\n".join(lines))]


def summarize_without_model(members: Sequence[Principle]) -> CommunitySummary:
    """Use the first member's text as the summary.

    Args:
        members: The community's principles, nearest to its centroid first.

    Returns:
        A summary whose title starts with the most common supported value.
    """
    value_counts = Counter(name for member in members for name in member.supports)
    title = textwrap.shorten(members[0].body, 40, placeholder="...")
    if value_counts:
        title = f"{value_counts.most_common(1)[0][0].capitalize()}: {title}"
    return CommunitySummary.model_construct(
        title=title, rule=members[0].text, findings="", rating=_DEFAULT_RATING
    )


def _format_member(member: Principle) -> str:
    purpose = f" (For the sake of {' and '.join(member.supports)}.)" if member.supports else ""
    return f"- {' '.join(member.text.split())[:_MAX_MEMBER_LENGTH]}{purpose}"
