"""Compares EmbeddedChat with a llama.cpp server at its default settings, on the same GGUF file.

Usage: python benchmarks/embedded.py [MODEL]

Both engines get the same requests. Rates are wall-clock, and peak memory needs Linux's /proc.
"""

import os
import re
import secrets
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from sova_agent.models import EmbeddedChat
from sova_agent.models.local import weights
from sova_agent.models.local.engine import get_engine
from sova_agent.models.local.resources import get_core_count
from sova_agent.settings import Settings

ANSWER_SYSTEM = "Refund a broken item at once, and never guess a delivery date. " * 10
ANSWER_QUESTION = "Tell me a very long story about a fox who runs a shop."
JUDGE_SYSTEM = "Decide whether the principle applies to the customer's message. " * 6
JUDGE_CALL_COUNT = 10
OUTPUT_TOKEN_COUNT = 40
THREAD_COUNT = Settings().cpu_threads or get_core_count()


@dataclass
class Usage:
    """The token counts of one request."""

    input_tokens: int
    cached_tokens: int
    output_tokens: int


type SendRequest = Callable[[list[dict[str, str]], int], Usage]


def build_messages(system: str, user: str) -> list[dict[str, str]]:
    """Return a system message and a user message in OpenAI's format."""
    return [{"role": "system", "content": system}, {"role": "user", "content": user}]


def run_workload(send_request: SendRequest, pid: int) -> dict[str, str]:
    """Send an answer request, concurrent judge requests, and the answer request again.

    Args:
        send_request: Sends messages with a `max_tokens` limit to the engine.
        pid: The id of the process that holds the model.

    Returns:
        Formatted results, by metric.
    """
    answer = build_messages(ANSWER_SYSTEM, ANSWER_QUESTION)
    start = time.perf_counter()
    first = send_request(answer, 1)
    read_rate = (first.input_tokens - first.cached_tokens) / (time.perf_counter() - start)

    start = time.perf_counter()
    write_rate = send_request(answer, OUTPUT_TOKEN_COUNT).output_tokens / (
        time.perf_counter() - start
    )

    prompts = [build_messages(JUDGE_SYSTEM, f"Rule {index}?") for index in range(JUDGE_CALL_COUNT)]
    with ThreadPoolExecutor(JUDGE_CALL_COUNT) as pool:
        judge_usages = list(pool.map(lambda prompt: send_request(prompt, 1), prompts))
    judge_cached = sum(usage.cached_tokens for usage in judge_usages)
    judge_total = sum(usage.input_tokens for usage in judge_usages)
    last = send_request(answer, 1)
    peak_kib = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    return {
        "read, tokens/s": f"{read_rate:.1f}",
        "write, tokens/s": f"{write_rate:.1f}",
        "judge tokens from cache": f"{judge_cached}/{judge_total}",
        "answer tokens from cache": f"{last.cached_tokens}/{last.input_tokens}",
        "peak memory, GB": f"{int(peak_kib) * 1024 / 1e9:.2f}",
    }


def measure_default_server(path: str, chat_template: str, context_window: int) -> dict[str, str]:
    """Run the workload on a server in this process, through function calls instead of HTTP.

    Args:
        path: The GGUF file.
        chat_template: EmbeddedChat's template, so that both engines read the same tokens.
        context_window: The context size in tokens.

    Returns:
        Formatted results, by metric.
    """
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path, params.chat_template, params.n_ctx = path, chat_template, context_window
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [secrets.token_urlsafe()]
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = THREAD_COUNT
    params.verbosity = 1
    server = xllamacpp.Server(params)

    def send_request(messages: list[dict[str, str]], max_tokens: int) -> Usage:
        request = {"messages": messages, "max_tokens": max_tokens, "temperature": 0}
        usage = server.handle_chat_completions(request)["usage"]
        cached_tokens = usage["prompt_tokens_details"]["cached_tokens"]
        return Usage(usage["prompt_tokens"], cached_tokens, usage["completion_tokens"])

    return run_workload(send_request, os.getpid())


def main() -> None:
    """Measure both engines in sequence and print a table."""
    chat = EmbeddedChat(model=sys.argv[1] if len(sys.argv) > 1 else weights.DEFAULT_MODEL)

    def send_request(messages: list[dict[str, str]], max_tokens: int) -> Usage:
        usage = chat.invoke(messages, max_tokens=max_tokens).usage_metadata
        assert usage
        cached_tokens = usage["input_token_details"]["cache_read"]
        return Usage(usage["input_tokens"], cached_tokens, usage["output_tokens"])

    server = get_engine(chat.model, chat.context_window).start()
    embedded = run_workload(send_request, server.process.pid)
    chat.unload()
    path = str(weights.prepare_gguf(chat.model))
    with ProcessPoolExecutor(1) as pool:
        arguments = (path, server.chat_template, chat.context_window)
        default = pool.submit(measure_default_server, *arguments).result()
    print(f"{chat.model}, {THREAD_COUNT} threads\n{'':26}{'EmbeddedChat':>14}{'llama.cpp':>14}")
    for metric, value in embedded.items():
        print(f"{metric:26}{value:>14}{default[metric]:>14}")


if __name__ == "__main__":
    main()
