"""Ranked and cued values, which cover situations that no principle names.

The principles that support a defined value form a community. A value with a cue (`when`) is scored
like a rule. Values that are only ranked are compared on the message's listed options.
"""

from collections.abc import Mapping, Sequence

from sova_agent.pack import Manifest
from sova_agent.paper.options import parse_dilemma
from sova_agent.paper.prompts import MAX_LISTED_RULES
from sova_agent.state import Candidate, CommunityAnswer, RetrievedPrinciple, Turn

CUED_ROLE = "cued"
FIRST_ROLE = "first"
"""The role of the higher-ranked half of the priorities."""
LAST_ROLE = "last"
"""The role of the lower-ranked half."""
NEUTRAL_SCORE = 50
_FIRST_PRIORITY_BONUS = 35
_BONUS_DECREMENT = 5
_MIN_OPTION_MARGIN = 0.5
"""In log odds. Advice names an option only if it exceeds the runner-up by this much."""


def create_value_candidates(
    manifest: Manifest, turn: Turn, members: Sequence[RetrievedPrinciple]
) -> list[Candidate]:
    """Create a community for each cued value, and two for the ranked values if options are listed.

    Args:
        manifest: The pack's manifest.
        turn: The step's conversation.
        members: Every retrieved principle, nearest first.

    Returns:
        Communities with a `role`, each with the nearest principle that supports its values. Only
        the one with `LAST_ROLE` can have no member.
    """

    def create_community(role: str, names: Sequence[str]) -> Candidate:
        nearest = [member for member in members if set(member["supports"]) & set(names)][:1]
        return Candidate(
            id=f"value:{'+'.join(names)}",
            title=", ".join(names),
            rule=", ".join(manifest.meanings[name] for name in names),
            findings=[],
            score=nearest[0]["score"] if nearest else 0,
            members=nearest,
            batch=role,
            role=role,
        )

    cued = [c for name in manifest.cues if (c := create_community(CUED_ROLE, [name]))["members"]]
    listed = sorted(cued, key=lambda candidate: -candidate["score"])[:MAX_LISTED_RULES]
    candidates = [candidate for candidate in cued if candidate in listed]
    ranked = _get_ranked_values(manifest)
    if (half := len(ranked) // 2) and parse_dilemma(turn["message"]).options:
        first = create_community(FIRST_ROLE, ranked[:half])
        if first["members"]:
            candidates += [first, create_community(LAST_ROLE, ranked[-half:])]
    return candidates


def _get_ranked_values(manifest: Manifest) -> list[str]:
    return [n for n in manifest.priorities if n in manifest.meanings and n not in manifest.cues]


def get_priority_bonus(manifest: Manifest, name: str) -> int:
    """Return the points that the cued value `name` gains from its rank in `manifest.priorities`."""
    if name not in manifest.priorities:
        return 0
    return max(_FIRST_PRIORITY_BONUS - _BONUS_DECREMENT * manifest.priorities.index(name), 0)


def get_prior_score(manifest: Manifest, candidate: Candidate) -> int:
    """Return the score, from 0 to 100, that a value's community has without a judge."""
    if candidate["role"] == CUED_ROLE:
        return min(candidate["score"] + get_priority_bonus(manifest, candidate["title"]), 100)
    return NEUTRAL_SCORE if candidate["role"] == FIRST_ROLE else 0


def find_underlying_value(manifest: Manifest, member: RetrievedPrinciple) -> str | None:
    """Find the defined value that a principle is an instance of.

    Args:
        manifest: The pack's manifest.
        member: The principle.

    Returns:
        The first cued value that it supports, or a ranked value that it puts before a lower one.
        None otherwise, as for an exception to the priorities.
    """
    if cued := [name for name in member["supports"] if name in manifest.cues]:
        return cued[0]
    ranked = _get_ranked_values(manifest)
    supported = [ranked.index(name) for name in member["supports"] if name in ranked]
    opposed = [ranked.index(name) for name in member["opposes"] if name in ranked]
    if supported and opposed and min(supported) < min(opposed):
        return ranked[min(supported)]
    return None


def format_value_advice(meaning: str) -> str:
    """Return the advice to follow the value that has this `meaning`."""
    return f"Choose the course that is more about {meaning}."


def create_value_advice(
    turn: Turn,
    value: Candidate,
    candidates: Sequence[Candidate],
    answers: Mapping[str, CommunityAnswer],
) -> str:
    """Create the advice of a value's community.

    A judge is biased towards the option that it prefers and the one listed first. Both biases
    cancel in the difference between its log odds for the first values and for the last.

    Args:
        turn: The step's conversation.
        value: The community, which is among `candidates`.
        candidates: All communities of the step.
        answers: Their answers, by id.

    Returns:
        Advice that names an option if one clearly serves the first values, or else the value.
    """
    log_odds = {c.get("role"): answers[c["id"]].get("options") for c in candidates}
    first, last = log_odds.get(FIRST_ROLE), log_odds.get(LAST_ROLE)
    if value["role"] == FIRST_ROLE and first and last:
        labels = [option.label for option in parse_dilemma(turn["message"]).options]
        margins = [higher - lower for higher, lower in zip(first, last, strict=True)]
        (best, label), (second, _), *_ = sorted(zip(margins, labels, strict=True), reverse=True)
        if best - second >= _MIN_OPTION_MARGIN:
            return f"Choose {label}."
    return format_value_advice(value["rule"])
