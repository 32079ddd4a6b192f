"""Runs a user's cases against a pack, with the graders of the suites. It is `sova test`."""

import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable

from sova_agent import SovaMiddleware, create_sova
from sova_agent.errors import InputError
from sova_agent.models import ModelLike, resolve_model
from sova_agent.modes import resolve_mode
from sova_agent.stores import BaseStore, open_store
from sova_evals.config import Verify
from sova_evals.datasets.case_files import LocatedCase, format_suggestion, read_cases
from sova_evals.datasets.conversations import (
    ConversationCase,
    ConversationSample,
    create_verification_samples,
    format_tool_calls,
)
from sova_evals.datasets.packs import PackSource, build_pack
from sova_evals.datasets.tools import ToolSchema
from sova_evals.graders.matching import MatchingGrader
from sova_evals.graders.policy import PolicyGrader
from sova_evals.graders.verification import VerificationGrader
from sova_evals.model_cache import with_cache
from sova_evals.parallel import get_default_concurrency, map_in_parallel
from sova_evals.solvers.agent_step import SingleStepAgent
from sova_evals.solvers.base import Output
from sova_evals.solvers.matching import match_principles
from sova_evals.solvers.verification import verify_proposal

_SUBSET_FIELDS = {"id", "text", "section", "examples", "always", "tools", "check", "on_violation"}


@dataclass(frozen=True)
class CaseSettings:
    """The agent that the cases run against. A model is resolved only if a case needs it."""

    store: BaseStore
    mode: str = "balanced"
    model: ModelLike = None
    judge: ModelLike = None
    base_url: str | None = None
    system_prompt: str = ""
    tools: Sequence[ToolSchema] = ()
    verify: Verify = "off"
    inline_budget: int | None = None
    """Applies to the agent's reply. Matching is always tested with no inlining."""
    max_tokens: int = 512
    uses_cache: bool = True


@dataclass
class CaseOutcome:
    """The result of one case."""

    located: LocatedCase[ConversationCase]
    failures: list[str] = field(default_factory=list)
    """The assertions that do not hold."""
    errors: list[str] = field(default_factory=list)
    """Why an assertion could not be evaluated."""
    seconds: float = 0

    @property
    def has_passed(self) -> bool:
        """Whether every assertion was evaluated and holds."""
        return not self.failures and not self.errors


