"""The time of a turn through each interface, with a model that replies at once. Use idle cores.

python -m benchmarks.interfaces    # with NEO4J_URI set, both stores are timed
"""

import json
import logging
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pexpect
from langgraph_sdk import get_sync_client

from benchmarks.overhead import (
    FakeChatModel,
    create_hosts,
    create_input,
    create_question,
    measure_median,
    measure_milliseconds,
    serial_numbers,
)
from sova_agent import create_sova
from sova_agent.stores import open_store
from sova_agent.stores.neo4j import Neo4jStore
from tests.servers import MockOpenAI, run_dev_server

SOVA = str(Path(sys.executable).with_name("sova"))


def create_ten_pages() -> str:
    """Return about 32,000 characters of sentences that have not been embedded before."""
    sentences = (f"On day {next(serial_numbers)} the river ran past the mill." for _ in range(750))
    return " ".join([*sentences, create_question()])


def create_tool_result_input() -> dict[str, Any]:
    """Return a graph's input that ends with a new tool result of 1 MB."""
    rows = [{"day": next(serial_numbers), "entry": "Visited the mill."} for _ in range(22_500)]
    call = {"id": "1", "type": "function", "function": {"name": "read_diary", "arguments": "{}"}}
    graph_input = create_input(create_question())
    graph_input["messages"] += [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": json.dumps(rows)},
    ]
    return graph_input


def report_interface(label: str, run: Callable[[dict[str, Any]], object], line_count: int) -> None:
    """Print the median of `line_count` one-line turns, and one turn with each large input."""
    line = measure_median(lambda: run(create_input(create_question())), line_count)
    pages, tool_result = (
        measure_milliseconds(lambda graph_input=graph_input: run(graph_input))
        for graph_input in (create_input(create_ten_pages()), create_tool_result_input())
    )
    print(f"{label:<40}{line:>9.1f}{pages:>12.0f}{tool_result:>19.0f}", flush=True)


def report_python() -> None:
    """Time the graph on each store, then SoVA as a node and as middleware."""
    graphs = {"create_sova, directory store": create_sova(FakeChatModel()), **create_hosts()}
    for label, graph in graphs.items():
        report_interface(label, graph.invoke, 30)
    if "NEO4J_URI" in os.environ:
        with Neo4jStore("sova-benchmark") as store:
            store.save(open_store("everyday").load())
            try:
                graph = create_sova(FakeChatModel(), store)
                report_interface("create_sova, Neo4j store", graph.invoke, 30)
            finally:
                store.delete()


def report_cold_ask(directory: Path) -> None:
    """Time `sova ask` from the start of its process to the end."""

    def run_ask(graph_input: dict[str, Any]) -> None:
        path = directory / "messages.json"
        path.write_text(json.dumps(graph_input))
        subprocess.run([SOVA, "ask", "--messages", path], check=True, capture_output=True)

    report_interface("sova ask, from cold", run_ask, 3)


def report_chat() -> None:
    """Time `sova chat` from Enter to the first token. It cannot receive a tool result."""
    env = os.environ | {"PROMPT_TOOLKIT_NO_CPR": "1", "TERM": "xterm"}
    with pexpect.spawn(SOVA, ["chat"], env=env, timeout=120) as terminal:
        terminal.delaybeforesend = None

        def measure_first_token(text: str) -> float:
            terminal.expect(rb"\x1b\[\?2004h")  # the prompt turns on bracketed paste
            keys = f"\x1b[200~{text}\x1b[201~\r"
            return measure_milliseconds(lambda: (terminal.send(keys), terminal.expect("Here")))

        line = statistics.median(measure_first_token(create_question()) for _ in range(15))
        pages = measure_first_token(create_ten_pages())
    print(f"{'sova chat, to the first token':<40}{line:>9.1f}{pages:>12.0f}", flush=True)


def report_server(directory: Path, model_url: str) -> None:
    """Time a run on `langgraph dev`, and one that executes no node: the server's own time."""
    with run_dev_server(directory, model_url) as url:
        runs = get_sync_client(url=url).runs
        for label, nodes in (("langgraph dev", None), ("langgraph dev, no node", ["classify"])):
            report_interface(
                label,
                lambda graph_input, nodes=nodes: runs.wait(
                    None, "sova", input=graph_input, interrupt_before=nodes
                ),
                5,
            )


if __name__ == "__main__":
    # A 1 MB tool result is read only in part, which logs a warning on every turn.
    logging.getLogger("sova_agent").setLevel(logging.ERROR)
    print(f"{'Milliseconds':<40}{'A line':>9}{'Ten pages':>12}{'1 MB tool result':>19}")
    report_python()
    with MockOpenAI() as openai, tempfile.TemporaryDirectory() as temporary_directory:
        os.environ |= {"SOVA_MODEL": "mock", "SOVA_BASE_URL": openai.url}
        report_cold_ask(Path(temporary_directory))
        report_chat()
        report_server(Path(temporary_directory), openai.url)
