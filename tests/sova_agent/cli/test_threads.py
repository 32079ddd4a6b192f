"""Saved threads: resuming and deleting."""

import random
import sqlite3
from contextlib import closing

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.sqlite import SqliteSaver

from sova_agent import create_sova
from sova_agent.cli import threads
from sova_agent.errors import InputError, StoreError
from sova_agent.settings import Settings
from tests.helpers import KETTLE, get_principle_ids, invoke_with_message


def get_database_path():
    return Settings().state_dir / "threads.sqlite"


def read_all_files():
    return b"".join(path.read_bytes() for path in Settings().state_dir.iterdir())


def append_text(name, text):
    threads.append_turn(name, [HumanMessage(text), AIMessage("Noted.")], None)


def test_graph_resumes_an_appended_thread(model, desk):
    first = invoke_with_message(create_sova(model, desk), KETTLE)
    threads.append_turn("t", first["messages"], first["guidance"])
    config = {"configurable": {"thread_id": "t"}}
    with SqliteSaver.from_conn_string(str(get_database_path())) as saver:
        graph = create_sova(model, desk, checkpointer=saver)
        assert graph.get_state(config).next == ()
        result = invoke_with_message(graph, "But I lost the receipt.", config)
    assert (get_principle_ids(result)[0], result["guidance"]["context"]) == ("refunds", 1)
    first_prompt, second_prompt = ([m.text for m in p] for p in model.get_prompts("answer"))
    assert second_prompt[: len(first_prompt)] == first_prompt
    assert threads.load_thread("t")[0] == result["messages"]


@pytest.mark.parametrize("seed", range(30))
def test_delete_leaves_no_text_in_the_database_or_its_log(seed, monkeypatch):
    connect = sqlite3.connect

    def connect_without_secure_delete(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA secure_delete = OFF")  # the default differs between builds
        return connection

    monkeypatch.setattr(sqlite3, "connect", connect_without_secure_delete)
    generator = random.Random(seed)
    append_text("kept", "public")
    with closing(sqlite3.connect(get_database_path())) as idle_connection:
        if seed % 2:  # an open connection prevents the log's removal
            idle_connection.execute("SELECT count(*) FROM checkpoints").fetchall()
        for _ in range(generator.randint(1, 4)):
            append_text("deleted", "secret " * generator.choice([1, 40, 300, 2000]))
            append_text("kept", "public " * generator.randint(1, 300))
        expected = threads.load_thread("kept")
        assert b"secret" in read_all_files()
        threads.delete_thread("deleted")
        assert b"secret" not in read_all_files()
    assert (threads.list_threads(), threads.load_thread("kept")) == (["kept"], expected)


def test_delete_reports_a_reader_and_can_be_repeated():
    append_text("deleted", "secret")
    with closing(sqlite3.connect(get_database_path(), isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM checkpoints").fetchall()
        with pytest.raises(StoreError, match="still on disk"):
            threads.delete_thread("deleted")
        reader.execute("COMMIT")
        with pytest.raises(InputError, match="no thread 'deleted'"):
            threads.delete_thread("deleted")
        assert b"secret" not in read_all_files()
