"""The host's settings, and their resolution for one step."""

import inspect
import logging
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, get_args

from cachetools import LRUCache
from langchain_core.decisions import BaseDecisionModel
from langchain_core.language_models import BaseChatModel

from sova_agent.context import read_context
from sova_agent.embeddings import Embedder, EmbedderLike, resolve_embedder
from sova_agent.errors import InputError
from sova_agent.matching.matcher import Matcher, PrincipleMatcher
from sova_agent.models import unwrap_model
from sova_agent.models.structured_output import StructuredOutputClient
from sova_agent.modes import Mode, resolve_mode
from sova_agent.pack import Action, Manifest
from sova_agent.registry import PackRegistry
from sova_agent.resident import ResidentPrinciples, get_default_inline_budget, load_resident
from sova_agent.scorers.base import Scorer, ScorerAdapter, ScoringStrategy
from sova_agent.scorers.decision_model import DecisionModelScorer
from sova_agent.scorers.llm import LlmScorer
from sova_agent.scorers.similarity import SimilarityScorer
from sova_agent.stores import BaseStore
from sova_agent.verification.base import CheckFunction, Verifier, VerifyScope

_logger = logging.getLogger(__name__)
DEFAULT_BLOCKED_MESSAGE = "I'm sorry, I can't help with that."


@dataclass(frozen=True)
class VerificationConfig:
    """See `create_sova` for the fields."""

    verify: VerifyScope = "off"
    on_violation: Action = "revise"
    max_revisions: int = 2
    checks: Mapping[str, CheckFunction] = field(default_factory=dict)
    verifier: Verifier | None = None
    blocked_message: str = DEFAULT_BLOCKED_MESSAGE

    def __post_init__(self) -> None:
        for name, choices in (("verify", VerifyScope), ("on_violation", Action)):
            if (value := getattr(self, name)) not in get_args(choices):
                raise InputError(f"{name}={value!r} is not one of {', '.join(get_args(choices))}.")
        if self.max_revisions < 0:
            raise InputError(f"max_revisions must be 0 or more, not {self.max_revisions}.")
        if not self.blocked_message.strip():
            raise InputError("blocked_message must not be empty.")
        if self.verifier and self.verify == "off":
            raise InputError("`verifier` is unused while verify='off'. Set it to 'tools' or 'all'.")
        for id, check in self.checks.items():
            if not callable(check) or inspect.iscoroutinefunction(check):
                raise InputError(f"checks['{id}'] must be a sync function that returns a bool.")


@dataclass(frozen=True)
class RunConfig:
    """What one step works with."""

    agent: AgentConfig
    store: BaseStore
    resident: ResidentPrinciples
    mode: Mode
    embedder: Embedder
    judge: StructuredOutputClient | None
    matcher: Matcher


