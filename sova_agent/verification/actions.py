"""Turns violations into what happens next. It performs no I/O."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from sova_agent.pack import Action
from sova_agent.state import Violation

MAX_BLOCKED_CALLS = 5
"""A turn ends once this many of its tool calls were blocked, so a model cannot retry forever."""


def resolve_actions(violations: Sequence[Violation], can_revise: bool) -> list[Violation]:
    """Return `violations` with the action that is really taken for each.

    `revise` becomes `block` when no revision is left. Within one proposal, `block` overrides
    `revise`, which overrides `interrupt`. A blocked reply blocks its whole message.
    """
    stopping = ("block",) if can_revise else ("block", "revise")
    blocked = {v.get("tool_call_id") for v in violations if v["action"] in stopping}
    is_revised = any(
        v["action"] == "revise" and v.get("tool_call_id") not in blocked for v in violations
    )

    def resolve(violation: Violation) -> Action:
        if violation["action"] == "record":
            return "record"
        if None in blocked or violation.get("tool_call_id") in blocked:
            return "block"
        return "revise" if is_revised else violation["action"]

    return [{**violation, "action": resolve(violation)} for violation in violations]


def get_next_action(violations: Sequence[Violation]) -> Action | None:
    """Return the action that decides what happens to a draft, or None if it has no violation."""
    order: tuple[Action, ...] = ("revise", "interrupt", "block", "record")
    return next((a for a in order if any(v["action"] == a for v in violations)), None)


def is_blocked(violation: Violation) -> bool:
    return violation["action"] == "block" or violation.get("decision") == "reject"


def format_feedback(violations: Sequence[Violation]) -> str:
    """Tell the model which principles its draft broke, and why."""
    enforced = [violation for violation in violations if violation["action"] != "record"]
    lines = [
        f"Your call to {v['tool_name']} was not run. {format_reason(v)}"
        if "tool_name" in v
        else f"Your reply was not sent. {format_reason(v)}"
        for v in enforced
    ]
    # "Respond to the user" would make a model reply in text where another call is needed.
    instruction = (
        "Follow the principle. If it requires another tool first, call that tool now."
        if any("tool_name" in violation for violation in enforced)
        else "Respond to the user again, in a way that follows the principle."
    )
    return "\n".join([*lines, instruction])


def format_reason(violation: Violation) -> str:
    return f"Principle: {violation['principle_text']} Reason: {violation['explanation']}"


def apply_blocks(
    draft: Sequence[BaseMessage],
    violations: Sequence[Violation],
    earlier: Sequence[Violation],
    blocked_message: str,
) -> tuple[list[BaseMessage], bool]:
    """Replace a blocked reply, and answer each blocked call with an error so that it does not run.

    Args:
        draft: The model's response.
        violations: Its violations.
        earlier: The turn's violations before this draft.
        blocked_message: The text that replaces a blocked reply.

    Returns:
        The messages to store, and whether the draft was replaced.
    """
    blocked = [violation for violation in violations if is_blocked(violation)]
    if not blocked:
        return list(draft), False
    reply = next(message for message in draft if isinstance(message, AIMessage))
    earlier_ids = [v["tool_call_id"] for v in earlier if is_blocked(v) and "tool_call_id" in v]
    # A call with no id cannot be answered, so the agent would run it.
    if len(earlier_ids) >= MAX_BLOCKED_CALLS or not all(v.get("tool_call_id") for v in blocked):
        metadata = {key: value for key, value in reply.response_metadata.items() if key == "sova"}
        replacement = AIMessage(
            blocked_message,
            name=reply.name,
            usage_metadata=reply.usage_metadata,
            response_metadata=metadata,
        )
        return [replacement], True
    results = []
    for id, name in {v["tool_call_id"]: v["tool_name"] for v in blocked}.items():
        reasons = " ".join(format_reason(v) for v in blocked if v["tool_call_id"] == id)
        content = f"This call was blocked and did not run. {reasons}"
        results.append(ToolMessage(content, tool_call_id=id, name=name, status="error"))
    return [*draft, *results], False
