"""`sova chat`, `ask`, `explain` and `threads`."""

import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sova_agent.cli import render, stages
from sova_agent.cli.options import (
    BaseUrlOption,
    InlineBudgetOption,
    JsonOption,
    ModelOption,
    ModeOption,
    OnViolationOption,
    PackOption,
    StoreKind,
    StoreOption,
    VerifyOption,
    console,
    error_console,
    open_pack,
)
from sova_agent.errors import InputError

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

    from sova_agent.cli.session import ChatSession

TextArgument = Annotated[
    str | None,
    typer.Argument(help="The user's message, or - to read standard input. It follows --messages."),
]
MessagesOption = Annotated[
    Path | None,
    typer.Option(
        "--messages",
        metavar="FILE",
        help="A conversation in OpenAI's format: a JSON list, an object with `messages`, or JSON "
        "Lines.",
    ),
]


def start_chat(
    thread: Annotated[str | None, typer.Option(help="Save under this name, and resume.")] = None,
    pack: PackOption = "everyday",
    mode: ModeOption = "balanced",
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    store: StoreOption = StoreKind.DIRECTORY,
    inline_budget: InlineBudgetOption = None,
    verify: VerifyOption = "off",
    on_violation: OnViolationOption = "revise",
) -> None:
    """Chat in the terminal."""
    from sova_agent.cli.repl import ChatRepl

    options = {"inline_budget": inline_budget, "verify": verify, "on_violation": on_violation}
    with _open_session(pack, store, mode, model, base_url, options) as session:
        ChatRepl(session, store, thread).run()


def answer_message(
    text: TextArgument = None,
    messages_path: MessagesOption = None,
    json: JsonOption = False,
    pack: PackOption = "everyday",
    mode: ModeOption = "balanced",
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    store: StoreOption = StoreKind.DIRECTORY,
    inline_budget: InlineBudgetOption = None,
    verify: VerifyOption = "off",
    on_violation: OnViolationOption = "revise",
) -> None:
    """Answer one message, or the last one of a conversation."""
    messages = _read_conversation(text, messages_path)
    if messages[-1].type not in ("human", "tool"):
        raise InputError(
            f"{messages_path} does not end with a user or tool message, so there is nothing to "
            "answer. Add one to the file, or as the TEXT argument."
        )
    options = {"inline_budget": inline_budget, "verify": verify, "on_violation": on_violation}
    with _open_session(pack, store, mode, model, base_url, options) as session:
        session.load_models()
        if json:
            guidance = session.run_turn(messages)
            render.print_json({"answer": session.last_answer, "guidance": guidance})
        else:
            render.print_guidance(session.run_turn(messages, render.print_answer), error_console)


def explain_matching(
    text: TextArgument = None,
    messages_path: MessagesOption = None,
    json: JsonOption = False,
    pack: PackOption = "everyday",
    mode: ModeOption = "balanced",
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    store: StoreOption = StoreKind.DIRECTORY,
    inline_budget: InlineBudgetOption = None,
) -> None:
    """Show how each principle is scored for a message or a conversation, with no answer."""
    messages = _read_conversation(text, messages_path)
    options = {"inline_budget": inline_budget, "answer": False}
    with _open_session(pack, store, mode, model, base_url, options) as session:
        session.load_models()
        guidance = session.run_turn(messages)
        if json:
            render.print_json(guidance)
        else:
            stages.print_stages(item for item in session.events if item.event["sova"] != "audit")


def manage_threads(
    delete: Annotated[str | None, typer.Option(help="Delete this thread permanently.")] = None,
) -> None:
    """List saved threads, the latest first, or delete one."""
    from sova_agent.cli import threads

    if delete is not None:
        threads.delete_thread(delete)
        error_console.print(f"Deleted '{render.strip_control_characters(delete)}'.")
    elif names := threads.list_threads():
        console.print(render.strip_control_characters("\n".join(names)), soft_wrap=True)
    else:
        error_console.print("No saved threads. Start one with `sova chat --thread NAME`.")


def _open_session(
    pack: str,
    store_kind: StoreKind,
    mode: str,
    model: str | None,
    base_url: str | None,
    options: dict[str, Any],
) -> closing[ChatSession]:
    from sova_agent.cli.session import ChatSession
    from sova_agent.models import resolve_model

    store = open_pack(pack, store_kind)
    return closing(ChatSession(resolve_model(model, base_url), store, mode, **options))


def _read_conversation(text: str | None, messages_path: Path | None) -> list[BaseMessage]:
    if text is None and messages_path is None:
        raise InputError("There is no message. Pass TEXT, - for standard input, or --messages.")
    if text is not None and not (text := (sys.stdin.read() if text == "-" else text).strip()):
        raise InputError("The message is empty.")
    from langchain_core.messages import HumanMessage

    messages: list[BaseMessage] = []
    if messages_path is not None:
        from sova_agent.cli.message_file import read_messages

        messages = read_messages(messages_path.expanduser())
    return [*messages, HumanMessage(text)] if text else messages
