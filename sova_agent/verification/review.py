"""Asks a person about a draft, with LangChain's human-in-the-loop payload."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from langchain.agents.middleware.human_in_the_loop import (
    ActionRequest,
    ApproveDecision,
    DecisionType,
    EditDecision,
    HITLRequest,
    RejectDecision,
    ReviewConfig,
)
from langchain_core.messages import AIMessage, BaseMessage
from langgraph.types import interrupt
from pydantic import AfterValidator, Discriminator, Field, ValidationError, create_model

from sova_agent.errors import InputError
from sova_agent.messages import replace_content
from sova_agent.state import Violation
from sova_agent.verification.actions import format_reason
from sova_agent.verification.base import Proposal

REPLY_ACTION_NAME = "reply"
type _Decision = Annotated[ApproveDecision | EditDecision | RejectDecision, Discriminator("type")]


def review_draft(
    draft: Sequence[BaseMessage],
    proposals: Sequence[Proposal],
    violations: Sequence[Violation],
    is_structured: bool,
) -> tuple[list[BaseMessage], list[Violation]]:
    """Interrupt the run, then apply one decision to each proposal that needs review.

    Returns:
        The draft with any edits, and `violations` with each `decision`.

    Raises:
        InputError: If the decisions do not fit the request. The run can be resumed again.
    """
    pending = {v.get("tool_call_id") for v in violations if v["action"] == "interrupt"}
    reviewed = {_get_id(p): p for p in proposals if _get_id(p) in pending}
    requests, configs = [], []
    for id, proposal in reviewed.items():
        name = proposal.tool_name or REPLY_ACTION_NAME
        args = dict(proposal.arguments) if proposal.tool_name else {"text": proposal.text}
        reasons = [format_reason(v) for v in violations if v.get("tool_call_id") == id]
        allowed: list[DecisionType] = ["approve", "edit", "reject"]
        if id is None and is_structured:
            allowed.remove("edit")
        requests.append(ActionRequest(name=name, args=args, description="\n".join(reasons)))
        configs.append(ReviewConfig(action_name=name, allowed_decisions=allowed))
    request = HITLRequest(action_requests=requests, review_configs=configs)
    decisions = dict(zip(reviewed, _request_decisions(request), strict=True))

    edited = list(draft)
    for id, decision in decisions.items():
        if decision["type"] == "edit":
            edited = [_apply_edit(message, id, decision["edited_action"]) for message in edited]
    return edited, [_apply_decision(v, decisions.get(v.get("tool_call_id"))) for v in violations]


def _get_id(proposal: Proposal) -> str | None:
    return proposal.tool_call_id if proposal.tool_name else None


def _request_decisions(request: HITLRequest) -> list[Mapping[str, Any]]:
    configs = request["review_configs"]

    def validate(decisions: list[Any]) -> list[Any]:
        for decision, config in zip(decisions, configs, strict=True):
            if decision["type"] not in config["allowed_decisions"]:
                raise ValueError(f"'{decision['type']}' is not allowed for structured output")
            is_reply_edit = (
                decision["type"] == "edit" and config["action_name"] == REPLY_ACTION_NAME
            )
            if is_reply_edit and not isinstance(decision["edited_action"]["args"].get("text"), str):
                raise ValueError("an edited reply needs a string in args['text']")
        return decisions

    length = Field(min_length=len(configs), max_length=len(configs))
    field: Any = Annotated[list[_Decision], length, AfterValidator(validate)]
    # LangGraph stores a resume value only if it passes this schema, so a mistake can be corrected.
    schema: Any = create_model("HITLResponse", decisions=field)
    try:
        response: Any = interrupt(request, response_schema=schema)
        return list(response.decisions)
    except ValidationError as error:
        raise InputError(
            f"The resume value must be {{'decisions': [...]}} with {len(configs)} of approve, edit "
            f"or reject: {error.errors()[0]['msg']}."
        ) from None


def _apply_edit(message: BaseMessage, id: str | None, action: Mapping[str, Any]) -> BaseMessage:
    if not isinstance(message, AIMessage):
        return message
    if id is None:
        return replace_content(message, action["args"]["text"])
    changes = {"name": action["name"], "args": action["args"]}
    calls = [{**call, **changes} if call["id"] == id else call for call in message.tool_calls]
    return message.model_copy(update={"tool_calls": calls})


def _apply_decision(violation: Violation, decision: Mapping[str, Any] | None) -> Violation:
    if decision is None or violation["action"] != "interrupt":
        return violation
    decided: Violation = {**violation, "decision": decision["type"]}
    if decision["type"] == "reject":
        comment = decision.get("message", "")
        decided["explanation"] = (
            f"{violation['explanation']} A reviewer rejected it. {comment}".strip()
        )
    return decided
