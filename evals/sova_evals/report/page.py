"""Renders one self-contained HTML page for a log, or for a directory of logs."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from sova_evals.files import write_atomically
from sova_evals.log import EvalLog, MetricResult, RunTexts, SampleResult, Summary, find_logs
from sova_evals.paper import ratings
from sova_evals.report import charts, formatting
from sova_evals.suites import SUITES


@dataclass(frozen=True)
class Section:
    """The part of the page that shows one log."""

    title: str
    summary: Summary
    missed: dict[str, list[SampleResult]]
    texts: dict[str, RunTexts]
    rates: list[ratings.VerdictCounts]

    @property
    def parent(self) -> str:
        return self.title.rpartition("/")[0]

    @property
    def metrics(self) -> dict[str, list[MetricResult]]:
        by_metric: dict[str, list[MetricResult]] = {}
        for result in self.summary.results:
            by_metric.setdefault(result.metric, []).append(result)
        return by_metric

    def get_principle_text(self, label: str, principle: str) -> str:
        """Return the text of `principle` if this page may quote it, and else ""."""
        known = self.texts[label].principles if label in self.texts else self.summary.principles
        return known.get(principle, "")


def write_pages(path: Path) -> list[Path]:
    """Write the HTML reports of the logs at or under `path`.

    Returns:
        `report.html`, which can be published, and if the texts are present, `text/report.html`,
        which quotes the failed cases.

    Raises:
        InputError: There is no log, or one is invalid.
    """
    logs, root = find_logs(path), EvalLog(path)
    summaries = [formatting.sort_runs(log.read_summary()) for log in logs]
    suites = Counter(summary.suite for summary in summaries)
    public, private = [], []
    for log, summary in zip(logs, summaries, strict=True):
        title = summary.suite
        if suites[title] > 1:
            title = log.path.relative_to(path).as_posix()
        missed = {run.label: _find_misses(log.read_results(run)) for run in summary.runs}
        texts = {run.label: found for run in summary.runs if (found := log.read_texts(run))}
        rates = ratings.count_verdicts(ratings.read_current_ratings(log))
        public.append(Section(title, summary, missed, {}, rates))
        private.append(Section(title, summary, missed, texts, rates))
    pages = [path / "report.html"]
    write_atomically(pages[0], _render(public))
    if any(section.texts for section in private):
        root.write_text("report.html", _render(private))
        pages.append(root.text_directory / "report.html")
    return pages


def _render(sections: list[Section]) -> str:
    order = {name: index for index, name in enumerate(SUITES)}
    sections = sorted(sections, key=lambda s: (s.parent, order.get(s.summary.suite, len(order))))
    scored = [section for section in sections if "expected" in section.metrics]
    studies = _group_by_study(scored)
    scored = [s for s in scored if not any(s.summary in study for study in studies)]
    methods = {r.label: r.method for section in scored for r in section.metrics["expected"]}
    ablations = [label for label, method in methods.items() if method.startswith("sova-no-")]
    ablated = [s for s in scored if any(run.label in ablations for run in s.summary.runs)]
    ablated_labels = {run.label for section in ablated for run in section.summary.runs}
    return _load_template().render(
        sections=sections,
        scored=scored,
        studies=studies,
        methods=[label for label in methods if label not in ablations],
        ablations=ablations,
        ablated=ablated,
        whole=[
            label
            for label, method in methods.items()
            if method == "sova" and label in ablated_labels
        ],
    )


def _group_by_study(sections: list[Section]) -> list[list[Summary]]:
    """Group sibling logs that differ only in their model, smallest model first."""
    groups = defaultdict(list)
    for section in sections:
        s = section.summary
        groups[section.parent, s.suite, s.pack, s.split, s.seed].append(s)
    return [
        sorted(runs, key=lambda run: charts.parse_parameter_count(run.model))
        for runs in groups.values()
        if len({run.model for run in runs}) == len(runs) > 1
    ]


@cache
def _load_template() -> Template:
    environment = Environment(
        loader=PackageLoader("sova_evals.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(formatting=formatting, charts=charts)
    return environment.get_template("page.html")


def _find_misses(results: list[SampleResult]) -> list[SampleResult]:
    """Return one failed sample of each case that has any."""
    return list({result.case: result for result in results if result.score == 0}.values())
