"""Finds the violations of a draft: which principles govern it, and which of them it breaks."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from sova_agent.effects import Steps, run_concurrently, run_in_thread
from sova_agent.embeddings.calibration import PROPOSAL_SIMILARITY
from sova_agent.errors import InputError
from sova_agent.guidance import get_matched
from sova_agent.matching.query import (
    MAX_READ_LENGTH,
    create_query,
    format_transcript,
    read_entries,
    truncate_middle,
)
from sova_agent.messages import get_text, replace_surrogates
from sova_agent.models.structured_output import Usage, sum_usage
from sova_agent.pack import Action, Principle
from sova_agent.resident import get_link_ids, load_linked
from sova_agent.state import Guidance, Violation
from sova_agent.step import Step
from sova_agent.verification.base import Proposal, VerifierAdapter, VerifierResult, VerifierStrategy
from sova_agent.verification.llm import LlmVerifier
from sova_agent.verification.programmatic import is_governed_by, run_checks

_MAX_EARLIER_TURNS = 12
_MAX_ENTRY_LENGTH = 4_000
_MAX_UNCONDITIONAL = 12
_RETRIEVED_COUNT = 2


@dataclass(frozen=True)
class Findings:
    violations: list[Violation]
    usage: Usage
    error: str
    """Why the judge failed, or empty."""


def extract_proposals(
    draft: Sequence[BaseMessage], thread: Sequence[BaseMessage]
) -> list[Proposal]:
    """Split a model response into its reply and its tool calls.

    A call that `draft` already answers is structured output, which counts as the reply.
    """
    answered_ids = {message.tool_call_id for message in draft if isinstance(message, ToolMessage)}
    texts, calls = [], []
    for message in draft:
        if isinstance(message, AIMessage):
            texts.append(get_text(message))
            for call in message.tool_calls:
                text = replace_surrogates(json.dumps(call["args"], ensure_ascii=False, default=str))
                if call["id"] in answered_ids:
                    texts.append(text)
                else:
                    id = call["id"] or ""
                    calls.append(
                        Proposal("tool_call", text, thread, call["name"], call["args"], id)
                    )
    reply = "\n".join(filter(None, texts))
    return [Proposal("reply", reply, thread, is_final=not calls)] * (
        bool(reply) or not calls
    ) + calls


class ViolationDetector:
    """Verifies the drafts of one step. Create it with `create_detector`."""

    def __init__(self, step: Step, checked: Sequence[Principle]) -> None:
        self._step, self._checked = step, checked
        self._config = config = step.config.agent.verification
        enforcing = [p for p in checked if self._get_action(p) != "record"]
        overriding = [*checked, *step.config.resident.enforced]
        actions = {config.on_violation, *map(self._get_action, overriding)}
        self.is_active = bool(checked) or config.verify != "off"
        self.can_reject_reply = any(not p.tools for p in enforcing) or (
            config.verify == "all" and actions != {"record"}
        )
        self.can_reject_call = any(p.tools for p in enforcing) or config.verify != "off"
        self.can_interrupt = self.is_active and "interrupt" in actions

    def _get_action(self, principle: Principle) -> Action:
        return principle.on_violation or self._config.on_violation

    def report_unknown_tools(self, tool_names: Collection[str]) -> None:
        """Log the tools that the pack names and the agent lacks, since their checks never run."""
        named = {
            (name, principle.id)
            for principle in self._step.config.resident.enforced
            for name in (
                *principle.tools,
                *(principle.check.after_tools if principle.check else ()),
            )
        }
        for name, id in sorted(named):
            if name not in tool_names:
                self._step.config.agent.warn_once(
                    f"The principle '{id}' of pack '{self._step.manifest.name}' names the tool "
                    f"'{name}', which the agent does not have. Its tools are: "
                    f"{', '.join(sorted(tool_names)) or 'none'}."
                )

    def run_checks(self, proposals: Sequence[Proposal]) -> Steps[list[Violation]]:
        """Run the programmatic checks alone."""
        violations: list[Violation] = []
        for proposal in proposals if self._checked else []:
            failures = yield from run_in_thread(
                run_checks, proposal, self._checked, self._config.checks
            )
            violations += self._create_violations(proposal, failures, self._checked)
        return violations

    def find_violations(self, proposals: Sequence[Proposal], guidance: Guidance) -> Steps[Findings]:
        """Run the checks, then the judge on each proposal in scope that they did not stop."""
        violations = yield from self.run_checks(proposals)
        stopped = {v.get("tool_call_id") for v in violations if v["action"] in ("revise", "block")}
        scope = {"off": (), "tools": ("tool_call",), "all": ("tool_call", "reply")}[
            self._config.verify
        ]
        tasks = [
            self._run_judge(proposal, guidance)
            for proposal in proposals
            if proposal.target in scope
            and proposal.text
            and (proposal.tool_call_id if proposal.tool_name else None) not in stopped
        ]
        results = (yield from run_concurrently(tasks)) if tasks else []
        seen = {(v["principle_id"], v.get("tool_call_id")) for v in violations}
        judged = [v for findings in results for v in findings.violations]
        violations += [
            v
            for v in judged
            if v["action"] == "block" or (v["principle_id"], v.get("tool_call_id")) not in seen
        ]
        error = next((findings.error for findings in results if findings.error), "")
        return Findings(violations, sum_usage([findings.usage for findings in results]), error)

    def _run_judge(self, proposal: Proposal, guidance: Guidance) -> Steps[Findings]:
        principles, search_error = yield from self._find_governing(proposal, guidance)
        if not principles:
            return Findings([], sum_usage([]), search_error)
        entries = read_entries(self._step.messages, _MAX_EARLIER_TURNS)
        conversation = format_transcript(
            entries, lambda e: truncate_middle(e.text, _MAX_ENTRY_LENGTH)
        )
        result: VerifierResult = yield from self._create_verifier(guidance).verify_steps(
            conversation, replace(proposal, messages=self._step.messages), principles
        )
        violations = self._create_violations(proposal, result.explanations, principles)
        if result.error:
            is_call = proposal.target == "tool_call"
            blocking = [p for p in principles if is_call or self._get_action(p) == "block"][:1]
            failure = {
                p.id: "It could not be verified, because the judge failed." for p in blocking
            }
            if not any(violation["action"] in ("revise", "block") for violation in violations):
                failed = self._create_violations(proposal, failure, blocking)
                violations += [{**violation, "action": "block"} for violation in failed]
        return Findings(violations, result.usage, result.error or search_error)

    def _create_verifier(self, guidance: Guidance) -> VerifierStrategy:
        if self._config.verifier:
            return VerifierAdapter(self._config.verifier)
        if self._step.config.judge is None:
            raise InputError(f"verify='{self._config.verify}' needs `judge` or `verifier`.")
        scores = {principle["id"]: principle["score"] for principle in get_matched(guidance)}
        return LlmVerifier(self._step.config.judge, scores)

    def _find_governing(
        self, proposal: Proposal, guidance: Guidance
    ) -> Steps[tuple[list[Principle], str]]:
        """Bound by `tools`, matched, `always`, unconditional, or retrieved by the proposal."""
        step, resident = self._step, self._step.config.resident
        bound = [p for p in resident.enforced if p.tools and is_governed_by(proposal, p)]
        matched = yield from step.load_principles([p["id"] for p in guidance["principles"]])
        text = f"{proposal.tool_name.replace('_', ' ')} {proposal.text}".strip()
        query = create_query([HumanMessage(truncate_middle(text, MAX_READ_LENGTH["user"]))])
        ranked, error = yield from step.search(query)
        retrieved = [
            item.match.principle
            for item in ranked[:_RETRIEVED_COUNT]
            if item.similarity >= PROPOSAL_SIMILARITY
        ]
        principles = bound + matched + resident.unconditional[:_MAX_UNCONDITIONAL] + retrieved
        if any(map(get_link_ids, principles)):
            principles += yield from run_in_thread(load_linked, step.config.store, principles)
        return list({principle.id: principle for principle in principles}.values()), error

    def _create_violations(
        self, proposal: Proposal, explanations: Mapping[str, str], principles: Sequence[Principle]
    ) -> list[Violation]:
        violations = []
        for principle in principles:
            if principle.id in explanations:
                violation = Violation(
                    principle_id=principle.id,
                    principle_text=principle.text,
                    target=proposal.target,
                    explanation=explanations[principle.id],
                    action=self._get_action(principle),
                )
                if proposal.target == "tool_call":
                    violation["tool_name"] = proposal.tool_name
                    violation["tool_call_id"] = proposal.tool_call_id
                violations.append(violation)
        return violations


def create_detector(step: Step) -> Steps[ViolationDetector]:
    """Load the principles that have a `check` or a Python predicate."""
    config = step.config
    ids = list(config.agent.verification.checks)
    with_function = yield from step.load_principles(ids)
    if config.store is config.agent.packs.default and len(with_function) < len(ids):
        missing = sorted(set(ids) - {principle.id for principle in with_function})
        config.agent.warn_once(
            f"The pack '{step.manifest.name}' lacks these ids of `checks`: {missing}."
        )
    with_check = [principle for principle in config.resident.enforced if principle.check]
    return ViolationDetector(step, list({p.id: p for p in with_check + with_function}.values()))
