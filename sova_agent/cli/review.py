"""Asks the person at the terminal about a reply whose violation has the action `interrupt`."""

import sys
from collections.abc import Mapping
from typing import Any

from rich.panel import Panel
from rich.prompt import Prompt
from rich.text import Text

from sova_agent.cli.options import error_console
from sova_agent.cli.render import print_notice, strip_control_characters


def request_decision(action: Mapping[str, Any]) -> dict[str, Any]:
    """Show a draft and ask whether to approve, edit or reject it.

    Args:
        action: One of the `action_requests` of a human-in-the-loop request.

    Returns:
        The decision. It is `reject` if stdin is not a terminal or is closed.
    """
    if not sys.stdin.isatty():
        print_notice("The draft needs a review and standard input is not a terminal.")
        return {"type": "reject"}
    draft = strip_control_characters(action["args"].get("text", action["args"]))
    error_console.print(Panel(Text(draft), title="Draft for review", title_align="left"))
    error_console.print(strip_control_characters(action["description"]), style="yellow")
    choices = ["approve", "edit", "reject"]
    try:
        choice = Prompt.ask("Decision", choices=choices, default="reject", console=error_console)
        if choice != "edit":
            return {"type": choice}
        edited = {"name": action["name"], "args": {"text": _edit_text(draft)}}
    except EOFError:
        return {"type": "reject"}
    return {"type": "edit", "edited_action": edited}


def _edit_text(text: str) -> str:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.output import create_output
    from prompt_toolkit.validation import Validator

    editor: PromptSession[str] = PromptSession(
        output=create_output(always_prefer_tty=True),
        validator=Validator.from_callable(lambda reply: bool(reply.strip()), "The reply is empty."),
        validate_while_typing=False,
    )
    return editor.prompt("Reply: ", default=text).strip()
