"""Server faults, killed processes and a full disk."""

import asyncio
import json
import resource
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from sova_agent import create_sova
from sova_agent.errors import SovaError, TransientModelError, WindowError
from sova_agent.stores import DirectoryStore, open_store
from sova_evals import evaluate
from tests.fakes import classify_prompt
from tests.helpers import WALLET, get_principle_ids, invoke_with_message
from tests.servers import wait_until

GRAPH_INPUT = {"messages": [("user", WALLET)]}
STREAM_MODES = ["messages", "values"]
OVERFLOW = (400, "This model's maximum context length is 512 tokens.")
TRANSIENT_FAULTS = [(429, "rate limited"), (500, "internal error"), (408, "timeout"), "drop"]


@pytest.fixture(autouse=True)
def configure_endpoint(openai, monkeypatch):
    monkeypatch.setenv("SOVA_MODEL", "mock")
    monkeypatch.setenv("SOVA_BASE_URL", openai.url)


def fail_calls(kind, fault):
    return lambda body: classify_prompt(body["messages"][0]["content"]) == kind and fault


def fail_first_attempts(fault):
    seen_bodies = set()
    return lambda body: str(body) not in seen_bodies and (seen_bodies.add(str(body)) or fault)


def create_invokers(graph):
    """Return a function for each of `invoke`, `ainvoke`, `stream` and `astream`."""

    async def astream():
        return [state async for _, state in graph.astream(GRAPH_INPUT, stream_mode=STREAM_MODES)]

    return [
        lambda: graph.invoke(GRAPH_INPUT),
        lambda: asyncio.run(graph.ainvoke(GRAPH_INPUT)),
        lambda: list(graph.stream(GRAPH_INPUT, stream_mode=STREAM_MODES))[-1][1],
        lambda: asyncio.run(astream())[-1],
    ]


@pytest.mark.parametrize("fault", TRANSIENT_FAULTS, ids=str)
def test_transient_error_is_retried_without_degrading(openai, fault):
    for invoke in create_invokers(create_sova()):
        openai.fault, openai.requests = fail_first_attempts(fault), []
        result = invoke()
        assert result["guidance"]["status"] == "steered"
        assert result["messages"][-1].text == "Here is my answer."
        assert len(openai.get_requests("judge")) == 2 * result["guidance"]["usage"]["calls"]
        assert len(openai.get_requests("answer")) == 2


def test_retry_after_is_honoured_unless_it_exceeds_the_timeout(openai, monkeypatch):
    delays = []
    monkeypatch.setattr("tenacity.nap.time.sleep", delays.append)
    graph = create_sova(mode="fast")
    openai.fault = fail_first_attempts((429, "rate limited", 7))
    invoke_with_message(graph, WALLET)
    openai.fault = lambda body: (429, "daily quota exceeded", 86400)
    with pytest.raises(TransientModelError, match="daily quota"):
        invoke_with_message(graph, WALLET)
    assert (delays, len(openai.requests)) == ([7], 3)


def test_timeout_is_not_retried_and_closes_the_connection(openai, monkeypatch):
    monkeypatch.setenv("SOVA_TIMEOUT", "1")
    openai.fault = lambda body: "hang"
    result = invoke_with_message(create_sova(answer=False), WALLET)
    assert result["guidance"]["status"] == "degraded"
    for invoke in create_invokers(create_sova(mode="fast")):
        with pytest.raises(TransientModelError, match="SOVA_TIMEOUT"):
            invoke()
    assert wait_until(lambda: len(openai.get_requests("answer")) == 4 and not openai.hanging)
    judge_bodies = [str(body) for body in openai.get_requests("judge")]
    assert len(judge_bodies) == len(set(judge_bodies))


@pytest.mark.parametrize(
    "fault",
    ["drop", b" ", b"<html>", b'{"choices": []}', OVERFLOW, (429, "busy"), (402, "no credit")],
    ids=str,
)
def test_failed_judge_degrades_the_step_with_a_warning(openai, fault, caplog):
    openai.fault = fail_calls("judge", fault)
    result = invoke_with_message(create_sova(), WALLET)
    assert result["guidance"]["status"] == "degraded"
    assert get_principle_ids(result)[0] == "return-property"
    assert "degraded" in caplog.text


