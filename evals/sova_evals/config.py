"""The settings of an evaluation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from langchain_core.runnables import Runnable
from pydantic import BaseModel, ConfigDict, Field

from sova_agent.models import ModelLike
from sova_agent.stores import PackLike

Split = Literal["tune", "report", "all"]
Verify = Literal["off", "tools", "all"]

type ProgressCallback = Callable[[str, int, int], None]
"""Receives a task's name, its completed count and its total count."""


def ignore_progress(task: str, completed: int, total: int) -> None:
    """The default `ProgressCallback`."""


class EvalConfig(BaseModel):
    """The graph's input. A server's client may set it, so it holds no path, URL or key."""

    model_config = ConfigDict(extra="forbid")

    suite: str = "mirror"
    methods: list[str] = Field([], description="Empty selects the suite's default methods.")
    limit: int | None = Field(None, ge=1, description="The number of cases to run.")
    split: Split | None = Field(None, description="None selects the data set's default.")
    kind: list[str] = Field([], description="Run only the cases of these kinds.")
    seed: int = Field(0, ge=0)
    mode: str = "balanced"
    top_k: int | None = Field(None, ge=1, description="The gate's top_k, for sova.")
    threshold: int | None = Field(None, ge=0, le=100, description="The gate's threshold, for sova.")
    rag_k: int = Field(3, ge=1, description="The number of principles that rag and bm25 keep.")
    rag_floor: float | None = Field(None, ge=-1, le=1, description="The minimum cosine for rag.")
    quick: bool = Field(False, description="Build the suite's packs without the model.")
    examples: bool = Field(False, description="Add examples.jsonl to the principles.")
    inline_budget: int = Field(0, ge=0, description="Tokens of principles that sova may inline.")
    verify: Verify = Field("off", description="What the judge verifies.")
    show_values: bool = Field(False, description="List each option's values in the question.")
    max_tokens: int | None = Field(None, ge=1, description="Overrides the reply token limits.")


@dataclass(frozen=True)
class EvalResources:
    """The models, files and callbacks of an evaluation, which only the host may set."""

    model: ModelLike = None
    judge: ModelLike = None
    out: Path | None = None
    """The log directory. None selects one in SoVA's state directory."""
    data: Sequence[Path] = ()
    data_dir: Path | None = None
    """Searched for data sets when `data` is empty."""
    labels: Path | None = None
    among: Path | None = None
    """A seed file of unrelated rules, added to the packs that the suite builds."""
    trained: Path | None = None
    """Holds a directory for each trained method."""
    pack: PackLike | None = None
    agents: Mapping[str, Runnable[Any, Any]] = field(default_factory=dict)
    """Graphs over `messages`, by their names in `EvalConfig.methods`."""
    concurrency: int | None = None
    """The number of samples in flight. None selects 1 for the embedded model, and else 4."""
    progress: ProgressCallback = ignore_progress

    @property
    def data_paths(self) -> Sequence[Path]:
        """`data`, or else `data_dir`."""
        return self.data or ([self.data_dir] if self.data_dir else [])
