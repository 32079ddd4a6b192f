"""Options, consoles and progress bars that the commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeRemainingColumn,
)

if TYPE_CHECKING:
    from sova_agent.stores import BaseStore

# Markup is off, because principles, messages and errors are plain text.
console = Console(markup=False, highlight=False, emoji=False)
error_console = Console(markup=False, highlight=False, emoji=False, stderr=True)


class StoreKind(StrEnum):
    """The values of `--store`."""

    DIRECTORY = "folder"
    NEO4J = "neo4j"


_PACK_HELP = (
    "A built-in pack (everyday, maslow, plutchik, aristotle), a directory, or a name in Neo4j."
)
PackOption = Annotated[str, typer.Option("--pack", help=_PACK_HELP)]
PackArgument = Annotated[str, typer.Argument(help=_PACK_HELP)]
ModeOption = Annotated[
    str, typer.Option("--mode", help="fast, balanced, paper, paper-global or paper-local.")
]
ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        help="provider:name, local:name, or a name at --base-url. "
        "Default: SOVA_MODEL, then the embedded model.",
    ),
]
BaseUrlOption = Annotated[
    str | None,
    typer.Option("--base-url", help="An OpenAI-compatible server. Default: SOVA_BASE_URL."),
]
StoreOption = Annotated[StoreKind, typer.Option("--store", help="Where the pack is stored.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
InlineBudgetOption = Annotated[
    int | None,
    typer.Option(
        "--inline-budget",
        min=0,
        help="A pack within this many tokens is in the system message whole; 0 never inlines. "
        "Default: a quarter of the model's window, at most 8,000, or 4,000 if it is unknown.",
    ),
]
VerifyOption = Annotated[
    Literal["off", "tools", "all"],
    typer.Option(
        "--verify",
        help="What the judge verifies: nothing, tool calls, or replies too. "
        "A principle's own `check` always runs.",
    ),
]
OnViolationOption = Annotated[
    Literal["revise", "block", "interrupt", "record"],
    typer.Option(
        "--on-violation", help="The action for a violation, unless its principle has one."
    ),
]


def open_pack(pack: str, store: StoreKind = StoreKind.DIRECTORY) -> BaseStore:
    """Open the pack that `--pack` and `--store` name.

    Args:
        pack: A built-in name or a directory, or a pack's name in Neo4j.
        store: The kind of store.

    Returns:
        The pack's store.

    Raises:
        PackError: If there is no such built-in pack or directory.
    """
    if store is StoreKind.NEO4J:
        from sova_agent.stores.neo4j import Neo4jStore

        return Neo4jStore(pack)
    from sova_agent.stores import open_store

    return open_store(pack)


def create_progress_bar() -> Progress:
    """Return a progress display that draws on stderr."""
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    return Progress(
        *columns, TimeRemainingColumn(elapsed_when_finished=True), console=error_console
    )


@contextmanager
def track_task_progress() -> Iterator[Callable[[str, int, int], None]]:
    """Show one bar for each task. If stderr is not a terminal, print a line for every 10%.

    Yields:
        A function that takes a task's name, its completed count and its total.
    """
    progress = create_progress_bar()
    progress.disable = not error_console.is_terminal
    task_ids: dict[str, TaskID] = {}

    def update_task(name: str, completed: int, total: int) -> None:
        if name not in task_ids:
            task_ids[name] = progress.add_task(name, total=total)
        progress.update(task_ids[name], completed=completed)
        if progress.disable and completed * 10 // total != (completed - 1) * 10 // total:
            typer.echo(f"{name}: {completed}/{total}", err=True)

    with progress:
        yield update_task
