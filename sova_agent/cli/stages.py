"""Prints the stages of a step from the `custom` stream, for `sova explain` and `/why`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from rich.table import Table
from rich.text import Text

from sova_agent.cli.options import console
from sova_agent.cli.render import format_violation, shorten_principle, strip_control_characters

if TYPE_CHECKING:
    from sova_agent.state import Guidance

type Event = Mapping[str, Any]
_MAX_LISTED_IDS = 30


class TimedEvent(NamedTuple):
    """An event of the `custom` stream."""

    seconds: float
    """How long the turn had run when the event arrived."""
    event: Event


class _StageSummary(NamedTuple):
    title: str
    rows: Sequence[tuple[int | str, str]] = ()


def print_stages(events: Iterable[TimedEvent]) -> None:
    """Print each stage of one turn, with its duration."""
    start_time = end_time = 0.0
    previous_stage = ""
    for seconds, event in events:
        if (stage := event.get("sova")) not in _SUMMARIZERS:
            continue
        if not stage == previous_stage == "community_answer":  # these run in parallel
            start_time = end_time
        end_time, previous_stage = seconds, stage
        _print_stage(stage, _SUMMARIZERS[stage](event), f"{end_time - start_time:.2f} s")


def print_gate(guidance: Guidance) -> None:
    """Print the gate alone, for a turn whose events were not stored."""
    _print_stage("gate", _summarize_gate({"guidance": guidance}))


def _print_stage(stage: str, summary: _StageSummary, duration: str = "") -> None:
    title = strip_control_characters(summary.title)
    console.print(Text.assemble((stage, "bold"), f"  {title}  ", (duration, "dim")))
    table = Table.grid(padding=(0, 1), pad_edge=True)
    table.add_column(justify="right", style="cyan", min_width=7, no_wrap=True)
    table.add_column(overflow="fold")
    for label, text in summary.rows:
        table.add_row(str(label), Text(strip_control_characters(text)))
    if summary.rows:
        console.print(table)


def _summarize_classify(event: Event) -> _StageSummary:
    return _StageSummary(f"{event['route']}: {event['reason']}")


def _summarize_retrieve(event: Event) -> _StageSummary:
    members = [member for candidate in event["candidates"] for member in candidate["members"]]
    members.sort(key=lambda member: -member["score"])
    rows = [(m["score"], f"{m['id']}: {shorten_principle(m['text'])}") for m in members]
    return _StageSummary(f"{len(rows)} principles in {len(event['candidates'])} communities", rows)


def _summarize_community_answer(event: Event) -> _StageSummary:
    rows = [(score, id) for id, score in event["scores"].items()]
    rows += [(name, event[name]) for name in ("advice", "error") if event.get(name)]
    # A call that scores several communities is counted with the first.
    usage = f" ({_format_usage(event['usage'])})" if event["usage"]["calls"] else ""
    return _StageSummary(event["title"] + usage, rows)


def _summarize_gate(event: Event) -> _StageSummary:
    guidance: Guidance = event["guidance"]
    rows: list[tuple[int | str, str]] = [
        (candidate["score"], f"{candidate['id']}: {candidate['reason']}")
        for candidate in guidance["candidates"]
    ]
    rows += [
        ("sent", f"{p['id']}: {shorten_principle(p['text'])} ({p['source']})")
        for p in guidance["principles"]
        if not p.get("always")
    ]
    always_ids = [p["id"] for p in guidance["principles"] if p.get("always")]
    for label, ids in (("always", always_ids), ("inlined", guidance["inlined"])):
        if ids:
            omitted_count = len(ids) - _MAX_LISTED_IDS
            suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
            rows.append((label, ", ".join(ids[:_MAX_LISTED_IDS]) + suffix))
    if guidance["status"] == "degraded":
        rows.append(("error", guidance["reason"]))
    return _StageSummary(f"{guidance['status']} ({_format_usage(guidance['usage'])})", rows)


def _summarize_verify(event: Event) -> _StageSummary:
    rows = [("", format_violation(violation)) for violation in event["violations"]]
    return _StageSummary("the draft broke a principle" if rows else "the draft passed", rows)


def _summarize_audit(event: Event) -> _StageSummary:
    rows = [(v.get("decision") or v["action"], v["principle_id"]) for v in event["violations"]]
    costs = [f"judge: {_format_usage(event['usage'])}"]
    if usage := event["answer_usage"]:
        costs.append(f"answer: {_format_usage({**usage, 'calls': 1})}")
    return _StageSummary(f"{event['status']} ({'; '.join(costs)})", rows)


def _format_usage(usage: Mapping[str, Any]) -> str:
    if not usage["calls"]:
        return "no model call"
    return f"{usage['input_tokens']} tokens in, {usage['output_tokens']} out"


_SUMMARIZERS: dict[str, Callable[[Event], _StageSummary]] = {
    "classify": _summarize_classify,
    "retrieve": _summarize_retrieve,
    "community_answer": _summarize_community_answer,
    "gate": _summarize_gate,
    "verify": _summarize_verify,
    "audit": _summarize_audit,
}
