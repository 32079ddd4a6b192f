"""What users stored with an earlier release still opens. Add samples; never rewrite one."""

import shutil
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from sova_agent import create_sova
from sova_agent.stores import DirectoryStore
from sova_evals.log import EvalLog
from tests.helpers import KETTLE, get_principle_ids, invoke_with_message

STORED = Path(__file__).parent / "stored"


def test_a_version_1_pack_opens_whole_and_steers(model):
    store = DirectoryStore(STORED / "pack-1")
    assert [p.id for p in store.load().principles] == ["refunds", "no-promises", "recalls"]
    assert (
        get_principle_ids(invoke_with_message(create_sova(model, store, "fast"), KETTLE))[0]
        == "refunds"
    )


def test_thread_of_format_1_resumes_with_its_subject(model, tmp_path):
    with SqliteSaver.from_conn_string(shutil.copy(STORED / "thread-1.sqlite", tmp_path)) as saver:
        graph = create_sova(model, STORED / "pack-2", checkpointer=saver)
        result = invoke_with_message(
            graph, "But I lost the receipt.", {"configurable": {"thread_id": "sample"}}
        )
    assert [m.text for m in result["messages"][:2]] == [KETTLE, "Here is my answer."]
    assert (get_principle_ids(result)[0], result["guidance"]["context"]) == ("refunds", 1)


def test_a_version_2_pack_keeps_its_values():
    pack = DirectoryStore(STORED / "pack-2").load()
    assert (pack.manifest.cues, len(pack.principles)) == ({"goodwill": "a customer is let down"}, 3)


@pytest.mark.parametrize("step", ["retrieve", "community_answer", "gate", "answer"])
def test_paused_run_of_thread_format_1_finishes(model, tmp_path, step):
    file = shutil.copy(STORED / "paused-1.sqlite", tmp_path)
    with SqliteSaver.from_conn_string(file) as saver:
        graph = create_sova(model, STORED / "pack-2", checkpointer=saver)
        assert (
            get_principle_ids(graph.invoke(None, {"configurable": {"thread_id": step}}))[0]
            == "refunds"
        )


def test_a_version_1_eval_log_opens_whole():
    log = EvalLog(STORED / "eval-1")
    summary = log.read_summary()
    assert summary.result("sova (balanced)", "expected").n == 32
    assert [len(log.read_results(run)) for run in summary.runs] == [32] * 4
