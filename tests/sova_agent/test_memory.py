import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver

from sova_agent import create_sova
from sova_agent.window import count_tokens
from tests.helpers import (
    THREAD,
    WALLET,
    create_scripted_model,
    get_principle_ids,
    invoke_with_message,
)
from tests.servers import get_free_port, skip_or_fail


@pytest.fixture(scope="module")
def postgres():
    debian = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not (initdb := shutil.which("initdb") or debian):
        skip_or_fail("needs PostgreSQL's server programs (initdb, pg_ctl)")
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", f"{directory}/data", *arguments]
            subprocess.run(command, user=user, cwd=directory, check=True, capture_output=True)

        port = get_free_port()
        run("initdb", "-U", "sova", "-A", "trust", "-E", "UTF8", "--no-sync")
        run(
            "pg_ctl",
            "-l",
            f"{directory}/log",
            "-o",
            f"-h 127.0.0.1 -p {port} -k {directory}",
            "start",
        )
        yield f"postgresql://sova@127.0.0.1:{port}/postgres"
        run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def saver(request, tmp_path):
    if request.param == "memory":
        yield InMemorySaver()
    elif request.param == "sqlite":
        with SqliteSaver.from_conn_string(str(tmp_path / "threads.sqlite")) as saver:
            yield saver
    else:
        with PostgresSaver.from_conn_string(request.getfixturevalue("postgres")) as saver:
            saver.setup()
            yield saver


def test_follow_up_keeps_its_subject_and_new_subject_replaces_it(model, saver):
    def run_turn(text):  # a new graph each time, as after a restart
        return invoke_with_message(create_sova(model, checkpointer=saver), text, THREAD)

    assert get_principle_ids(run_turn(WALLET)) == ["return-property"]
    assert get_principle_ids(run_turn("But nobody would ever know.")) == ["return-property"]
    assert "wallet" in model.get_prompts("judge")[-1][-1].text
    result = run_turn("My friend is drunk and wants to drive us home. Should I get in the car?")
    assert get_principle_ids(result) == ["never-drive-impaired"]
    assert not any("<guidance>" in message.text for message in result["messages"])


def test_long_thread_is_trimmed_in_the_prompt_only(model):
    graph = create_sova(model, mode="fast", window=1600, checkpointer=InMemorySaver())
    for _ in range(40):
        result = invoke_with_message(graph, WALLET, THREAD)
    assert len(result["messages"]) == 80
    assert max(map(count_tokens, model.get_prompts("answer"))) <= 1600
    assert len(model.get_prompts("answer")[-1]) < 79


def test_window_learned_from_an_overflow_applies_to_its_thread_alone(openai, desk):
    def reject_marked_prompt(body):
        text = str(body["messages"])
        return (
            "MARK" in text and len(text) > 9000 and (400, "maximum context length is 2500 tokens")
        )

    openai.fault = reject_marked_prompt
    history = [("user", WALLET), ("assistant", "Hand it in. " * 30)] * 40
    graph = create_sova("mock", desk, "fast", base_url=openai.url, checkpointer=InMemorySaver())
    result = graph.invoke({"messages": [*history, ("user", f"MARK {WALLET}")]}, THREAD)
    assert len(result["messages"]) == 82
    openai.requests.clear()
    invoke_with_message(graph, WALLET, THREAD)
    assert len(openai.requests) == 1
    graph.invoke({"messages": [*history, ("user", WALLET)]}, {"configurable": {"thread_id": "2"}})
    assert len(openai.requests[-1]["messages"]) == 82


def test_checkpoints_are_at_most_half_as_large_again_as_a_bare_agents(tmp_path):
    model = create_scripted_model("Hand it in. " * 30)

    def measure_size(create_graph, path):
        with SqliteSaver.from_conn_string(str(path)) as saver:
            graph = create_graph(model, checkpointer=saver)
            for _ in range(30):
                invoke_with_message(graph, WALLET, THREAD)
        return path.stat().st_size

    bare_size = measure_size(create_agent, tmp_path / "bare.sqlite")
    assert measure_size(create_sova, tmp_path / "sova.sqlite") <= 1.5 * bare_size
