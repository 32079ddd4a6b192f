"""Runs methods on a suite. Each node of the evals graph calls one method of `Runner`."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Any

from sova_agent.cache import CallCache
from sova_agent.errors import InputError
from sova_agent.models import resolve_model
from sova_agent.modes import resolve_mode
from sova_agent.settings import Settings
from sova_evals import provenance
from sova_evals.config import EvalConfig, EvalResources
from sova_evals.datasets.base import Case, Sample
from sova_evals.datasets.conversations import format_tool_calls
from sova_evals.graders.base import CaseResult
from sova_evals.log import (
    Conditions,
    EvalLog,
    MethodLabel,
    MetricResult,
    RunRecord,
    RunTexts,
    SampleResult,
    Summary,
    Transcript,
)
from sova_evals.model_cache import with_cache
from sova_evals.parallel import get_default_concurrency, map_in_parallel
from sova_evals.solvers.base import MethodContext, Output, Solver, get_public_name, join_settings
from sova_evals.statistics import Observation, estimate_mean
from sova_evals.suites import SUITES, Suite, get_suite
from sova_evals.units import is_proportion

MAX_REPORTED_FAILURES = 50


class Runner:
    """One evaluation: loads the task, creates the solvers, and writes each method's results.

    Args:
        config: The suite, methods and options.
        resources: The models, files and output directory.

    Raises:
        InputError: An option or a data file is invalid, or the output directory holds results
            that were measured under other conditions.
    """

    def __init__(self, config: EvalConfig, resources: EvalResources) -> None:
        suite = get_suite(config.suite)
        method_names = config.methods or suite.default_methods
        _validate_options(suite, method_names, config, resources)
        self.config, self.resources = config, resources
        model = with_cache(resolve_model(resources.model))
        judge = with_cache(resolve_model(resources.judge)) if resources.judge else model
        self.dataset, self.grader = suite.load_task(config, resources, model)
        if not self.dataset.cases:
            hint = "" if self.dataset.split == "all" else " Try --split all."
            raise InputError(f"The data has no case that {config.suite} can score.{hint}")
        self.context = MethodContext(config, resources, self.dataset, model, judge)
        self.conditions = Conditions(
            suite=config.suite,
            model=get_public_name(model),
            seed=config.seed,
            split=self.dataset.split,
            pack=self.dataset.pack_name,
            show_values=config.show_values,
            data=provenance.hash_files(self.dataset.files),
        )
        default_name = f"{config.suite}-{CallCache.compute_key(self.conditions.model_dump())[:8]}"
        self.log = EvalLog(resources.out or Settings().state_dir / "evals" / default_name)
        self.log.read_compatible_summary(self.conditions)
        # Every solver is created before the first call, so that a missing pack fails early.
        self.solvers = {name: self._create_solver(suite, name) for name in method_names}
        for name, text in self.dataset.artifacts.items():
            self.log.write_text(name, text)
        # Samples that share a pack or a case share a prompt prefix, so they run consecutively.
        self.samples: list[tuple[Case[Any], Sample]] = sorted(
            ((case, sample) for case in self.dataset.cases for sample in case.samples),
            key=lambda pair: pair[1].pack,
        )

    def generate_outputs(self, method: str) -> list[Output]:
        """Run `method` on every sample, and append each transcript to the log as it completes."""
        solver, label = self.solvers[method], self._create_label(method)
        concurrency = self.resources.concurrency or get_default_concurrency(self.context.model)
        outputs: list[Output] = []
        self.resources.progress(method, 0, len(self.samples))
        with closing(solver), self.log.open_transcripts(label) as write_transcript:
            # One pack at a time, so that a method that ignores the pack reuses cached replies.
            for _, samples in groupby((s for _, s in self.samples), key=lambda s: s.pack):
                with closing(map_in_parallel(solver.solve, list(samples), concurrency)) as results:
                    for output in results:
                        write_transcript(self._create_transcript(len(outputs), output))
                        outputs.append(output)
                        self.resources.progress(method, len(outputs), len(self.samples))
        return outputs

    def score(self, outputs: Sequence[Output]) -> list[SampleResult]:
        """Grade the `outputs` that `generate_outputs` returned."""
        results = []
        for (case, sample), output in zip(self.samples, outputs, strict=True):
            grade, guidance = self.grader.grade(sample, output), output.guidance or {}
            results.append(
                SampleResult(
                    case=case.id,
                    group=case.group or case.id,
                    pack=sample.pack,
                    stratum=grade.stratum,
                    flipped=grade.flipped,
                    choice=grade.choice,
                    score=grade.score,
                    unscored=grade.is_unscored,
                    measures=grade.measures,
                    steered=output.steered,
                    status=guidance.get("status"),
                    principles=[principle["id"] for principle in guidance.get("principles", [])],
                    **output.usage,
                )
            )
        return results

    def aggregate(
        self, method: str, outputs: Sequence[Output], results: Sequence[SampleResult]
    ) -> Summary:
        """Compute the metrics of `method`, add them to the log, and return the log's summary."""
        solver, label = self.solvers[method], self._create_label(method)
        by_case = defaultdict(list)
        for result in results:
            by_case[result.case].append(result)
        case_results = [CaseResult(case, by_case[case.id]) for case in self.dataset.cases]
        run = RunRecord(
            **label.model_dump(),
            command=provenance.format_command(method, self.context, bool(solver.training_command)),
            date=datetime.now(UTC).date().isoformat(),
            training=solver.training_command,
            sova_version=version("sova-agent"),
            packs=provenance.describe_packs(solver.stores),
            cases=len(case_results),
            unscored_replies=sum(result.unscored for result in results),
            degraded=sum(result.status == "degraded" for result in results),
            baselines=self.grader.compute_baselines(self.dataset.cases),
            figures=self.grader.create_figures(case_results),
        )
        texts = self._collect_texts(run, outputs, results)
        notes = list(self.dataset.notes)
        if method in self.resources.agents:
            notes.append(f"{method} is the caller's own agent, with its own model and pack.")
        addition = Summary(
            **self.conditions.model_dump(),
            revision=provenance.get_model_revision(self.context.model),
            notes=notes,
            results=self._estimate_metrics(label, case_results, results),
            runs=[run],
            principles=texts.principles if self.dataset.is_pack_public else {},
        )
        summary = self.log.add_run(addition, results, texts)
        self._get_attempt_file(method).unlink(missing_ok=True)
        return summary

    def _create_solver(self, suite: Suite, method: str) -> Solver[Any]:
        if method in suite.methods or not suite.create_agent_solver:
            return suite.methods[method](self.context)
        # An agent can change between runs, so its cached outputs last until its run is saved.
        file = self._get_attempt_file(method)
        if not file.is_file():
            self.log.write_text(file.name, uuid.uuid4().hex)
        return suite.create_agent_solver(
            self.context, self.resources.agents[method], file.read_text()
        )

    def _get_attempt_file(self, method: str) -> Path:
        return self.log.text_directory / f"{MethodLabel(method=method).stem}.unfinished"

    def _create_label(self, method: str) -> MethodLabel:
        kinds = "+".join(sorted(set(self.config.kind)))
        variant = join_settings(self.solvers[method].variant, kinds and f"kind={kinds}")
        return MethodLabel(method=method, variant=variant)

    def _estimate_metrics(
        self,
        label: MethodLabel,
        case_results: Sequence[CaseResult[Any]],
        results: Sequence[SampleResult],
    ) -> list[MetricResult]:
        observations: dict[str, list[Observation]] = {name: [] for name in self.grader.metrics}
        for case_result in case_results:
            for metric, value, stratum in self.grader.measure(case_result):
                observation = Observation(case_result.results[0].group, value, stratum)
                observations.setdefault(metric, []).append(observation)
        cost = {
            name: round(fmean(getattr(result, name) for result in results), 3)
            for name in ("calls", "input_tokens", "output_tokens")
        }
        return [
            MetricResult(
                **label.model_dump(),
                metric=metric,
                **estimate_mean(
                    observations[metric], self.config.seed, is_proportion=is_proportion(metric)
                )._asdict(),
                **cost,
            )
            for metric in sorted(observations, key=lambda name: name.endswith(" cases"))
        ]

    def _create_transcript(self, index: int, output: Output) -> Transcript:
        case, sample = self.samples[index]
        grade = self.grader.grade(sample, output)
        return Transcript(
            case=case.id,
            kind=case.kind,
            score=grade.score,
            failures=list(grade.failures),
            question=sample.transcript,
            expected=grade.expected,
            reply=" ".join(filter(None, [output.text, format_tool_calls(output.tool_calls)])),
            violations=output.violations,
            rating_principles=list(grade.rating_principles),
            guidance=output.guidance,
        )

    def _collect_texts(
        self, run: RunRecord, outputs: Sequence[Output], results: Sequence[SampleResult]
    ) -> RunTexts:
        transcripts = [self._create_transcript(*item) for item in enumerate(outputs)]
        first_failures: dict[str, Transcript] = {}
        for transcript, result in zip(transcripts, results, strict=True):
            if result.score == 0 or result.unscored or transcript.failures:
                first_failures.setdefault(result.case, transcript)
        named_ids = [row.principle for row in run.figures.value_tables]
        named_ids += [row.principle for row in run.figures.principles]
        named = self.dataset.open_pack("", False).get_principles(named_ids) if named_ids else []
        return RunTexts(
            failures=list(first_failures.values())[:MAX_REPORTED_FAILURES],
            replies=transcripts if self.grader.is_rateable else [],
            principles={principle.id: principle.text for principle in named},
        )


def _validate_options(
    suite: Suite, methods: Sequence[str], config: EvalConfig, resources: EvalResources
) -> None:
    resolve_mode(config.mode)
    is_set = {
        "among": bool(resources.among),
        "labels": bool(resources.labels),
        "show_values": config.show_values,
        "examples": config.examples,
        "inline_budget": bool(config.inline_budget),
        "verify": config.verify != "off",
    }
    for option in (name for name in is_set if is_set[name] and name not in suite.options):
        supported = ", ".join(name for name, other in SUITES.items() if option in other.options)
        flag = f"--{option.replace('_', '-')}"
        raise InputError(f"{flag} does not apply to {config.suite}. It applies to {supported}.")
    if resources.agents and not suite.create_agent_solver:
        raise InputError(
            f"{config.suite} runs only its built-in methods, so `agents` must be empty."
        )
    if reserved := sorted(resources.agents.keys() & suite.methods.keys()):
        raise InputError(f"'{reserved[0]}' is a built-in method. Give your agent another name.")
    known = [*suite.methods, *resources.agents]
    if unknown := [name for name in methods if name not in known]:
        raise InputError(
            f"{config.suite} has no method '{unknown[0]}'. Choose from {', '.join(known)}."
        )