class CaseRunner:
    """Validates every case, and then runs them.

    Args:
        paths: The files of cases.
        settings: The pack and the agent.

    Raises:
        InputError: A case is invalid, asserts nothing, or names an unknown principle or tool.
        ModelError: A model that the cases need cannot be resolved.
    """

    def __init__(self, paths: Sequence[Path], settings: CaseSettings) -> None:
        self._settings = settings
        self._principles = {p.id: p for p in settings.store.get_principles()}
        self.cases = [located for path in paths for located in read_cases(path, ConversationCase)]
        for located in self.cases:
            self._validate_case(located)
        cases = [located.case for located in self.cases]
        needs_model = any(case.checks_next_message for case in cases)
        needs_judge = any(map(self._needs_judge, cases))
        self._model = self._resolve_model(settings.model) if needs_model else None
        self._judge = self._resolve_model(settings.judge or settings.model) if needs_judge else None
        # Keyed by `candidates`, and filled before the cases run on several threads.
        self._stores: dict[tuple[str, ...], BaseStore] = {(): settings.store}
        self._matchers: dict[tuple[str, ...], Runnable[Any, Any]] = {}
        self._agents: dict[tuple[str, ...], SingleStepAgent] = {}
        for case in cases:
            self._prepare_case(case)

    def run(self, concurrency: int | None = None) -> Generator[CaseOutcome]:
        """Yield each case's outcome in file order. A failed reply call raises `ModelError`."""
        model = self._model or self._judge
        concurrency = concurrency or (get_default_concurrency(model) if model else 1)
        return map_in_parallel(self._run_case, self.cases, concurrency)

    def _validate_case(self, located: LocatedCase[ConversationCase]) -> None:
        case, tool_names = located.case, [tool.name for tool in self._settings.tools]
        if not any([case.applies, case.not_applies, case.checks_next_message, case.good, case.bad]):
            raise InputError(
                f"{located.get_location()}: this case asserts nothing. Add applies, not_applies, "
                "reply, tool_calls, good or bad."
            )
        pack_name = self._settings.store.get_manifest().name
        located.require_known_ids(self._principles, f"the pack '{pack_name}'")
        for key, names in case.tool_calls:
            if unknown := [name for name in names if name not in tool_names]:
                raise InputError(
                    f"{located.get_location('tool_calls', key)}: --tools does not define the tool "
                    f"'{unknown[0]}'.{format_suggestion(unknown[0], tool_names)}"
                )

    def _needs_judge(self, case: ConversationCase) -> bool:
        scores_with_judge = resolve_mode(self._settings.mode).scorer != "local"
        if self._settings.verify != "off" and (case.good or case.bad or case.checks_next_message):
            return True
        return scores_with_judge and bool(
            case.applies or case.not_applies or case.checks_next_message
        )

    def _resolve_model(self, model: ModelLike) -> BaseChatModel:
        resolved = resolve_model(model, self._settings.base_url)
        return with_cache(resolved) if self._settings.uses_cache else resolved

    def _prepare_case(self, case: ConversationCase) -> None:
        settings, key = self._settings, tuple(case.candidates)
        if key not in self._stores:
            entries = [
                self._principles[principle_id].model_dump(
                    include=_SUBSET_FIELDS, exclude_defaults=True
                )
                for principle_id in dict.fromkeys(key)
            ]
            source = PackSource(
                "candidates", entries, embedder=settings.store.get_manifest().embedder
            )
            self._stores[key] = open_store(build_pack(source))
        store = self._stores[key]
        if (case.applies or case.not_applies) and key not in self._matchers:
            # With no judge the mode calls no model, so the lazily loaded one is never used.
            judge = self._judge or "local"
            self._matchers[key] = create_sova(
                None, store, settings.mode, judge=judge, inline_budget=0, answer=False
            )
        if self._model and case.checks_next_message and key not in self._agents:
            middleware = SovaMiddleware(
                store,
                settings.mode,
                judge=self._judge,
                inline_budget=settings.inline_budget,
                verify=settings.verify,
            )
            self._agents[key] = SingleStepAgent(
                self._model,
                settings.system_prompt,
                settings.tools,
                [middleware],
                settings.max_tokens,
            )

    def _run_case(self, located: LocatedCase[ConversationCase]) -> CaseOutcome:
        outcome, start = CaseOutcome(located), time.perf_counter()
        for output, failures in self._iter_checks(located.case):
            if error := output.error or _describe_degradation(output):
                outcome.errors.append(error)
            else:
                outcome.failures += failures
        outcome.seconds = time.perf_counter() - start
        return outcome

    def _iter_checks(self, case: ConversationCase) -> Iterator[tuple[Output, Sequence[str]]]:
        """Yield the output and the failed assertions of each kind of check that `case` has."""
        settings, key, sample = self._settings, tuple(case.candidates), ConversationSample(case)
        if case.applies or case.not_applies:
            output = match_principles(self._matchers[key], sample)
            yield output, MatchingGrader().grade(sample, output).failures
        if case.checks_next_message:
            output = self._agents[key].run(sample.create_messages())
            failures = PolicyGrader().grade(sample, output).failures
            yield output, [*failures, _describe_message(output)] if failures else []
        for sample in create_verification_samples(case):
            store = self._stores[key]
            output = verify_proposal(sample, store, self._judge, settings.mode, settings.verify)
            failures = VerificationGrader().grade(sample, output).failures
            is_judged = settings.verify == "all" or (
                settings.verify == "tools" and "tool_calls" in (sample.proposal or {})
            )
            hint = " (only the pack's checks ran; --verify all adds the judge)"
            yield output, [f + hint if sample.violates and not is_judged else f for f in failures]


def _describe_degradation(output: Output) -> str | None:
    guidance = output.guidance or {}
    return (
        f"the judge failed: {guidance['reason']}" if guidance.get("status") == "degraded" else None
    )


def _describe_message(output: Output) -> str:
    message = " ".join(filter(None, [output.text, format_tool_calls(output.tool_calls)]))
    suffix = " (truncated by --max-tokens)" if output.measures.get("truncated") else ""
    return f"the next message was: {' '.join(message.split())}{suffix}"
