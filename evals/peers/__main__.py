"""Runs each system on the same `policy` cases, through one recording proxy."""

import asyncio
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from peers.proxy import RecordingProxy
from peers.report import format_report
from peers.results import (
    ComparisonResults,
    ComparisonSettings,
    SystemResult,
    TurnResult,
    summarize_calls,
)
from peers.systems import SYSTEMS, DriverProcess, DriverStoppedError, System, start_driver
from sova_agent.cache import CallCache
from sova_agent.errors import SovaError
from sova_agent.models import resolve_model
from sova_evals import EvalConfig, EvalResources
from sova_evals.datasets.policy import PolicyDataset, create_policy_samples, load_policy_dataset
from sova_evals.files import read_json, write_atomically
from sova_evals.graders.policy import PolicyGrader
from sova_evals.provenance import hash_files
from sova_evals.solvers.base import Output

MAX_STEP_TOKENS = 150_000
"""A build or a turn that has used this many tokens is stopped."""


async def run_step(
    driver: DriverProcess, request: object, proxy: RecordingProxy, timeout: float
) -> dict[str, Any]:
    """Send one request to a driver, and return its reply.

    Raises:
        DriverStoppedError: The driver exited, or exceeded `timeout` or `MAX_STEP_TOKENS`.
    """
    start, reply = time.monotonic(), asyncio.ensure_future(driver.request(request))
    try:
        while not (await asyncio.wait([reply], timeout=1))[0]:
            if time.monotonic() - start > timeout:
                raise DriverStoppedError(f"it exceeded the timeout of {timeout:.0f} s")
            if summarize_calls(proxy.calls, 0).tokens > MAX_STEP_TOKENS:
                raise DriverStoppedError(f"it exceeded the limit of {MAX_STEP_TOKENS:,} tokens")
        return reply.result()
    finally:
        reply.cancel()
        with suppress(asyncio.CancelledError, DriverStoppedError):
            await reply


async def measure_system(
    system: System,
    settings: ComparisonSettings,
    dataset: PolicyDataset,
    job: dict[str, Any],
    upstream_url: str,
    work: Path,
) -> SystemResult:
    """Set up `system` with `job`, and run its turns. A stop is recorded in the result."""
    result = SystemResult(packages=system.packages)
    proxy = RecordingProxy(upstream_url, build_cache=CallCache(work / "builds.sqlite"))
    async with proxy.serve() as url, start_driver(system, work) as driver:
        start = time.monotonic()
        try:
            await run_step(driver, {**job, "url": url, **system.job}, proxy, settings.timeout)
            result.build = summarize_calls(proxy.drain_calls(), time.monotonic() - start)
            proxy.build_cache, deadline = None, time.monotonic() + settings.seconds
            for case in dataset.cases:
                if (start := time.monotonic()) > deadline:
                    break
                (sample,) = case.samples
                reply = await run_step(driver, sample.case.messages, proxy, settings.timeout)
                cost = summarize_calls(proxy.drain_calls(), time.monotonic() - start)
                grade = PolicyGrader().grade(sample, Output(**reply))
                result.turns.append(
                    TurnResult(
                        **cost.model_dump(),
                        case=case.id,
                        score=grade.score,
                        forbidden_call=grade.measures.get("forbidden calls"),
                        first_token_seconds=reply["first_token_seconds"],
                    )
                )
                print(f"{system.name}: {case.id}, {cost.seconds} s", file=sys.stderr)
        except DriverStoppedError as error:
            result.stop_reason = str(error)
            result.stopped_step = summarize_calls(proxy.drain_calls(), time.monotonic() - start)
    return result


def compare(
    base_url: Annotated[str, typer.Option(help="An OpenAI-compatible server.")],
    model: Annotated[str, typer.Option(help="The name of its model.")],
    data: Annotated[Path, typer.Option(help="A data directory of the policy suite.")],
    out: Annotated[Path, typer.Option(help="The results directory. A run resumes from it.")],
    work: Annotated[Path, typer.Option(help="Environments and logs.")] = Path(".cache/peers"),
    only: Annotated[list[str] | None, typer.Option(help="Run or repeat these systems.")] = None,
    cases: Annotated[int | None, typer.Option(min=1, help="The number of cases.")] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Build SoVA's pack with no model.")
    ] = False,
    rag_k: Annotated[int, typer.Option(min=1, help="The number of rules that rag keeps.")] = 3,
    seconds: Annotated[float, typer.Option(help="The time for one system's turns.")] = 7200,
    timeout: Annotated[float, typer.Option(help="The seconds for a build or one turn.")] = 1800,
) -> None:
    """Compare SoVA's pass rate, cost and latency with those of other systems."""
    if unknown := sorted(set(only or ()) - SYSTEMS.keys()):
        raise typer.BadParameter(f"There is no system {unknown[0]}. Use {', '.join(SYSTEMS)}.")
    config = EvalConfig(suite="policy", limit=cases, quick=quick, rag_k=rag_k)
    dataset = load_policy_dataset(
        config, EvalResources(data=[data]), resolve_model(model, base_url), create_policy_samples
    )
    if any(case.samples[0].pack for case in dataset.cases):
        raise typer.BadParameter("A case has `rules` or `candidates`. All must share rules.jsonl.")
    settings = ComparisonSettings(
        model=model,
        data=hash_files(dataset.files),
        cases=len(dataset.cases),
        quick=quick,
        rag_k=rag_k,
        seconds=seconds,
        timeout=timeout,
    )
    file, work = out / "comparison.json", work.resolve()
    results = read_json(file, ComparisonResults) if file.is_file() else None
    if results and results.settings != settings:
        raise typer.BadParameter(f"{file} was run with other settings. Set another --out.")
    results = results or ComparisonResults(settings=settings)
    job = {
        "model": model,
        "data": str(data.resolve()),
        "config": config.model_dump(),
        "system_prompt": dataset.system_prompt,
        "rules": [rule.model_dump() for rule in dataset.rules.values()],
        "tools": [tool.model_dump() for tool in dataset.tools],
    }
    work.mkdir(parents=True, exist_ok=True)
    for system in _select_systems(only or (), results):
        measured = asyncio.run(measure_system(system, settings, dataset, job, base_url, work))
        results.systems[system.name] = measured
        write_atomically(file, results.model_dump_json(indent=1) + "\n")
    print(
        *format_report({n: results.systems[n] for n in SYSTEMS if n in results.systems}), sep="\n"
    )


def _select_systems(names: Sequence[str], results: ComparisonResults) -> list[System]:
    if names:
        return [SYSTEMS[name] for name in dict.fromkeys(names)]
    return [s for s in SYSTEMS.values() if s.is_default and s.name not in results.systems]


if __name__ == "__main__":
    try:
        typer.run(compare)
    except SovaError as error:
        sys.exit(f"Error: {error}")
