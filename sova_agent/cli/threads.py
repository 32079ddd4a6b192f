"""Saved chat threads: LangGraph checkpoints in a SQLite file that only the user can read."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver

from sova_agent.errors import InputError, StoreError
from sova_agent.graph import create_sova
from sova_agent.migrations import migrate_guidance
from sova_agent.settings import Settings
from sova_agent.state import Guidance


def load_thread(name: str) -> tuple[list[BaseMessage], Guidance | None]:
    """Read a thread. One that does not exist is empty.

    Args:
        name: The thread's name.

    Returns:
        Its messages and its last guidance.

    Raises:
        StoreError: If the file cannot be read.
    """
    with _open_saver() as saver:
        checkpoint = saver.get(_create_config(name))
    values: dict[str, Any] = checkpoint["channel_values"] if checkpoint else {}
    return values.get("messages", []), migrate_guidance(values.get("guidance"))


def append_turn(name: str, messages: Sequence[BaseMessage], guidance: Guidance) -> None:
    """Add a complete turn, in the form that `create_sova(checkpointer=...)` resumes.

    Args:
        name: The thread's name, which is its `thread_id`.
        messages: The turn's messages.
        guidance: The turn's guidance.

    Raises:
        StoreError: If the file cannot be written.
    """
    with _open_saver() as saver:
        graph = create_sova("local", checkpointer=saver)  # no node runs, so no model is loaded
        update = {"messages": list(messages), "guidance": guidance}
        graph.update_state(_create_config(name), update, as_node="answer")


def list_threads() -> list[str]:
    """Return the names of the threads, the most recently updated first.

    Raises:
        StoreError: If the file cannot be read.
    """
    with _open_saver() as saver, saver.cursor() as cursor:
        query = "SELECT thread_id FROM checkpoints GROUP BY 1 ORDER BY max(checkpoint_id) DESC"
        return [name for (name,) in cursor.execute(query)]


def delete_thread(name: str) -> None:
    """Delete a thread, and remove its text from the database file and the write-ahead log.

    Args:
        name: The thread's name.

    Raises:
        InputError: If there is no such thread. The text of earlier deletions is still removed.
        StoreError: If the file cannot be written, or another process is reading it.
    """
    exists = name in list_threads()
    with _open_saver() as saver:
        saver.delete_thread(name)
        # `secure_delete` is not enough: earlier page splits left copies of rows in unused space.
        saver.conn.execute("PRAGMA temp_store = MEMORY")
        saver.conn.execute("VACUUM")
        is_busy, *_ = saver.conn.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if is_busy:
        raise StoreError(
            f"The text of thread '{name}' is still on disk, because another process is reading "
            "the saved threads. Stop that process, and run this command again."
        )
    if not exists:
        raise InputError(f"There is no thread '{name}'. `sova threads` lists them.")


def _create_config(name: str) -> RunnableConfig:
    return {"configurable": {"thread_id": name}}


@contextmanager
def _open_saver() -> Iterator[SqliteSaver]:
    path = Settings().state_dir / "threads.sqlite"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    try:
        with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
            yield SqliteSaver(connection)
    except sqlite3.Error as error:
        raise StoreError(f"Cannot use the saved threads in {path}: {error}.") from error
