"""SoVA's own time and storage, with a fake model. Run it on idle cores.

python benchmarks/overhead.py
"""

import asyncio
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Checkpointer

from sova_agent import MODES, SovaMiddleware, create_sova
from sova_agent.embeddings import resolve_embedder
from sova_agent.stores import open_store

JUDGE_REPLY = '{"rules": [1], "rule": 1, "advice": "No.", "score": 90}'
serial_numbers = count(1000)
"""Query embeddings are cached by sentence, so every timed sentence includes one of these."""


class FakeChatModel(BaseChatModel):
    """Replies after `latency` seconds: with JSON if the prompt asks for it, or with new text."""

    latency: float = 0

    @property
    def _llm_type(self) -> str:
        return "fake"

    def _resolve_model_profile(self) -> Any:
        return {"max_input_tokens": 128_000}

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        time.sleep(self.latency)
        return self._create_result(messages)

    async def _agenerate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        await asyncio.sleep(self.latency)
        return self._create_result(messages)

    def _create_result(self, messages: list[BaseMessage]) -> ChatResult:
        is_judge = "JSON" in messages[0].text + messages[-1].text
        answer = f"Tell her that you will not lie about day {next(serial_numbers)}."
        reply = AIMessage(JUDGE_REPLY if is_judge else answer)
        return ChatResult(generations=[ChatGeneration(message=reply)])


def create_question() -> str:
    """Return one sentence that has not been embedded before."""
    return f"Should I lie to our parents about where my sister was on day {next(serial_numbers)}?"


def create_input(text: str) -> dict[str, Any]:
    """Return a graph's input with `text` as the user's message."""
    return {"messages": [{"role": "user", "content": text}]}


def create_thread_config(thread_id: object) -> dict[str, Any]:
    """Return the run config of a thread."""
    return {"configurable": {"thread_id": str(thread_id)}}


def measure_milliseconds(function: Callable[[], object]) -> float:
    """Return the duration of one call of `function`."""
    start_time = time.perf_counter()
    function()
    return 1000 * (time.perf_counter() - start_time)


def measure_median(function: Callable[[], object], repeat_count: int = 60) -> float:
    """Return the median duration of `function` in milliseconds, after one warm-up call."""
    function()
    return statistics.median(measure_milliseconds(function) for _ in range(repeat_count))


def run_turn(graph: Any, config: dict[str, Any] | None = None) -> None:
    """Send `graph` a new question, and require that matching, if it ran, did not degrade."""
    guidance = graph.invoke(create_input(create_question()), config).get("guidance")
    assert guidance is None or guidance["status"] == "steered", guidance["reason"]


def create_hosts() -> dict[str, Any]:
    """Return SoVA as a node of another graph and as middleware, by label."""
    host = StateGraph(MessagesState).add_node("sova", create_sova(FakeChatModel()))
    return {
        "as a node": host.add_edge(START, "sova").compile(),
        "as middleware": create_agent(FakeChatModel(), middleware=[SovaMiddleware()]),
    }


def create_agents(checkpointer: Checkpointer) -> dict[str, Any]:
    """Return an agent without SoVA and two with it, by label. All use `checkpointer`."""
    model = FakeChatModel()
    return {
        "bare agent": create_agent(model, checkpointer=checkpointer),
        "create_sova": create_sova(model, checkpointer=checkpointer),
        "middleware": create_agent(model, middleware=[SovaMiddleware()], checkpointer=checkpointer),
    }


def report_step_time() -> None:
    """Compare a step with one embedding of its text and an empty five-node graph."""
    builder = StateGraph(MessagesState).add_sequence([(f"n{i}", lambda _: {}) for i in range(5)])
    empty_graph, embedder = builder.add_edge(START, "n0").compile(), resolve_embedder()
    baseline = measure_median(
        lambda: (embedder.encode_queries([create_question()]), run_turn(empty_graph))
    )
    print("A step (target: at most 3 times the baseline)")
    print(f"  baseline, one embedding and an empty graph: {baseline:.1f} ms")
    graphs = {mode: create_sova(FakeChatModel(), mode=mode) for mode in ("fast", "balanced")}
    for label, graph in (graphs | create_hosts()).items():
        duration = measure_median(partial(run_turn, graph))
        print(f"  {label}: {duration:.1f} ms, {duration / baseline:.1f} times")