@pytest.mark.parametrize(
    "reply", ["", "The first one.", '{"rules": [', '{"rules": ["Q"]}', '{"rules": [77]}']
)
def test_invalid_verdict_is_not_a_zero_score(openai, reply):
    openai.verdict = lambda question: reply
    result = invoke_with_message(create_sova(), WALLET)
    assert result["guidance"]["status"] == "degraded"
    assert get_principle_ids(result)[0] == "return-property"


@pytest.mark.parametrize("fault", [(500, "internal error"), "drop", b"<html>", OVERFLOW], ids=str)
def test_failed_answer_raises_a_sova_error(openai, fault):
    openai.fault = fail_calls("answer", fault)
    with pytest.raises(WindowError if fault == OVERFLOW else TransientModelError):
        invoke_with_message(create_sova(mode="fast"), WALLET)
    assert len(openai.requests) <= 3


def test_cancelled_turn_closes_its_calls(openai):
    openai.fault = lambda body: "hang"

    async def cancel_turn():
        turn = asyncio.create_task(create_sova().ainvoke(GRAPH_INPUT))
        assert await asyncio.to_thread(wait_until, lambda: len(openai.hanging) > 1)
        turn.cancel()
        with suppress(asyncio.CancelledError):
            await turn
        return await asyncio.to_thread(wait_until, lambda: not openai.hanging)

    assert asyncio.run(cancel_turn())


def test_eval_retries_in_one_layer_only(openai, tmp_path):
    openai.fault = lambda body: (500, "internal error")
    with pytest.raises(SovaError, match="internal error"):
        evaluate("mirror", ["direct"], limit=1, concurrency=1, out=tmp_path)
    assert openai.requests.count(openai.requests[0]) == 3


def write_seed_file(directory, principle_count):
    principles = open_store("everyday").load().principles[:principle_count]
    path = directory / f"rules-{principle_count}.yaml"
    path.write_text(json.dumps([principle.text for principle in principles]))
    return path


def start_build(seed_file, output_directory, *arguments, **options):
    command = [Path(sys.executable).with_name("sova"), "build", seed_file]
    command += ["--out", output_directory, *arguments]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def test_killed_build_keeps_the_old_pack_and_its_finished_calls(openai, desk, tmp_path):
    seed_file = write_seed_file(tmp_path, 30)
    openai.fault = fail_calls("report", "hang")
    with start_build(seed_file, desk) as process:
        try:
            assert wait_until(lambda: openai.hanging, timeout=300)
        finally:
            process.kill()
    assert DirectoryStore(desk).load().manifest.name == "desk"
    openai.fault, openai.requests = fail_first_attempts((429, "rate limited")), []
    with start_build(seed_file, desk) as process:
        assert process.wait(300) == 0
    assert (len(DirectoryStore(desk).load().principles), openai.get_requests("extract")) == (30, [])


@pytest.mark.parametrize("arguments", [["--quick"], []], ids=["pack", "call cache"])
def test_full_disk_is_reported_and_keeps_the_old_pack(desk, tmp_path, arguments):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    seed_file = write_seed_file(tmp_path, 60)
    with start_build(seed_file, desk, *arguments, preexec_fn=limit_file_size) as process:
        stderr = process.communicate(timeout=300)[1]
    assert process.returncode == 1
    assert "Error: Cannot" in stderr
    assert "Traceback" not in stderr
    assert DirectoryStore(desk).load().manifest.name == "desk"


def test_concurrent_builds_into_one_directory_leave_one_complete_pack(tmp_path):
    output_directory = tmp_path / "pack"
    with (
        start_build(write_seed_file(tmp_path, 20), output_directory) as first,
        start_build(write_seed_file(tmp_path, 40), output_directory) as second,
    ):
        assert (first.wait(300), second.wait(300)) == (0, 0)
    assert len(DirectoryStore(output_directory).load().principles) in (20, 40)
