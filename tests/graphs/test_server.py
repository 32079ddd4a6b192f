"""A real `langgraph dev`, which refuses blocking calls, driven through its SDK."""

import json
import re
import shutil

import pytest
from langgraph_sdk import get_sync_client

from tests.conftest import DESK
from tests.helpers import WALLET, get_principle_ids
from tests.servers import ROOT, MockOpenAI, run_dev_server

INPUT = {"messages": [{"role": "user", "content": WALLET}]}
ANSWER = "Here is my answer."
STREAM_MODES = [
    "values", "updates", "messages", "messages-tuple", "custom", "events", "tasks", "checkpoints",
    "debug",
]  # fmt: skip
CHECKED_RULE = "  - {id: no-answer, text: Never give an answer., check: {avoids: my answer}}\n"
VERIFYING_GRAPHS = """\
from kg_builder import build
from sova_agent import create_sova

build("checked.yaml", "checked", quick=True)
revising = create_sova(pack="checked", max_revisions=1, steps=True)
interrupting = create_sova(pack="checked", on_violation="interrupt", steps=True)
"""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """The project's graphs, and two more whose `verify` node rejects the mock's answer."""
    project = tmp_path_factory.mktemp("project")
    for name in ("graphs", "seeds"):
        shutil.copytree(ROOT / name, project / name)
    (project / "graphs" / "verifying.py").write_text(VERIFYING_GRAPHS)
    config = json.loads((ROOT / "langgraph.json").read_text())
    config["graphs"] |= {n: f"./graphs/verifying.py:{n}" for n in ("revising", "interrupting")}
    (project / "langgraph.json").write_text(json.dumps(config))
    directory = tmp_path_factory.mktemp("studio")
    (directory / "checked.yaml").write_text(DESK + CHECKED_RULE)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("tests.servers.ROOT", project)
        with MockOpenAI() as openai, run_dev_server(directory, openai.url) as url:
            yield get_sync_client(url=url)


def stream_all_modes(client, thread_id, graph, **options):
    parts = list(
        client.runs.stream(
            thread_id, graph, stream_mode=STREAM_MODES, stream_subgraphs=True, **options
        )
    )
    assert [part.data for part in parts if part.event.startswith("error")] == []
    return parts


def get_updated_nodes(parts):
    return [node for part in parts if part.event == "updates" for node in part.data]


def test_every_graph_is_listed_and_can_be_drawn(client):
    assistants = {a["graph_id"]: a["assistant_id"] for a in client.assistants.search()}
    assert set(assistants) >= set(json.loads((ROOT / "langgraph.json").read_text())["graphs"])
    assert all(len(client.assistants.get_graph(id)["nodes"]) > 2 for id in assistants.values())
    fields = client.assistants.get_schemas(assistants["sova"])["context_schema"]["properties"]
    assert list(fields) == ["pack", "mode", "top_k", "threshold"]
    assert all(field["description"] for field in fields.values())
    assert "maslow" in fields["pack"]["enum"]


@pytest.mark.parametrize(
    ("graph", "text", "expected_id"),
    [
        ("sova", WALLET, "return-property"),
        ("as_node", WALLET, "return-property"),
        ("guidance_only", WALLET, "return-property"),
        ("tool_agent", "I lost a library book on the train.", "lost-books"),
    ],
)
def test_each_agent_is_steered_and_streams_in_every_mode(client, graph, text, expected_id):
    thread_id = client.threads.create()["thread_id"]
    graph_input = {"messages": [{"role": "user", "content": text}]}
    parts = stream_all_modes(client, thread_id, graph, input=graph_input)
    assert {re.split("[/|]", part.event)[0] for part in parts} >= (
        set(STREAM_MODES) - {"messages-tuple"}
    )
    state = client.threads.get_state(thread_id)["values"]
    assert [message["content"] for message in state["messages"]] == [text, ANSWER]
    assert expected_id in get_principle_ids(state)
    assert [key for key in state if key.startswith("sova_")] == []


