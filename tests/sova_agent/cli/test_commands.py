"""The `sova` command, run as a user runs it."""

import json
import os
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pexpect
import pytest

from tests.conftest import DESK
from tests.helpers import WALLET
from tests.servers import get_free_port

SOVA = str(Path(sys.executable).with_name("sova"))


def run_sova(*arguments, input="", **env):
    command = [SOVA, *map(str, arguments)]
    return subprocess.run(
        command, input=input, text=True, capture_output=True, env=os.environ | env, timeout=300
    )


@pytest.fixture(autouse=True)
def endpoint(openai, monkeypatch):
    monkeypatch.setenv("SOVA_MODEL", "mock")
    monkeypatch.setenv("SOVA_BASE_URL", openai.url)


def test_help_imports_no_graph_and_no_model():
    result = run_sova("--help", PYTHONPROFILEIMPORTTIME="1")
    assert "explain" in result.stdout
    for module in ("langgraph", "langchain", "xllamacpp", "fastembed", "numpy"):
        assert module not in result.stderr


def test_ask_prints_only_the_answer_on_stdout(openai):
    openai.answer = "<think>Hmm. </think> [bold]Return[/bold] it.\x1b[2J"
    result = run_sova("ask", "-", input=WALLET)
    assert result.stdout == "[bold]Return[/bold] it.[2J\n"
    assert "everyday.yaml:" in result.stderr


def test_build_show_explain_and_ask(tmp_path, openai):
    (tmp_path / "desk.yaml").write_text(DESK)
    pack = tmp_path / "pack"
    assert "3 principles" in run_sova("build", tmp_path / "desk.yaml", "--out", pack).stdout
    assert list(json.loads(run_sova("show", pack, "--json").stdout)) == [
        "manifest", "principles", "communities",
    ]  # fmt: skip
    assert "desk.yaml:4" in run_sova("show", pack).stdout
    steps = run_sova("explain", "My kettle came broken.", "--pack", pack).stdout
    assert all(step in steps for step in ("classify", "retrieve", "community_answer", "gate"))
    assert not openai.get_requests("answer")
    response = json.loads(
        run_sova("ask", "My kettle came broken.", "--pack", pack, "--json").stdout
    )
    assert response["answer"] == "Here is my answer."
    assert response["guidance"]["principles"][0]["id"] == "refunds"


def test_piped_thread_is_private_resumes_and_can_be_deleted(openai):
    first = run_sova(
        "chat", "--thread", "t", input=f"{WALLET}\n/why\n/compare\n/mode fast\n/help\n"
    )
    assert first.returncode == 0, first.stderr
    assert all(word in first.stdout for word in ("Steered by", "gate", "The model alone", "/new"))
    run_sova("chat", "--thread", "t", input="But nobody would know.\n")
    assert [m["role"] for m in openai.requests[-1]["messages"]] == [
        "system", "user", "assistant", "user",
    ]  # fmt: skip
    file = Path(os.environ["SOVA_STATE_DIR"], "threads.sqlite")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert run_sova("threads").stdout == "t\n"
    run_sova("threads", "--delete", "t")
    assert run_sova("threads").stdout == ""
    assert b"wallet" not in file.read_bytes()


def spawn_chat(*arguments):
    env = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    chat = pexpect.spawn(SOVA, ["chat", *arguments], encoding="utf-8", timeout=120, env=env)
    chat.expect("commands.*>")
    return chat


def test_degraded_steering_is_a_warning_on_stderr(openai):
    openai.verdict = lambda question: "\x1b[2J is not JSON"
    result = run_sova("ask", WALLET, "--json")
    assert json.loads(result.stdout)["guidance"]["status"] == "degraded"
    assert result.stderr.count("Warning: Steering is degraded: scoring failed") == 1
    assert "\x1b" not in result.stderr


