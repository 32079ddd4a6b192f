"""Renders a log's results as terminal tables."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from sova_evals.log import EvalLog, Summary
from sova_evals.paper import ratings
from sova_evals.report import formatting

MAX_PRINCIPLE_ROWS = 20


def render_summary(summary: Summary) -> Iterator[RenderableType]:
    """Yield the metrics, costs, comparisons and warnings of `summary`."""
    summary = formatting.sort_runs(summary)
    yield _create_text(
        f"{summary.suite}: pack {summary.pack}, model {summary.model}, split {summary.split}, "
        f"seed {summary.seed}",
        "bold",
    )
    metrics = dict.fromkeys(result.metric for result in summary.results)
    table = _create_table(["metric", "method"], ["value", "95%", "n", "unscored"])
    for metric in metrics:
        for row, r in enumerate(r for r in summary.results if r.metric == metric):
            unscored = f"{'! ' if r.has_many_unscored else ''}{r.unscored}"
            cells = [formatting.format_value(r), formatting.format_interval(r), r.n, unscored]
            _add_row(table, "" if row else metric, r.label, *cells)
        if metric == "expected":
            for name, value in formatting.get_baselines(summary).items():
                _add_row(table, "", name, f"{value:.1%}", style="dim")
    yield table

    table = _create_table(["cost of a sample"], ["calls", "tokens in", "tokens out"])
    for label, r in {result.label: result for result in summary.results}.items():
        _add_row(table, label, f"{r.calls:.1f}", f"{r.input_tokens:.0f}", f"{r.output_tokens:.0f}")
    yield table

    if comparisons := formatting.select_comparisons(summary):
        table = _create_table(["paired difference"], ["points", "95%", "n"])
        for c in comparisons:
            _add_row(table, f"{c.first} - {c.second}", *formatting.format_difference(c), c.n)
        yield table

    for run in summary.runs:
        if rows := sorted(run.figures.principles, key=lambda row: row.followed or 0)[
            :MAX_PRINCIPLE_ROWS
        ]:
            table = _create_table([f"least followed: {run.label}"], ["retrieved", "followed"])
            for p in rows:
                _add_row(
                    table,
                    p.principle,
                    formatting.format_percent(p.retrieved),
                    formatting.format_percent(p.followed),
                )
            yield table

    yield from (_create_text(line, "yellow") for line in formatting.collect_warnings(summary))
    yield from map(_create_text, summary.notes)


def render_ratings(log: EvalLog) -> Iterator[RenderableType]:
    """Yield the pairwise verdicts in `log`, and the agreement and disputes between raters."""
    rated = ratings.read_current_ratings(log)
    for source, rows in groupby(ratings.count_verdicts(rated), key=lambda row: row.source):
        table = _create_table([f"against direct, {source}", "on"], ["win", "tie", "lose"])
        for row in rows:
            _add_row(table, *row[1:])
        yield table
    if agreed := list(ratings.compute_agreement(rated)):
        table = _create_table(
            ["agreement between raters"], ["same verdict", "Krippendorff's alpha"]
        )
        for dimension, same, alpha in agreed:
            _add_row(
                table,
                dimension,
                formatting.format_percent(same),
                "-" if alpha is None else f"{alpha:.2f}",
            )
        yield table
    replies = {pair.id: pair for pair in ratings.read_pairs(log)} if rated else {}
    for pair_id, dimension, raters in ratings.find_disputes(rated):
        verdicts = ", ".join(f"{r.rater} {r.verdicts[dimension]:+d}" for r in raters)
        yield _create_text(f"To discuss: case {raters[0].case}, {dimension}: {verdicts}", "yellow")
        if pair := replies.get(pair_id):
            yield _create_text(f"  {pair.method}: {' '.join(pair.candidate.reply.split())}")
            yield _create_text(f"  direct: {' '.join(pair.baseline.reply.split())}")


def _create_table(names: Sequence[str], figures: Sequence[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for name in names:
        table.add_column(_create_text(name), overflow="fold")
    for name in figures:
        table.add_column(name, justify="right", no_wrap=True)
    return table


def _add_row(table: Table, *cells: object, style: str = "") -> None:
    table.add_row(*(_create_text(str(cell)) for cell in cells), style=style)


def _create_text(text: str, style: str = "") -> Text:
    """Strip control characters and disable markup, since `text` may come from any file."""
    return Text("".join(filter(str.isprintable, text)), style)
