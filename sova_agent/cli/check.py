"""`sova check`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from rich.padding import Padding
from rich.progress import TaskID
from rich.text import Text

from sova_agent.cli.options import (
    BaseUrlOption,
    JsonOption,
    PackArgument,
    StoreKind,
    StoreOption,
    console,
    create_progress_bar,
    error_console,
    open_pack,
)
from sova_agent.cli.render import print_json, strip_control_characters

if TYPE_CHECKING:
    from kg_builder.lint.findings import Findings, PrinciplePair, PrincipleReference

_MAX_LISTED_FINDINGS = 20


def check(
    pack: PackArgument,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on a finding.")] = False,
    model: Annotated[
        str | None,
        typer.Option(
            help="A chat model that confirms contradictions and duplicates. Default: none."
        ),
    ] = None,
    base_url: BaseUrlOption = None,
    json: JsonOption = False,
    store: StoreOption = StoreKind.DIRECTORY,
) -> None:
    """List contradictions, near-duplicates, and principles that their examples do not retrieve."""
    from kg_builder.lint import lint_pack
    from sova_agent.models import resolve_model

    chat_model = resolve_model(model, base_url) if model or base_url else None
    bar = create_progress_bar()
    bar.live.transient, bar.disable = True, not error_console.is_terminal
    tasks: dict[str, TaskID] = {}

    def on_progress(step: str, completed: int, total: int) -> None:
        if step not in tasks:
            tasks[step] = bar.add_task(step, total=total)
        bar.update(tasks[step], completed=completed)

    with bar:
        findings = lint_pack(open_pack(pack, store), model=chat_model, on_progress=on_progress)
    if json:
        print_json(findings.model_dump())
    else:
        _print_findings(findings, has_model=chat_model is not None)
    if strict and findings.finding_count:
        raise typer.Exit(1)


def _print_findings(findings: Findings, *, has_model: bool) -> None:
    _print_section("May contradict", [_format_pair(p, has_model) for p in findings.contradictions])
    _print_section("Near-duplicates", [_format_pair(p, has_model) for p in findings.duplicates])
    misses = [
        Text.assemble(
            _format_principle(miss.principle),
            (f"\nExample: {strip_control_characters(miss.example)}\nFound instead: ", "dim"),
            _format_principle(miss.found_instead),
        )
        for miss in findings.unretrieved
    ]
    if findings.with_examples:
        _print_section("Not retrieved by their own examples", misses)
    console.print(
        f"Checked {findings.principles:,} principles. Retrieval was tested for the "
        f"{findings.with_examples:,} with examples."
    )


def _print_section(title: str, entries: Sequence[Text]) -> None:
    is_truncated = len(entries) > _MAX_LISTED_FINDINGS
    note = f" (the first {_MAX_LISTED_FINDINGS}; --json lists all)" if is_truncated else ""
    console.print(f"{title}: {len(entries):,}{note}", style="bold")
    for entry in entries[:_MAX_LISTED_FINDINGS]:
        console.print(Padding(entry, (0, 0, 1, 2), expand=False))


def _format_pair(pair: PrinciplePair, has_model: bool) -> Text:
    details = f"similarity {pair.similarity:.2f}"
    if has_model:
        details += ", confirmed by the model" if pair.confirmed else ", no verdict from the model"
    reason = (f"\n{pair.reason.capitalize()} ({details})", "dim")
    return Text.assemble(
        _format_principle(pair.first), "\n", _format_principle(pair.second), reason
    )


def _format_principle(principle: PrincipleReference) -> Text:
    return Text.assemble(
        strip_control_characters(principle.text),
        (f" ({strip_control_characters(principle.source)})", "cyan"),
    )
