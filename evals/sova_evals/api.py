"""Runs an evaluation from Python."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from langchain_core.runnables import Runnable
from pydantic import ValidationError

from sova_agent.errors import InputError
from sova_agent.models import ModelLike
from sova_agent.stores import PackLike
from sova_evals.config import EvalConfig, EvalResources, ProgressCallback, ignore_progress
from sova_evals.files import format_validation_error
from sova_evals.graph import create_evals
from sova_evals.log import Summary


def evaluate(
    suite: str,
    methods: Sequence[str] = (),
    *,
    out: str | Path,
    agents: Mapping[str, Runnable[Any, Any]] | None = None,
    model: ModelLike = None,
    judge: ModelLike = None,
    pack: PackLike | None = None,
    data: str | Path | Sequence[str | Path] = (),
    labels: str | Path | None = None,
    among: str | Path | None = None,
    trained: str | Path | None = None,
    concurrency: int | None = None,
    progress: ProgressCallback = ignore_progress,
    **options: Any,
) -> Summary:
    """Run built-in methods and your own agents on a suite, and write the results to `out`.

    Args:
        suite: A key of `SUITES`.
        methods: Names of built-in methods. With no `agents` either, the suite's defaults run.
        out: The log directory. Results are added to those that it holds.
        agents: Graphs over `messages`, by the name to report them under.
        model: The answering model.
        judge: SoVA's judge. The default is `model`.
        pack: Replaces the suite's default pack.
        data: The suite's files, or directories that hold them.
        labels: A file written by `sova research label`.
        among: A seed file of unrelated rules, added to the packs that the suite builds.
        trained: The output directory of `sova research train`.
        concurrency: The number of samples in flight.
        progress: Called after each sample.
        **options: Fields of `EvalConfig`.

    Returns:
        The summary of every run in `out`.

    Raises:
        InputError: An option or a data file is invalid, or `out` holds incomparable results.
        ModelError: A model call failed. Repeating the call to `evaluate` resumes the run.
    """
    try:
        config = EvalConfig(suite=suite, methods=[*methods, *(agents or {})], **options)
    except ValidationError as error:
        raise InputError(f"Invalid option {format_validation_error(error)}.") from error
    resources = EvalResources(
        model=model,
        judge=judge,
        among=Path(among) if among else None,
        trained=Path(trained) if trained else None,
        out=Path(out),
        data=[Path(path) for path in ([data] if isinstance(data, str | Path) else data)],
        labels=Path(labels) if labels else None,
        pack=pack,
        agents=agents or {},
        concurrency=concurrency,
        progress=progress,
    )
    return run_evaluation(config, resources)


def run_evaluation(config: EvalConfig, resources: EvalResources) -> Summary:
    """Invoke the evals graph, and return its summary. It raises what `evaluate` raises."""
    return Summary(**create_evals(resources).invoke(config)["summary"])
