import json

import pytest
import typer

from peers.__main__ import compare
from peers.proxy import RecordedCall
from peers.results import summarize_calls
from tests.sova_evals.policy_data import write_policy_directory


@pytest.fixture
def run_comparison(openai, tmp_path):
    data = write_policy_directory(tmp_path / "bicycles")

    def run(*systems, **options):
        compare(openai.url, "mock", data, tmp_path / "out", tmp_path, list(systems), **options)
        return json.loads((tmp_path / "out/comparison.json").read_text())["systems"]

    return run


def test_rounds_count_sequential_calls():
    intervals = [(0, 3), (0.1, 1), (3.1, 4), (4.1, 5), (4.2, None)]
    cost = summarize_calls([RecordedCall(start, 10, 1, end) for start, end in intervals], 5)
    assert (cost.calls, cost.rounds, cost.tokens, cost.unanswered) == (5, 3, 55, 1)


def test_proxy_records_every_call_and_streams_the_first_token(run_comparison, openai, capsys):
    openai.answer, openai.chunk_delay = "That is 12 euros.", 0.5
    result = run_comparison("sova-balanced", quick=True)["sova-balanced"]
    turns = result["turns"]
    assert sum(step["input_tokens"] for step in turns) == 100 * len(openai.requests)
    assert {turn["case"] for turn in turns if turn["score"]} == {"tyre", "helmet"}
    assert all(turn["first_token_seconds"] < turn["seconds"] - 1 for turn in turns)
    assert "| 50% (15% to 85%) | 4, 0 | 0 of 1 |" in capsys.readouterr().out
    with pytest.raises(typer.BadParameter, match="other settings"):
        run_comparison("rag", cases=1)


def test_system_that_exceeds_a_limit_is_reported_with_its_cost(
    run_comparison, openai, monkeypatch, capsys
):
    monkeypatch.setattr("peers.__main__.MAX_STEP_TOKENS", 10)
    openai.fault = lambda body: "hang"
    result = run_comparison("prompt")["prompt"]
    assert (result["turns"], result["stopped_step"]["unanswered"]) == ([], 1)
    assert "stopped in a turn: it exceeded the limit of 10 tokens" in capsys.readouterr().out