@dataclass
class AgentConfig:
    """The arguments that `create_sova`, `SovaMiddleware` and `verify_message` share."""

    packs: PackRegistry
    mode: str | Mode
    judge: BaseChatModel | None = None
    top_k: int | None = None
    threshold: int | None = None
    key: str = "guidance"
    inline_budget: int | None = None
    scorer: Scorer | BaseDecisionModel | None = None
    embedder: EmbedderLike | None = None
    verification: VerificationConfig = field(default_factory=VerificationConfig)
    audit_text: bool = False

    def __post_init__(self) -> None:
        """Validate now, so that a bad argument does not wait for the first step."""
        resolve_mode(self.mode).with_gate(self.top_k, self.threshold)
        if self.inline_budget is not None and self.inline_budget < 0:
            raise InputError(f"inline_budget must be 0 or more, not {self.inline_budget}.")
        if not isinstance(self.scorer, Scorer | BaseDecisionModel | None):
            raise InputError("scorer must be a BaseDecisionModel or have a `score` method.")
        self._embedder = None if self.embedder is None else resolve_embedder(self.embedder)
        self.warn_once = lru_cache(maxsize=1024)(partial(_logger.warning, "%s"))
        if (ids := list(self.verification.checks)) and not self.packs.loader:
            stores = (self.packs.default, *self.packs.named.values())
            known_ids = {p.id for store in stores for p in store.get_principles(ids)}
            if unknown := [id for id in ids if id not in known_ids]:
                raise InputError(f"`checks` has ids that no pack has: {', '.join(unknown)}.")

    def resolve_run_config(
        self, context: Any, model: BaseChatModel | None, window: int | None
    ) -> RunConfig:
        """Apply a run's context, and read the pack's current version. This blocks on I/O.

        Args:
            context: The run's context: a `SovaContext`, the host's own, or None.
            model: The answering model, which is the judge unless `judge` is set.
            window: Its context window in tokens, if known.
        """
        overrides = read_context(context)
        store = self.packs.get_store(overrides.pack)
        threshold = self.threshold if overrides.threshold is None else overrides.threshold
        preset, top_k = resolve_mode(overrides.mode or self.mode), overrides.top_k or self.top_k
        mode = preset.with_gate(top_k, threshold)
        budget = self.inline_budget
        resident = load_resident(
            store, get_default_inline_budget(window) if budget is None else budget
        )
        if resident.manifest.meanings and self.scorer is None:
            # A defined value covers situations that no principle is near.
            mode = replace(mode, routes=False)
        embedder = self._select_embedder(resident.manifest)
        judge_model = self.judge or model
        judge = None if judge_model is None else _get_judge_client(judge_model)
        matcher = self._create_matcher(
            store, resident.manifest, preset, top_k, threshold, embedder, judge
        )
        return RunConfig(self, store, resident, mode, embedder, judge, matcher)

    def _select_embedder(self, manifest: Manifest) -> Embedder:
        """With several packs, `embedder` serves those that were built with it."""
        has_several = (
            self.packs.loader
            or len(self.packs.named) > 1
            or (self.packs.named and self.packs.default not in self.packs.named.values())
        )
        if self._embedder and (self._embedder.name == manifest.embedder or not has_several):
            return self._embedder
        return resolve_embedder(manifest.embedder)

    def _create_matcher(
        self,
        store: BaseStore,
        manifest: Manifest,
        mode: Mode,
        top_k: int | None,
        threshold: int | None,
        embedder: Embedder,
        judge: StructuredOutputClient | None,
    ) -> Matcher:
        """`top_k` and `threshold` are the user's overrides, which `mode` does not hold yet."""
        is_paper_mode = mode.scorer == "free" or mode.candidates == "top-level"
        if self.scorer is None and (is_paper_mode or manifest.meanings):
            # Imported here, so that the core loads and runs without `sova_agent.paper`.
            from sova_agent.paper.matcher import CommunityMatcher
            from sova_agent.paper.parameters import apply_paper_defaults

            mode = apply_paper_defaults(mode).with_gate(top_k, threshold)
            return CommunityMatcher(store, manifest, mode, embedder, judge)
        mode = mode.with_gate(top_k, threshold)
        scorer: ScoringStrategy
        if isinstance(self.scorer, BaseDecisionModel):
            scorer = DecisionModelScorer(self.scorer)
        elif self.scorer is not None:
            scorer = ScorerAdapter(self.scorer)
        elif mode.scorer == "local" or judge is None:
            scorer = ScorerAdapter(SimilarityScorer())
        else:
            scorer = LlmScorer(judge)
        has_one_call = isinstance(scorer, LlmScorer) and not scorer.client.supports_logprobs
        if has_one_call or self.scorer is not None:
            # One call scores all candidates, so more of them add recall at little cost.
            mode = replace(mode, shown=2 * mode.shown, reach=100)
        return PrincipleMatcher(manifest, mode, embedder, scorer)


# A client learns what its model supports. It holds the model, so the id stays unique.
_judge_clients: LRUCache[int, tuple[BaseChatModel, StructuredOutputClient]] = LRUCache(32)
_judge_clients_lock = threading.Lock()


def _get_judge_client(model: BaseChatModel) -> StructuredOutputClient:
    model = unwrap_model(model)
    with _judge_clients_lock:
        if id(model) not in _judge_clients:
            _judge_clients[id(model)] = (model, StructuredOutputClient(model))
        return _judge_clients[id(model)][1]
