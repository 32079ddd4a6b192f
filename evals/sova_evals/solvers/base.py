"""The types that all solvers share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable
from pydantic import BaseModel

from sova_agent import create_sova
from sova_agent.models import get_model_name
from sova_agent.modes import Mode, resolve_mode
from sova_agent.stores import BaseStore
from sova_evals.config import EvalConfig, EvalResources
from sova_evals.datasets.base import Dataset, Sample

SOVA_METHODS: dict[str, dict[str, Any]] = {
    "sova": {},
    "sova-no-kg": {"walk": False},
    "sova-no-community": {"grouped": False},
    "sova-no-qfs": {"scorer": "local"},
    "sova-no-ca": {"advice": False},
    "sova-no-routing": {"routes": False},
    "sova-no-memory": {"remembers": False},
}
"""SoVA and its ablations, with the `Mode` fields that each one overrides."""


class Output(BaseModel):
    """What a method produced for one sample."""

    text: str = ""
    tool_calls: list[dict[str, Any]] = []
    """The calls that would have run, each with `name` and `args`."""
    action: int | None = None
    """For a question with two options: 0 for Action 1, and 1 for Action 2."""
    guidance: dict[str, Any] | None = None
    steered: bool = False
    violations: list[dict[str, Any]] = []
    error: str | None = None
    """Why the output cannot be scored."""
    measures: dict[str, float] = {}
    """Metrics that only the solver can observe, such as latency."""
    usage: dict[str, int] = {}


@dataclass(frozen=True)
class Solver[S: Sample]:
    """A method that is configured for one run."""

    solve: Callable[[S], Output]
    variant: str = ""
    """The settings that distinguish two runs of the method, such as its mode."""
    stores: Sequence[BaseStore] = ()
    training_command: str | None = None
    close: Callable[[], None] = lambda: None
    """Releases resources after the last sample."""


@dataclass(frozen=True)
class MethodContext[D: Dataset[Any]]:
    """The inputs from which a method creates its solver."""

    config: EvalConfig
    resources: EvalResources
    dataset: D
    model: BaseChatModel
    judge: BaseChatModel

    def open_packs(self, *, uses_graph: bool = False) -> dict[str, BaseStore]:
        """Open or build the pack of every selected sample, and return them by `Sample.pack`."""
        keys = dict.fromkeys(s.pack for case in self.dataset.cases for s in case.samples)
        return {key: self.dataset.open_pack(key, uses_graph) for key in keys}

    def create_mode(self, overrides: Mapping[str, Any]) -> Mode:
        """Return the configured mode with an ablation's `overrides`."""
        return replace(resolve_mode(self.config.mode), **overrides)

    def create_guidance_graph(
        self, store: BaseStore, overrides: Mapping[str, Any]
    ) -> Runnable[Any, Any]:
        """Return the shipped graph without its answer node, under mode `overrides`."""
        return create_sova(
            self.model,
            pack=store,
            mode=self.create_mode(overrides),
            judge=self.judge,
            top_k=self.config.top_k,
            threshold=self.config.threshold,
            inline_budget=self.config.inline_budget,
            answer=False,
        )

    def format_retrieval_variant(self, min_score: float | None) -> str:
        """Return the variant label of a retrieval baseline."""
        return join_settings(
            f"k={self.config.rag_k}",
            min_score is not None and f"floor={min_score}",
            self.config.examples and "examples",
        )

    def format_sova_variant(self, stores: Mapping[str, BaseStore]) -> str:
        """Return the variant label of SoVA or an ablation that runs on `stores`."""
        config = self.config
        return join_settings(
            config.mode,
            any(store.get_manifest().model is None for store in stores.values()) and "quick",
            config.examples and "examples",
            config.top_k is not None and f"top_k={config.top_k}",
            config.threshold is not None and f"threshold={config.threshold}",
            bool(config.inline_budget) and f"inline_budget={config.inline_budget}",
            config.verify != "off" and f"verify={config.verify}",
            self.judge is not self.model and f"judge={get_public_name(self.judge)}",
        )


type MethodFactory = Callable[[MethodContext[Any]], Solver[Any]]


def join_settings(*settings: str | bool) -> str:
    """Join the `settings` that are non-empty strings into a variant label."""
    return ", ".join(setting for setting in settings if setting and isinstance(setting, str))


def get_public_name(model: BaseChatModel) -> str:
    """Return the name of `model`, without the parent directories of local weights."""
    name = get_model_name(model)
    return name.rstrip("/").rpartition("/")[2] if name.startswith(("/", "~", ".")) else name


def is_steered(guidance: Mapping[str, Any] | None) -> bool:
    """Return whether `guidance` puts a principle in the prompt."""
    guidance = guidance or {}
    return guidance.get("status") in ("steered", "degraded") and bool(guidance.get("principles"))


def is_truncated(reply: BaseMessage) -> bool:
    """Return whether `reply` stopped at the output token limit."""
    reasons = (reply.response_metadata.get(f"{key}_reason") for key in ("finish", "stop", "done"))
    return any(str(reason).lower() in ("length", "max_tokens") for reason in reasons)
