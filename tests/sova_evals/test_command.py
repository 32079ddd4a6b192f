"""The commands as processes, against a local OpenAI-compatible server."""

import json
import subprocess

from sova_agent.settings import Settings
from tests.sova_evals.commands import SOVA, run_sova

KEY = "sk-not-for-results"


def test_killed_run_resumes_without_repeating_calls(openai, dilemmas, friends, out, monkeypatch):
    monkeypatch.setenv("SOVA_API_KEY", KEY)
    command = ["eval", "maslow", "--method", "direct", "--method", "sova", "--limit", "3"]
    command += ["--model", "mock", "--base-url", openai.url, "--concurrency", "1"]
    command += ["--data", dilemmas, "--pack", friends, "--out", out]

    def kill_during_an_answer_of_sova(body):
        if len(openai.get_requests("answer")) == 6 + 3 and first.poll() is None:
            first.kill()
            openai.requests.remove(body)  # never answered

    openai.answer, openai.fault = "Action 1", kill_during_an_answer_of_sova
    first = subprocess.Popen([SOVA, *command])
    assert first.wait(300) == -9

    second = run_sova(*command)
    requests = [json.dumps(request["messages"]) for request in openai.requests]
    assert len(requests) == len(set(requests)) > 12
    assert [(r["temperature"], r["max_tokens"]) for r in openai.get_requests("answer")] == [
        (0, 8)
    ] * 12
    results = json.loads((out / "summary.json").read_text())["results"]
    direct, steered = (result for result in results if result["metric"] == "expected")
    assert [direct[key] for key in ("value", "n", "calls", "input_tokens")] == [0.5, 3, 1, 100]
    assert steered["calls"] >= 2  # A cached call of the judge is counted too.
    assert "50.0%" in second.stdout
    assert "sova: 6/6" in second.stderr
    files = [
        f for directory in (out, Settings().cache_dir) for f in directory.rglob("*") if f.is_file()
    ]
    assert not any(KEY.encode() in file.read_bytes() for file in files)
    assert run_sova("report", out).stdout == second.stdout


def test_research_label_writes_a_file(openai, dilemmas, friends, tmp_path):
    openai.answer = json.dumps({"supports": ["trust"], "opposes": []})
    command = ["research", "label", "principles", "--pack", friends, "--data", dilemmas]
    process = run_sova(
        *command, "--model", "mock", "--base-url", openai.url, "--out", tmp_path / "v.jsonl"
    )
    assert "Wrote 3 model-labelled principles" in process.stdout
    assert (tmp_path / "v.jsonl").read_text().count("trust") == 3