def test_chat_asks_for_a_decision_on_interrupt(openai, quick_pack):
    pack = quick_pack(DESK + "  - {id: no-soon, text: Never say soon., check: {avoids: soon}}\n")
    openai.answer = "It will come soon."
    chat = spawn_chat("--pack", str(pack), "--on-violation", "interrupt")

    def request_review():
        chat.sendline("When will my parcel come?")
        chat.expect("Draft for review.*It will come soon.*Never say soon.*Decision")

    request_review()
    chat.sendintr()
    chat.expect("Cancelled.*>")
    request_review()
    chat.sendline("approve")
    chat.expect("It will come soon.*Approved.*>")
    request_review()
    chat.sendline("")
    chat.expect("can't help.*Rejected.*>")
    request_review()
    chat.sendline("edit")
    chat.expect("Reply:")
    chat.sendline("\x15No date is confirmed.")  # Ctrl-U clears the draft
    chat.expect("No date is confirmed.*Edited.*>")
    request_review()
    chat.close(force=True)
    requests = openai.get_requests("answer")
    assert len(requests) == 5
    assert [m["content"] for m in requests[-1]["messages"] if m["role"] == "assistant"] == [
        "It will come soon.", "I'm sorry, I can't help with that.", "No date is confirmed.",
    ]  # fmt: skip


def test_ctrl_c_cancels_the_reply_and_keeps_the_chat(openai):
    openai.answer, openai.chunk_delay = "Slowly " * 3000, 0.1
    chat = spawn_chat()
    chat.sendline("Should I shout at my neighbour?")
    chat.expect("Slowly")
    chat.sendintr()
    chat.expect("Cancelled.*>")
    openai.answer = "Quickly."
    chat.sendline(WALLET)
    chat.expect("Steered by.*>")
    chat.sendeof()
    chat.expect(pexpect.EOF)
    assert chat.wait() == 0
    assert "neighbour?" not in str(openai.requests[-1])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["ask", " "], "empty"),
        (["ask"], "no message"),
        (["explain", "--messages", "{bad}"], "bad.yaml:1:1: invalid JSON"),
        (["ask", "Hi", "--pack", "nonesuch"], "no pack 'nonesuch'"),
        (["ask", "Hi", "--mode", "slow"], "mode='slow' is unknown"),
        (["ask", WALLET, "--base-url", "{closed_url}/v1"], "cannot be reached"),
        (["ask", WALLET], "rejected the credentials"),
        (["ask", WALLET, "--model", "local:nobody/nothing"], "Could not download"),
        (["build", "{bad}", "--out", "{bad}.pack"], "bad.yaml:3"),
    ],
)
def test_bad_input_prints_one_error_without_traceback(arguments, expected, openai, tmp_path):
    (tmp_path / "bad.yaml").write_text("principles:\n  - Be kind.\n  - {txet: Be fair.}\n")
    openai.fault = lambda body: (401, "no")
    placeholders = {
        "closed_url": f"http://127.0.0.1:{get_free_port()}",
        "bad": tmp_path / "bad.yaml",
    }
    hub = {"HF_ENDPOINT": placeholders["closed_url"]} if "download" in expected else {}
    result = run_sova(*(argument.format(**placeholders) for argument in arguments), **hub)
    assert (result.returncode, result.stdout) == (1, "")
    assert expected in result.stderr
    assert result.stderr.splitlines()[-1].startswith("Error: ")
    assert "Traceback" not in result.stderr


def test_ctrl_c_stops_a_build_and_the_same_command_resumes(openai, tmp_path):
    (tmp_path / "rules.txt").write_text(
        "".join(f"Never move crate {n} alone.\n" for n in range(80))
    )
    arguments = ["build", tmp_path / "rules.txt", "--out", tmp_path / "pack"]
    build = subprocess.Popen([SOVA, *arguments], stderr=subprocess.PIPE, text=True)

    def interrupt_build(body):
        if len(openai.requests) > 20 and openai.requests[20] is body:
            build.send_signal(signal.SIGINT)
        time.sleep(0.3)

    openai.fault = interrupt_build
    stderr = build.communicate(timeout=120)[1]
    assert build.returncode == 130
    assert "resume" in stderr
    assert "Traceback" not in stderr
    assert len(openai.requests) < 60
    openai.fault = lambda body: None
    assert "80 principles" in run_sova(*arguments).stdout
    assert len(openai.get_requests("extract")) == 80
