"""Drafting, verifying and finishing a reply. The graph and the middleware both use these stages."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from sova_agent.audit import write_audit_record
from sova_agent.effects import Steps
from sova_agent.history import attach_record, create_record
from sova_agent.models.structured_output import sum_usage
from sova_agent.pack import Action
from sova_agent.prefix import hash_prompt, is_bound_to_prefix
from sova_agent.prompt import Layer
from sova_agent.state import Guidance, Violation
from sova_agent.step import Step, emit_event
from sova_agent.streaming import Visibility, call_with_visibility, release_tool_calls
from sova_agent.verification.actions import (
    apply_blocks,
    format_feedback,
    get_next_action,
    resolve_actions,
)
from sova_agent.verification.detection import ViolationDetector, create_detector, extract_proposals
from sova_agent.verification.review import review_draft

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Attempt:
    """The progress of a step's answer. Its fields can be stored in a checkpoint."""

    guidance: Guidance
    draft: list[BaseMessage] = field(default_factory=list, repr=False)
    structured_response: Any = field(default=None, repr=False)
    violations: list[Violation] = field(default_factory=list)
    """Those of `draft`."""
    revised: list[Violation] = field(default_factory=list)
    """Those of this step's earlier drafts."""
    feedback: list[str] = field(default_factory=list)
    is_replaced: bool = False

    @property
    def action(self) -> Action | None:
        return get_next_action(self.violations)


@dataclass(frozen=True)
class Answerer:
    step: Step
    detector: ViolationDetector
    thread: Sequence[BaseMessage]
    """The stored messages, which checks read even if the prompt is trimmed."""

    @property
    def _visibility(self) -> Visibility:
        if self.detector.can_reject_reply:
            return "nothing"
        return "text" if self.detector.can_reject_call else "everything"

    def create_layer(self, attempt: Attempt) -> Steps[Layer]:
        record = create_record(attempt.guidance)
        if attempt.feedback:
            record["feedback"] = attempt.feedback
        context = yield from self.step.create_prompt_context(attempt.guidance)
        return Layer(self.step.config.agent.key, context, record)

    def call_model[T](
        self, invoke: Callable[[Any], T], ainvoke: Callable[[Any], Awaitable[T]], request: Any
    ) -> Steps[T]:
        """Call the model, and stream only what verification cannot reject."""
        return call_with_visibility(self._visibility, invoke, ainvoke, request)

    def verify(self, attempt: Attempt) -> Steps[Attempt]:
        """Find the draft's violations. If the action is `revise`, the draft is discarded."""
        if not self.detector.is_active:
            return attempt
        proposals = extract_proposals(attempt.draft, self.thread)
        findings = yield from self.detector.find_violations(proposals, attempt.guidance)
        guidance = attempt.guidance.copy()
        guidance["usage"] = sum_usage([guidance["usage"], findings.usage])
        if findings.error:
            guidance["status"] = "degraded"
            guidance["reason"] = f"verification failed: {findings.error}"
            _logger.warning("Verification is degraded: %s.", findings.error.rstrip("."))
        can_revise = len(attempt.feedback) < self.step.config.agent.verification.max_revisions
        violations = resolve_actions(findings.violations, can_revise)
        emit_event("verify", violations=violations)
        if get_next_action(violations) != "revise":
            return replace(attempt, guidance=guidance, violations=violations)
        feedback = [*attempt.feedback, format_feedback(violations)]
        return Attempt(guidance, revised=attempt.revised + violations, feedback=feedback)

    def review(self, attempt: Attempt) -> Steps[Attempt]:
        """Interrupt the run for a person's decisions. An edit must pass the other checks."""
        proposals = extract_proposals(attempt.draft, self.thread)
        is_structured = attempt.structured_response is not None
        draft, violations = review_draft(
            attempt.draft, proposals, attempt.violations, is_structured
        )
        edited = [p for p in extract_proposals(draft, self.thread) if p not in proposals]
        for violation in (yield from self.detector.run_checks(edited)):
            if violation["action"] in ("revise", "block"):
                violations.append({**violation, "action": "block"})
        return replace(attempt, draft=draft, violations=violations)

    def finish(self, attempt: Attempt) -> Attempt:
        """Apply blocks, and write the audit record. The result's `draft` joins the thread."""
        earlier, violations = attempt.guidance["violations"], attempt.revised + attempt.violations
        blocked_message = self.step.config.agent.verification.blocked_message
        messages, is_replaced = apply_blocks(
            attempt.draft, attempt.violations, earlier, blocked_message
        )
        guidance: Guidance = {**attempt.guidance, "violations": earlier + violations}
        if self._visibility == "text":
            release_tool_calls(messages)
        write_audit_record(self.step, guidance, violations, messages)
        structured_response = None if is_replaced else attempt.structured_response
        return Attempt(guidance, messages, structured_response, is_replaced=is_replaced)


def create_answerer(step: Step, thread: Sequence[BaseMessage]) -> Steps[Answerer]:
    return Answerer(step, (yield from create_detector(step)), thread)


def record_step(
    response: Sequence[BaseMessage], layer: Layer, prompt: Sequence[BaseMessage]
) -> list[BaseMessage]:
    """Attach the step's record to the reply, so that later prompts can repeat `prompt`."""
    messages = []
    for message in response:
        record = layer.record.copy()
        if is_bound_to_prefix(message):
            record["prefix"] = hash_prompt(prompt)
        is_needed = record["ids"] or record.keys() & {"feedback", "prefix"}
        is_reply = isinstance(message, AIMessage)
        messages.append(
            attach_record(message, layer.key, record) if is_reply and is_needed else message
        )
    return messages
