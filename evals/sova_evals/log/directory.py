"""Reads and writes a log directory. Its `text` subdirectory is git-ignored."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from sova_agent.errors import InputError
from sova_evals.files import read_json, read_rows, write_atomically
from sova_evals.log.schema import (
    FORMAT_VERSION,
    Comparison,
    Conditions,
    MethodLabel,
    RunTexts,
    SampleResult,
    Summary,
    Transcript,
)
from sova_evals.statistics import Observation, average_if_complete, estimate_difference


class EvalLog:
    """The results of several methods on one suite.

    Args:
        path: The directory. It is created on the first write.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.summary_file = path / "summary.json"
        self.text_directory = path / "text"

    def read_summary(self) -> Summary:
        """Read `summary.json`, and raise `InputError` if it is invalid or of a newer format."""
        version = read_json(self.summary_file, _VersionHeader).format_version
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.summary_file} has format {version}, and this SoVA reads up to "
                f"{FORMAT_VERSION}. Upgrade sova-agent."
            )
        return read_json(self.summary_file, Summary)

    def read_compatible_summary(self, conditions: Conditions) -> Summary:
        """Return the summary that a run under `conditions` would be added to.

        Raises:
            InputError: The log holds results that were measured under other conditions.
        """
        expected = conditions.model_dump(include=set(Conditions.model_fields))
        if not self.summary_file.exists():
            return Summary(**expected)
        summary = self.read_summary()
        for name, value in expected.items():
            if (stored := getattr(summary, name)) != value:
                raise InputError(
                    f"{self.path} holds results whose {name} is {stored}, and this run's is "
                    f"{value}. They cannot be compared, so set another --out."
                )
        return summary

    def read_results(self, run: MethodLabel) -> list[SampleResult]:
        """Read the result of each sample of `run`."""
        return read_rows(self._get_results_file(run), SampleResult)

    def read_texts(self, run: MethodLabel) -> RunTexts | None:
        """Read the texts of `run`. None if they are absent, as in a clone."""
        file = self.text_directory / f"{run.stem}.json"
        return read_json(file, RunTexts) if file.is_file() else None

    def write_text(self, name: str, text: str) -> None:
        """Write a file that may quote a data set or a pack into the `text` directory."""
        self._create_text_directory()
        write_atomically(self.text_directory / name, text)

    def lock(self) -> FileLock:
        """Return the lock that serializes changes to the log between processes."""
        self._create_text_directory()
        return FileLock(self.text_directory / ".lock")

    @contextmanager
    def open_transcripts(self, run: MethodLabel) -> Iterator[Callable[[Transcript], object]]:
        """Truncate the transcript file of `run`, and yield a function that appends a line."""
        self._create_text_directory()
        path = self.text_directory / f"{run.stem}.jsonl"
        with path.open("w", buffering=1, encoding="utf-8") as file:
            yield lambda transcript: file.write(transcript.model_dump_json() + "\n")

    def add_run(
        self, addition: Summary, results: Sequence[SampleResult], texts: RunTexts
    ) -> Summary:
        """Add one run, in place of any earlier run with the same label.

        Args:
            addition: A summary of that run alone.
            results: Its result on each sample.
            texts: Its quoted failures and replies.

        Returns:
            The summary of all runs in the log.

        Raises:
            InputError: The conditions differ from the log's, or a file cannot be written.
        """
        (run,) = addition.runs
        with self.lock():
            summary = self.read_compatible_summary(addition)
            lines = (result.model_dump_json(exclude_defaults=True) + "\n" for result in results)
            write_atomically(self._get_results_file(run), "".join(lines))
            self.write_text(f"{run.stem}.json", texts.model_dump_json())
            summary.runs = list({r.label: r for r in [*summary.runs, run]}.values())
            summary.results = [r for r in summary.results if r.label != run.label]
            summary.results += addition.results
            summary.notes = list(dict.fromkeys(summary.notes + addition.notes))
            summary.revision = addition.revision or summary.revision
            summary.principles |= addition.principles
            summary.comparisons = list(self._compare_runs(summary))
            write_atomically(self.summary_file, format_summary(summary))
        return summary

    def _create_text_directory(self) -> None:
        if not (self.text_directory / ".gitignore").is_file():
            write_atomically(self.text_directory / ".gitignore", "*\n")

    def _get_results_file(self, run: MethodLabel) -> Path:
        return self.path / "cases" / f"{run.stem}.jsonl"

    def _compare_runs(self, summary: Summary) -> Iterator[Comparison]:
        scores = {
            run.label: _compute_case_scores(self.read_results(run))
            for run in summary.runs
            if summary.result(run.label, "expected")
        }
        # SoVA is first in each pair, so that a positive difference is its gain.
        labels = sorted(scores, key=lambda label: (label.split()[0] != "sova", label == "direct"))
        for first, second in combinations(labels, 2):
            differences = [
                Observation(key[0], score - other_score, key[2])
                for key, score in scores[first].items()
                if score is not None and (other_score := scores[second].get(key)) is not None
            ]
            estimate = estimate_difference(differences, summary.seed)
            yield Comparison(first=first, second=second, **estimate._asdict())


def format_summary(summary: Summary) -> str:
    """Return `summary` as JSON, with one result, comparison or run to a line."""

    def format_value(value: object) -> str:
        if isinstance(value, list) and value:
            return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n ]"
        return json.dumps(value)

    fields = (f' "{name}": {format_value(value)}' for name, value in summary.model_dump().items())
    return "{\n" + ",\n".join(fields) + "\n}\n"


def find_logs(path: Path) -> list[EvalLog]:
    """Return the log at `path`, or else the logs up to two levels below it.

    Raises:
        InputError: There is none.
    """
    if EvalLog(path).summary_file.is_file():
        return [EvalLog(path)]
    files = sorted([*path.glob("*/summary.json"), *path.glob("*/*/summary.json")])
    if not files:
        raise InputError(f"There is no summary.json in or under {path}. Run `sova eval` first.")
    return [EvalLog(file.parent) for file in files]


def _compute_case_scores(
    results: Sequence[SampleResult],
) -> dict[tuple[str, str, str], float | None]:
    """Return the mean score by group, case and stratum."""
    scores = defaultdict(list)
    for result in results:
        scores[result.group, result.case, result.stratum].append(result.score)
    return {key: average_if_complete(values) for key, values in scores.items()}


class _VersionHeader(BaseModel):
    format_version: int = FORMAT_VERSION
