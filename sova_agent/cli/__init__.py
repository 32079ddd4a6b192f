"""The `sova` command. Each command imports what it needs when it runs, so `--help` is fast."""

import atexit
import gc
import logging
import os
import sys

import typer

from sova_agent.cli import chat, check, evals, neo4j, packs, research, test
from sova_agent.cli.render import WarningHandler, print_error
from sova_agent.errors import SovaError

app = typer.Typer(
    help="Make an LLM agent follow written principles.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("chat", rich_help_panel="Chat")(chat.start_chat)
app.command("ask", rich_help_panel="Chat")(chat.answer_message)
app.command("explain", rich_help_panel="Chat")(chat.explain_matching)
app.command("threads", rich_help_panel="Chat")(chat.manage_threads)
for tool in (packs.build, packs.show, check.check, neo4j.push, neo4j.pull):
    app.command(rich_help_panel="Packs")(tool)
app.command("test", rich_help_panel="Measure")(test.run_tests)
app.command("eval", rich_help_panel="Measure")(evals.evaluate)
app.command(rich_help_panel="Measure")(evals.report)
app.add_typer(research.app, name="research", rich_help_panel="Measure")


def main() -> None:
    """Run the command in `sys.argv`. An expected error prints one message and exits with 1."""
    # Imports allocate many long-lived objects, which the garbage collector would otherwise
    # traverse repeatedly at startup and once more at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # A tracing variable that is set for another program must not upload this one's text.
    for prefix in ("LANGSMITH", "LANGCHAIN"):
        os.environ[f"{prefix}_TRACING"] = os.environ[f"{prefix}_TRACING_V2"] = "false"
    logging.getLogger("sova_agent").addHandler(WarningHandler())
    try:
        app()
    except (SovaError, OSError, UnicodeError) as error:
        print_error(error)
        sys.exit(1)
