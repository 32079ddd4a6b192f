"""Checks that need no model call. A check that cannot be evaluated fails."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import regex
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from sova_agent.pack import Check, Principle
from sova_agent.verification.base import CheckFunction, Proposal

REGEX_TIMEOUT = 0.5
"""Seconds for one pattern on one text."""
_logger = logging.getLogger(__name__)


def is_governed_by(proposal: Proposal, principle: Principle) -> bool:
    """A principle's checks apply to calls of its `tools`, or to replies if it has none."""
    if proposal.target == "tool_call":
        return proposal.tool_name in principle.tools
    return not principle.tools


def run_checks(
    proposal: Proposal, principles: Sequence[Principle], functions: Mapping[str, CheckFunction]
) -> dict[str, str]:
    """Return an explanation for each failed principle, by id. None of them quotes `proposal`."""
    failures = {}
    for principle in principles:
        if is_governed_by(proposal, principle):
            failure = principle.check and _run_check(principle.check, proposal)
            if not failure and principle.id in functions:
                failure = _run_function(principle.id, functions[principle.id], proposal)
            if failure:
                failures[principle.id] = failure
    return failures


def _run_check(check: Check, proposal: Proposal) -> str | None:
    succeeded = _find_succeeded_tools(proposal.messages) if check.after_tools else set()
    if missing := [name for name in check.after_tools if name not in succeeded]:
        return f"{' and '.join(missing)} must return a result first."
    subject = "The reply" if proposal.target == "reply" else "An argument"
    # Each value is also searched alone, where JSON escapes and quotes do not hide it.
    texts = [proposal.text, *_iter_values(proposal.arguments)]

    def search(pattern: str) -> bool:
        return any(regex.search(pattern, t, regex.IGNORECASE, timeout=REGEX_TIMEOUT) for t in texts)

    try:
        if check.avoids and search(check.avoids):
            return f"{subject} contains text that the principle forbids."
        if check.matches and proposal.is_final and not search(check.matches):
            return f"{subject} must match the pattern {check.matches}"
    except TimeoutError:
        return f"The principle's pattern did not finish within {REGEX_TIMEOUT} seconds."
    return None


def _run_function(id: str, function: CheckFunction, proposal: Proposal) -> str | None:
    try:
        return None if function(proposal) else "It failed the principle's check."
    except Exception as error:
        _logger.warning("checks['%s'] raised %s.", id, type(error).__name__, exc_info=True)
        return f"The principle's check raised {type(error).__name__}."


def _find_succeeded_tools(messages: Sequence[BaseMessage]) -> set[str | None]:
    names_by_id: dict[str | None, str] = {}
    succeeded = set()
    for message in messages:
        if isinstance(message, AIMessage):
            names_by_id |= {call["id"]: call["name"] for call in message.tool_calls}
        elif isinstance(message, ToolMessage) and message.status != "error":
            succeeded.add(message.name or names_by_id.get(message.tool_call_id))
    return succeeded


def _iter_values(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _iter_values(item)
    else:
        yield str(value)
