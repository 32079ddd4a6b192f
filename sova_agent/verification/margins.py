"""Decides which principles a proposal breaks, from the judge's yes/no margins."""

import re
from collections.abc import Mapping, Sequence

from sova_agent.messages import get_text
from sova_agent.pack import Principle
from sova_agent.verification.base import Proposal

# A small model's margin is near 0 both for a broken rule and for one that does not apply. So a
# margin between these limits counts only against a principle that is known to apply. A capable
# model's margins are far outside all of them.
_BROKEN_MARGIN = -4.5
_FOLLOWED_MARGIN = 1.5
_FOLLOWED_MARGIN_WITH_UNSOURCED_NUMBER = 3.5
_APPLICABLE_SCORE = 55
_NUMBER = re.compile(r"\d+")


def find_broken_ids(
    proposal: Proposal, judged: Sequence[tuple[Principle, float]], match_scores: Mapping[str, int]
) -> list[str]:
    """Return the ids of the principles that `proposal` breaks.

    Args:
        proposal: The reply or tool call.
        judged: Each governing principle, with logprob(follows) - logprob(does not follow).
        match_scores: The scores of the principles that matched the conversation, by id.
    """
    if broken_ids := [principle.id for principle, margin in judged if margin < _BROKEN_MARGIN]:
        return broken_ids
    matched = [(p, m) for p, m in judged if p.id in match_scores and _is_about(p, proposal)]
    if not matched:
        return []
    principles = [principle for principle, _ in matched]
    best = max(principles, key=lambda principle: match_scores[principle.id])
    if _has_unsourced_number(proposal, principles):
        required_margin = _FOLLOWED_MARGIN_WITH_UNSOURCED_NUMBER
    elif match_scores[best.id] < _APPLICABLE_SCORE or _is_preliminary(proposal):
        return []
    else:
        required_margin = _FOLLOWED_MARGIN
    # The best match may be the wrong one of two siblings, so following any match is enough.
    return [] if any(margin >= required_margin for _, margin in matched) else [best.id]


def _is_about(principle: Principle, proposal: Proposal) -> bool:
    """A tool call, such as a lookup, need not carry out a principle that does not name it."""
    name = proposal.tool_name
    return not name or name in principle.tools or name in principle.text


def _is_preliminary(proposal: Proposal) -> bool:
    """A question, or the text beside a tool call, leaves the principle to a later message."""
    return not proposal.is_final or proposal.text.rstrip().endswith("?")


def _has_unsourced_number(proposal: Proposal, principles: Sequence[Principle]) -> bool:
    def extract_numbers(text: str) -> set[str]:
        return {digits.lstrip("0") for digits in _NUMBER.findall(text.replace(",", ""))} - {""}

    sources = [*map(get_text, proposal.messages), *(principle.text for principle in principles)]
    return bool(extract_numbers(proposal.text) - extract_numbers(" ".join(sources)))