def test_each_node_has_a_readable_update_and_the_context_selects_the_pack(client):
    context = {"pack": "aristotle", "top_k": 1}
    parts = client.runs.stream(None, "sova", input=INPUT, context=context, stream_mode="updates")
    updates = {k: v for part in parts if part.event == "updates" for k, v in part.data.items()}
    assert list(updates) == ["classify", "retrieve", "community_answer", "gate", "answer"]
    assert get_principle_ids(updates["gate"])[0].startswith("aristotle-")
    assert "<guidance>" in updates["answer"]["prompt"][-1]["text"]
    assert not re.search(r"(-?\d\.\d+, ){10}", json.dumps(updates)), "a vector is in the state"


def test_configurable_keys_of_the_server_do_not_invalidate_the_context(client):
    config = {"configurable": {"pack": "maslow", "user_id": "7"}}
    result = client.runs.wait(None, "sova", input=INPUT, config=config)
    assert result["guidance"]["pack"]["name"] == "maslow"
    assistant_id = client.assistants.create("sova", context={"mode": "fast"})["assistant_id"]
    thread_id = client.threads.create()["thread_id"]
    assert client.runs.wait(thread_id, assistant_id, input=INPUT)["guidance"]["mode"] == "fast"


@pytest.mark.parametrize(
    ("context", "expected"),
    [({"top_k": 0}, "'top_k'"), ({"mode": "slow"}, "'slow'"), ({"pack": "seeds"}, "PackError")],
)
def test_invalid_context_fails_the_run(client, context, expected):
    with pytest.raises(Exception, match=expected):
        client.runs.wait(None, "sova", input=INPUT, context=context)


def test_server_drops_an_unknown_context_key(client):
    """docs/studio.md states this limit."""
    result = client.runs.wait(None, "sova", input=INPUT, context={"pak": "maslow"})
    assert result["guidance"]["pack"]["name"] == "everyday"


def test_score_can_be_edited_before_the_gate(client):
    thread_id = client.threads.create()["thread_id"]
    client.runs.wait(thread_id, "sova", input=INPUT, interrupt_before=["gate"])
    answers = client.threads.get_state(thread_id)["values"]["answers"]
    client.threads.update_state(thread_id, {"answers": {id: {"score": 0} for id in answers}})
    assert client.runs.wait(thread_id, "sova", input=None)["guidance"]["status"] == "no_match"


def test_blocked_draft_is_in_no_stream_mode_or_checkpoint(client):
    thread_id = client.threads.create()["thread_id"]
    parts = stream_all_modes(client, thread_id, "revising", input=INPUT)
    assert get_updated_nodes(parts)[-4:] == ["answer", "verify", "answer", "verify"]
    assert {part.event for part in parts if "my answer" in json.dumps(part.data)} == set()
    assert "my answer" not in json.dumps(client.threads.get_history(thread_id, limit=50))
    guidance = client.threads.get_state(thread_id)["values"]["guidance"]
    assert [violation["action"] for violation in guidance["violations"]] == ["revise", "block"]


def test_interrupted_run_resumes_with_a_decision(client):
    thread_id = client.threads.create()["thread_id"]
    stream_all_modes(client, thread_id, "interrupting", input=INPUT)
    request = client.threads.get_state(thread_id)["interrupts"][0]["value"]
    assert request["action_requests"][0]["args"] == {"text": ANSWER}
    command = {"resume": {"decisions": [{"type": "approve"}]}}
    parts = stream_all_modes(client, thread_id, "interrupting", command=command)
    assert get_updated_nodes(parts) == ["verify"]
    assert client.threads.get_state(thread_id)["values"]["messages"][-1]["content"] == ANSWER


def test_builder_reads_only_seeds(client):
    thread_id = client.threads.create()["thread_id"]
    result = client.runs.wait(thread_id, "builder", input={"sources": ["seeds/maslow.yaml"]})
    assert result["manifest"]["counts"]["principles"] == 18
    with pytest.raises(Exception, match="seeds/"):
        client.runs.wait(None, "builder", input={"sources": ["seeds/../langgraph.json"]})
