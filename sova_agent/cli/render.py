"""Prints answers, guidance, warnings and errors. No text becomes a terminal escape."""

import json
import logging
import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from rich.console import Console, RenderableType
from rich.constrain import Constrain
from rich.live import Live
from rich.table import Table
from rich.text import Text

from sova_agent.cli.options import console, error_console

if TYPE_CHECKING:
    from sova_agent.state import Guidance, Violation

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_MAX_PRINCIPLE_LENGTH = 240
_STATUS_NOTES = {
    "skipped": "No principle matched: {reason}.",
    "no_match": "No principle passed the gate.",
    "degraded": "Steering was degraded for this answer.",  # the reason is in a warning
}
_OUTCOME_LABELS = {
    "revise": "Revised",
    "block": "Blocked",
    "interrupt": "Needs review",
    "record": "Recorded",
    "approve": "Approved",
    "edit": "Edited",
    "reject": "Rejected",
}


class WarningHandler(logging.Handler):
    """Prints each distinct log message once, on stderr and without a traceback."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._printed:
            self._printed.add(message)
            print_notice(f"Warning: {message}")


def strip_control_characters(value: object) -> str:
    """Return `value` as text without lone surrogates or control characters but tab and newline."""
    return _CONTROL_CHARACTER.sub("", str(value))


def print_notice(text: str) -> None:
    """Print a line on stderr. A live display redirects `sys.stderr`, so the line goes above it."""
    print(strip_control_characters(text), file=sys.stderr, flush=True)


def print_error(error: Exception) -> None:
    """Print the message of `error` on stderr."""
    message = Text.assemble(("Error: ", "bold red"), strip_control_characters(error))
    error_console.print(message, soft_wrap=True)


def print_json(value: Any) -> None:
    """Print `value` on stdout as ASCII JSON."""
    print(json.dumps(value, indent=2))


def render_markdown(text: str) -> RenderableType:
    """Return `text` as Markdown, with the URL of each link visible."""
    from rich.markdown import Markdown

    # Markdown decodes "&#27;" to a replacement character, not to an escape.
    return Markdown(strip_control_characters(text), hyperlinks=False)


def print_answer(chunks: Iterable[str]) -> None:
    """Print `chunks` on stdout as they arrive: Markdown in a terminal, plain text in a pipe."""
    text = ""
    if not console.is_terminal:
        for text in chunks:
            print(strip_control_characters(text), end="", flush=True)
        if text:
            print()
        return
    from rich.spinner import Spinner

    def render_text() -> RenderableType:
        # An echoed ^C needs 3 columns. If it wrapped, one line would be drawn twice.
        return Constrain(render_markdown(text), console.width - 3)

    with Live(Spinner("dots"), console=console) as live:
        try:
            for chunk in chunks:
                text += chunk
                live.update(render_text())
        finally:
            live.update(render_text())


def shorten_principle(text: str) -> str:
    """Return a principle's `text` as one line of bounded length."""
    line = " ".join(strip_control_characters(text).split())
    return line if len(line) <= _MAX_PRINCIPLE_LENGTH else f"{line[:_MAX_PRINCIPLE_LENGTH]}..."


def format_violation(violation: Violation) -> str:
    """Return the action or the reviewer's decision, the principle and the reason."""
    label = _OUTCOME_LABELS[violation.get("decision") or violation["action"]]
    return (
        f"{label}: the draft broke '{violation['principle_id']}' "
        f"({shorten_principle(violation['principle_text'])}) {violation['explanation']}"
    )


def print_guidance(guidance: Guidance, output: Console) -> None:
    """Print what follows an answer: its violations and the principles that matched.

    Args:
        guidance: The answer's guidance. Its `always` and inlined principles are only counted.
        output: The console to print on.
    """
    for violation in guidance["violations"]:
        if violation["action"] != "revise":  # a revision is printed when it happens
            output.print(strip_control_characters(format_violation(violation)), style="yellow")
    if note := _STATUS_NOTES.get(guidance["status"]):
        output.print(strip_control_characters(note.format(reason=guidance["reason"])), style="dim")
    matched = [principle for principle in guidance["principles"] if not principle.get("always")]
    table = Table.grid(padding=(0, 1))
    table.add_column(no_wrap=True)
    for index, principle in enumerate(matched):
        source = (f" ({strip_control_characters(principle['source'])})", "cyan")
        text = Text.assemble(shorten_principle(principle["text"]), source)
        table.add_row("" if index else "Steered by", text)
    if matched:
        output.print(table, style="dim")
    counts = {
        "always": len(guidance["principles"]) - len(matched),
        "inlined": len(guidance["inlined"]),
    }
    if summary := ", ".join(f"{count} {kind}" for kind, count in counts.items() if count):
        output.print(f"Principles in the system message: {summary}.", style="dim")
