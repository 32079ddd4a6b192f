"""1,000 turns, 50 at a time, while a local server fails a fifth of the judge's calls.

python -m benchmarks.faults
"""

import asyncio
import logging
import random
import time
from collections import Counter
from typing import Any

import psutil

from sova_agent import create_sova
from sova_agent.errors import SovaError
from sova_agent.stores import open_store
from tests.fakes import classify_prompt
from tests.servers import MockOpenAI

TURN_COUNT, CONCURRENCY, FAILURE_RATE = 1000, 50, 0.2
FAULTS = [(429, "slow down", 0.05), (500, "oops"), "drop", b"<html>"]


async def run_load_test(openai: MockOpenAI, persistent: bool) -> None:
    """If `persistent`, every attempt of a failing call fails. Otherwise each is independent."""
    shared_generator, calls = random.Random(0), Counter[str]()

    def choose_fault(body: dict[str, Any]) -> object:
        openai.requests.clear()  # the mock's log would otherwise dominate memory use
        openai.headers.clear()
        if classify_prompt(body["messages"][0]["content"]) != "judge":
            return None
        generator = random.Random(str(body)) if persistent else shared_generator
        is_failure = generator.random() < FAILURE_RATE
        calls["failed" if is_failure else "answered"] += 1
        return is_failure and generator.choice(FAULTS)

    openai.fault = choose_fault
    graph, semaphore = create_sova("mock", base_url=openai.url), asyncio.Semaphore(CONCURRENCY)
    questions = [e for p in open_store("everyday").load().principles for e in p.examples]

    async def run_turn(number: int) -> str:
        text = f"{questions[number % len(questions)]} Should I? ({number})"
        async with semaphore:
            try:
                guidance = (await graph.ainvoke({"messages": [("user", text)]}))["guidance"]
            except SovaError as error:
                return type(error).__name__
        return f"{guidance['status']}, {'with' if guidance['principles'] else 'no'} principles"

    start_time, outcomes, memory = time.perf_counter(), Counter[str](), []
    for count, future in enumerate(asyncio.as_completed(map(run_turn, range(TURN_COUNT))), 1):
        outcomes[await future] += 1
        if count % 200 == 0:
            memory.append(round(psutil.Process().memory_info().rss / 1e6))
    duration = time.perf_counter() - start_time
    print(f"{'Persistent' if persistent else 'Transient'} faults, {duration:.0f} s")
    print(f"  judge attempts: {dict(calls)}\n  turns: {dict(outcomes)}")
    print(f"  MB after every 200 turns: {memory}")


async def main() -> None:
    logging.getLogger("sova_agent").setLevel(logging.ERROR)
    with MockOpenAI() as openai:
        for persistent in (False, True):
            await run_load_test(openai, persistent)


if __name__ == "__main__":
    asyncio.run(main())