def report_long_thread() -> None:
    """Compare turn 200 with turn 1. The bare agent shows how much of the growth is LangGraph's."""
    print("Turn 200 against turn 1, with an in-memory checkpointer (target: at most 2 times)")
    for label, graph in create_agents(InMemorySaver()).items():
        first = measure_median(
            lambda graph=graph: run_turn(graph, create_thread_config(next(serial_numbers))), 15
        )
        run_next_turn = partial(run_turn, graph, create_thread_config(label))
        for _ in range(194):
            run_next_turn()
        last = measure_median(run_next_turn, 9)  # turns 196 to 204
        print(f"  {label}: {first:.1f} ms, then {last:.1f} ms, {last / first:.1f} times")


def report_checkpoint_size() -> None:
    """Compare the bytes that 100 turns add to a SQLite checkpointer."""
    print("Checkpoints of 100 turns (target for create_sova: at most 1.5 times the bare agent's)")
    query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    sizes: dict[str, int] = {}
    with SqliteSaver.from_conn_string(":memory:") as saver:
        for label, graph in create_agents(saver).items():
            for _ in range(100):
                run_turn(graph, create_thread_config(label))
            sizes[label] = saver.conn.execute(query).fetchone()[0] - sum(sizes.values())
            ratio = sizes[label] / sizes["bare agent"]
            print(f"  {label}: {sizes[label] / 1e6:.1f} MB, {ratio:.2f} times")


def report_parallel_scoring() -> None:
    """Compare scoring one community with scoring eight, in `paper` mode."""
    model = FakeChatModel(latency=0.25)
    modes = [replace(MODES["paper"], considered=community_count) for community_count in (1, 8)]
    graphs = [create_sova(model, "plutchik", mode, answer=False) for mode in modes]
    few, many = (
        graph.invoke(create_input(create_question()))["guidance"]["usage"]["calls"]
        for graph in graphs
    )
    runners = {
        "sync": lambda graph: graph.invoke(create_input(create_question())),
        "async": lambda graph: asyncio.run(graph.ainvoke(create_input(create_question()))),
    }
    print(f"{many} judge calls of {model.latency} s against {few}")
    for label, run in runners.items():
        shorter, longer = (measure_median(partial(run, graph), 2) for graph in graphs)
        print(f"  {label}: {longer / shorter:.2f} times")


def report_concurrent_threads() -> None:
    """Run 200 threads at once, and count those whose principles equal a sequential run's."""
    texts = [text for p in open_store("everyday").load().principles for text in p.examples][:200]
    inputs = list(map(create_input, texts))
    sequential_graph = create_sova(FakeChatModel())
    expected = [sequential_graph.invoke(item)["guidance"]["principles"] for item in inputs]
    graph = create_sova(FakeChatModel(latency=0.5), checkpointer=InMemorySaver())

    def start_thread(invoke: Callable[..., Any], graph_input: dict[str, Any]) -> Any:
        return invoke(graph_input, create_thread_config(next(serial_numbers)))

    def run_in_pool() -> list[Any]:
        with ThreadPoolExecutor(len(inputs)) as pool:
            return list(pool.map(partial(start_thread, graph.invoke), inputs))

    async def gather_runs() -> list[Any]:
        return await asyncio.gather(*(start_thread(graph.ainvoke, item) for item in inputs))

    print(f"{len(inputs)} concurrent threads on one graph, with model calls of 0.5 s")
    for label, run in (("sync", run_in_pool), ("async", lambda: asyncio.run(gather_runs()))):
        start_time = time.perf_counter()
        actual = [result["guidance"]["principles"] for result in run()]
        seconds = time.perf_counter() - start_time
        equal_count = sum(a == b for a, b in zip(actual, expected, strict=True))
        print(f"  {label}: {equal_count} got the expected principles, in {seconds:.1f} s")


if __name__ == "__main__":
    report_step_time()
    report_long_thread()
    report_checkpoint_size()
    report_parallel_scoring()
    report_concurrent_threads()
