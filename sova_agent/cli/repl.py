"""The read-eval-print loop of `sova chat`, and its slash commands."""

import sys
from collections.abc import Callable, Iterator

from langchain_core.messages import HumanMessage
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import InMemoryHistory
from rich.table import Table
from rich.text import Text

from sova_agent.cli import render, stages, threads
from sova_agent.cli.options import StoreKind, console, error_console, open_pack
from sova_agent.cli.render import render_markdown, strip_control_characters
from sova_agent.cli.session import ChatSession
from sova_agent.errors import InputError, SovaError
from sova_agent.models import get_model_name

_NO_TURN_MESSAGE = "The conversation has no turn yet. Send a message first."


class ChatRepl:
    """Reads messages and slash commands from stdin.

    Args:
        session: The conversation.
        store_kind: Where `/pack` looks for a pack.
        thread_name: The saved thread to resume and extend, or None to save nothing.
    """

    def __init__(
        self, session: ChatSession, store_kind: StoreKind, thread_name: str | None
    ) -> None:
        self._session, self._store_kind, self._thread_name = session, store_kind, thread_name
        self._commands: dict[str, tuple[Callable[[str], None], str]] = {
            "/why": (self._print_last_stages, "Each stage of the last turn, with its scores"),
            "/compare": (self._compare_answers, "The last answer beside one with no principles"),
            "/pack": (self._switch_pack, "Show the pack, or switch: /pack NAME"),
            "/mode": (self._switch_mode, "Show the mode, or switch: /mode fast, balanced or paper"),
            "/new": (self._switch_thread, "Start an unsaved thread, or a saved one: /new NAME"),
            "/help": (self._print_help, "This list. Ctrl-C cancels a reply; Ctrl-D or /quit exits"),
        }

    def run(self) -> None:
        """Run until `/quit` or the end of input.

        Raises:
            SovaError: If a model cannot be loaded, or a line fails while stdin is not a terminal.
        """
        self._session.load_models()
        self._switch_thread(self._thread_name or "")
        for line in self._read_lines():
            if line in ("/quit", "/exit"):
                return
            try:
                self._handle_line(line)
            except KeyboardInterrupt:
                if not sys.stdin.isatty():
                    raise
                error_console.print("Cancelled.", style="dim")
            except SovaError as error:
                if not sys.stdin.isatty():  # a script must not continue without the answer
                    raise
                render.print_error(error)
            console.print()

    def _read_lines(self) -> Iterator[str]:
        if not sys.stdin.isatty():
            yield from filter(None, map(str.strip, sys.stdin))
            return
        # The history comes from the thread, so input reaches the disk only if the thread is saved.
        user_texts = [m.text for m in self._session.messages if m.type == "human"]
        prompt: PromptSession[str] = PromptSession(
            history=InMemoryHistory(user_texts),
            completer=WordCompleter([*self._commands, "/quit"], sentence=True),
            complete_while_typing=False,
        )
        while True:
            try:
                if line := prompt.prompt([("bold ansigreen", "> ")]).strip():
                    yield line
            except KeyboardInterrupt:
                error_console.print("Ctrl-D or /quit exits.", style="dim")
            except EOFError:
                return

    def _handle_line(self, line: str) -> None:
        name, _, argument = line.partition(" ")
        if name in self._commands:
            handler, _ = self._commands[name]
            handler(argument.strip())
        elif name.startswith("/") and name[1:].isalpha():
            raise InputError(f"There is no command {name}. /help lists them.")
        else:
            self._send_message(line)

    def _send_message(self, text: str) -> None:
        session = self._session
        earlier_count = len(session.messages)
        guidance = session.run_turn([HumanMessage(text)], render.print_answer)
        if self._thread_name:
            threads.append_turn(self._thread_name, session.messages[earlier_count:], guidance)
        render.print_guidance(guidance, console)

    def _print_last_stages(self, _: str) -> None:
        if self._session.events:
            stages.print_stages(self._session.events)
        elif self._session.guidance:
            stages.print_gate(self._session.guidance)
        else:
            raise InputError(_NO_TURN_MESSAGE)

    def _compare_answers(self, _: str) -> None:
        if not self._session.messages:
            raise InputError(_NO_TURN_MESSAGE)
        with error_console.status("Answering with no principles..."):
            unsteered = self._session.generate_unsteered_answer()
        table = Table(expand=True)
        table.add_column("With SoVA", ratio=1)
        table.add_column("The model alone", ratio=1)
        table.add_row(render_markdown(self._session.last_answer), render_markdown(unsteered))
        console.print(table)

    def _switch_pack(self, name: str) -> None:
        if name:
            self._session.configure(open_pack(name, self._store_kind), self._session.mode)
        self._print_status()

    def _switch_mode(self, name: str) -> None:
        if name:
            self._session.configure(self._session.store, name)
        self._print_status()

    def _switch_thread(self, name: str) -> None:
        messages, guidance = threads.load_thread(name) if name else ([], None)
        self._session.set_history(messages, guidance)
        self._thread_name = name or None
        self._print_status()
        if messages:
            error_console.print(f"Resuming '{strip_control_characters(name)}' after:", style="dim")
            error_console.print(render_markdown(self._session.last_answer), style="dim")

    def _print_help(self, _: str) -> None:
        table = Table.grid(padding=(0, 2))
        for name, (_handler, description) in self._commands.items():
            table.add_row(Text(name, "bold"), description)
        console.print(table)

    def _print_status(self) -> None:
        session, manifest = self._session, self._session.manifest
        saved = f"saved as {self._thread_name}" if self._thread_name else "not saved"
        line = (
            f"Pack {manifest.name} ({manifest.counts['principles']:,} principles), mode "
            f"{session.mode}, model {get_model_name(session.model)}, {saved}. /help lists commands."
        )
        error_console.print(strip_control_characters(line), style="dim")
