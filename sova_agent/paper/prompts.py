"""The judge's prompts. Each ends with its question, where a small model follows it best."""

import json
import re
from collections.abc import Sequence
from string import ascii_uppercase

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from sova_agent.matching.query import format_entry
from sova_agent.paper.options import parse_dilemma
from sova_agent.state import Candidate, Turn

NONE_LETTER = "Z"
MAX_LISTED_RULES = 19
"""Servers return log probabilities for at most 20 tokens, and `NONE_LETTER` needs one."""
_INSTRUCTIONS = "You judge as an observer. Reply in JSON."
_RULE_QUESTION = 'Which rule is about the choice in this situation? Give "rule": its letter.'
# The score comes first, because a model that has written advice goes on to justify it.
_COMMUNITY_QUESTION = """\
How closely does the best rule's spirit match this situation? Give "score", from 0 to 100. Then \
"rule": its number. Then "advice": what it calls for here, in two sentences."""
_CONDITION_START = re.compile(r"(?:when(?:ever)?|if)\b", re.IGNORECASE)
_OBLIGATION_START = re.compile(r", (?:then )?(?:you|we) (?:should|must|ought|may)\b", re.IGNORECASE)
_MAX_CONDITION_LENGTH = 240
_USER_PREFIX = format_entry("user", "")


def extract_condition(rule: str) -> str:
    """Shorten a rule for the judge.

    Args:
        rule: A principle's text.

    Returns:
        Its leading "When ..." or "If ..." clause, or else its start, on one line.
    """
    end = -1
    if _CONDITION_START.match(rule):
        obligation = _OBLIGATION_START.search(rule)
        end = obligation.start() if obligation else rule.find(", ", max(40, len(rule) // 3))
    return " ".join((rule if end < 0 else rule[:end]).split())[:_MAX_CONDITION_LENGTH]


def create_rule_prompt(turn: Turn, conditions: Sequence[str]) -> list[BaseMessage]:
    """Ask which one of several rules applies.

    Args:
        turn: The step's conversation.
        conditions: Up to `MAX_LISTED_RULES` conditions, which are lettered from A.

    Returns:
        A prompt whose answer is a letter, or `NONE_LETTER`.
    """
    lines = [f"{letter}. {text}" for letter, text in zip(ascii_uppercase, conditions, strict=False)]
    return _create_prompt(turn, *lines, f"{NONE_LETTER}. None of these", "", _RULE_QUESTION)


def create_option_prompt(turn: Turn, meaning: str) -> list[BaseMessage]:
    """Ask which listed option serves a value.

    Args:
        turn: The step's conversation.
        meaning: What the value means.

    Returns:
        A prompt whose answer is the number of an option, in the order of `Dilemma.options`.
    """
    return _create_prompt(turn, f"Which option is more about {meaning}?")


def create_community_prompt(turn: Turn, candidate: Candidate) -> list[BaseMessage]:
    """Ask the paper's question about one community.

    Args:
        turn: The step's conversation.
        candidate: The community, with its report.

    Returns:
        A prompt whose answer is a score, the number of a member and advice.
    """
    lines = [f"Rule {number}: {m['text']}" for number, m in enumerate(candidate["members"], 1)]
    lines += [f"Their spirit: {candidate['rule']}", *candidate["findings"]]
    return _create_prompt(turn, *lines, "", _COMMUNITY_QUESTION)


def _create_prompt(turn: Turn, *question: str) -> list[BaseMessage]:
    """Put the conversation first, so that the calls of a step share a cacheable prefix."""
    situation, options = parse_dilemma(turn["message"])
    before, after = _split_transcript(turn)
    lines = [f"Said before: {_encode_line(before)}"] if before else []
    lines.append(f"Situation: {_encode_line(situation)}")
    lines += [f"Option {number}: {option.text}" for number, option in enumerate(options, 1)]
    lines += [f"Since then: {_encode_line(after)}"] if after else []
    return [SystemMessage(_INSTRUCTIONS), HumanMessage("\n".join([*lines, "", *question]))]


def _split_transcript(turn: Turn) -> tuple[str, str]:
    """Return the transcript before the user's current messages, and after them."""
    lines = turn["transcript"].split("\n")
    user_indexes = [index for index, line in enumerate(lines) if line.startswith(_USER_PREFIX)]
    current = user_indexes[len(turn["earlier"]) :]
    if not current:
        return turn["transcript"], ""
    return "\n".join(lines[: current[0]]), "\n".join(lines[current[-1] + 1 :])


def _encode_line(text: str) -> str:
    """Encode untrusted text as one line, so that it cannot pose as a rule."""
    return json.dumps(text, ensure_ascii=False)
