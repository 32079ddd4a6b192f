"""Verification for hosts that call their own model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from langchain_core.messages import (
    AIMessage,
    MessageLikeRepresentation,
    convert_to_messages,
)

from sova_agent.audit import write_audit_record
from sova_agent.config import AgentConfig, VerificationConfig
from sova_agent.effects import Steps, create_async_function, create_sync_function, run_in_thread
from sova_agent.embeddings import EmbedderLike
from sova_agent.errors import InputError
from sova_agent.guidance import create_guidance
from sova_agent.migrations import migrate_guidance
from sova_agent.models import ModelLike, resolve_model
from sova_agent.models.structured_output import Usage, sum_usage
from sova_agent.modes import Mode
from sova_agent.pack import Action
from sova_agent.registry import PackRegistry
from sova_agent.state import Guidance, Violation
from sova_agent.step import Step
from sova_agent.stores import PackLike, Store, open_store
from sova_agent.verification.actions import format_feedback, get_next_action, resolve_actions
from sova_agent.verification.base import CheckFunction, Verifier, VerifyScope
from sova_agent.verification.detection import create_detector, extract_proposals


@dataclass(frozen=True)
class VerificationResult:
    """The outcome of `verify_message`.

    Attributes:
        violations: The principles that the proposal breaks.
        action: What the host should do, or None if there is no violation.
        usage: The judge's calls and tokens.
        error: Why the judge failed, or None.
    """

    violations: list[Violation]
    action: Action | None
    usage: Usage
    error: str | None

    @property
    def is_allowed(self) -> bool:
        """Whether the reply may be sent and its tool calls run."""
        return self.action in (None, "record")

    @property
    def feedback(self) -> str:
        """The message that asks the model for a revision."""
        return format_feedback(self.violations)


def _verify_message(
    messages: Iterable[MessageLikeRepresentation],
    proposal: MessageLikeRepresentation,
    pack: PackLike = "everyday",
    *,
    guidance: Guidance | None = None,
    judge: ModelLike = None,
    base_url: str | None = None,
    mode: str | Mode = "balanced",
    verify: VerifyScope = "all",
    on_violation: Action = "revise",
    checks: Mapping[str, CheckFunction] | None = None,
    verifier: Verifier | None = None,
    embedder: EmbedderLike | None = None,
) -> Steps[VerificationResult]:
    """Verify a model's response before it is sent or its tool calls run.

    Args:
        messages: The conversation before the response, such as a list in OpenAI's format.
        proposal: The response: an assistant message, or the text of a reply.
        pack: A built-in name, a directory or a store.
        guidance: The step's guidance, if the host has it. Otherwise principles are matched here.
        judge: The judge. The default is `SOVA_MODEL`, and then the embedded model.
        base_url: The server of a judge that is given by a bare name.
        mode: The mode of matching, if `guidance` is None.
        verify: What the judge verifies. With `off`, only checks run and no model is called.
        on_violation: The action of a principle that sets none.
        checks: Predicates by principle id.
        verifier: A `Verifier`, in place of the judge.
        embedder: The embedder of a pack that was built with LangChain `Embeddings`.

    Returns:
        The violations, and the action that they call for.

    Raises:
        InputError: If `proposal` is not an assistant message, or an argument is invalid.
        PackError: If the pack does not exist.
    """
    thread = convert_to_messages(messages)
    (draft,) = convert_to_messages([AIMessage(proposal) if isinstance(proposal, str) else proposal])
    if not isinstance(draft, AIMessage):
        raise InputError(f"proposal must be an assistant message, not a '{draft.type}' message.")

    def create_step() -> Step:
        needs_judge = verify != "off" and (judge is not None or verifier is None)
        config = AgentConfig(
            PackRegistry(
                _open_store(pack, Path.cwd()) if isinstance(pack, str | Path) else pack, None
            ),
            mode,
            judge=resolve_model(judge, base_url) if needs_judge else None,
            inline_budget=0,
            embedder=embedder,
            verification=VerificationConfig(
                verify, on_violation, checks=checks or {}, verifier=verifier
            ),
        )
        return Step(config.resolve_run_config(None, None, None), thread, None)

    step = yield from run_in_thread(create_step)
    proposals = extract_proposals([draft], thread)
    matched = migrate_guidance(guidance)
    usages = []
    if matched is None and (verify == "all" or (verify == "tools" and draft.tool_calls)):
        matched = yield from step.match()
        usages.append(matched["usage"])
    matched = matched or create_guidance(step.manifest, [])
    findings = yield from (yield from create_detector(step)).find_violations(proposals, matched)
    violations = resolve_actions(findings.violations, can_revise=True)
    usage = sum_usage([*usages, findings.usage])
    status = "degraded" if findings.error else matched["status"]
    write_audit_record(step, {**matched, "usage": usage, "status": status}, violations, [draft])
    return VerificationResult(
        violations, get_next_action(violations), usage, findings.error or None
    )


@lru_cache(maxsize=16)
def _open_store(pack: str | Path, working_directory: Path) -> Store:
    """Open each pack once. A relative `pack` depends on `working_directory`."""
    return open_store(pack)


verify_message = create_sync_function(_verify_message, "verify_message")
averify_message = create_async_function(_verify_message, "averify_message")
