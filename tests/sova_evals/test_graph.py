import json
import threading

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from sova_agent.errors import InputError, ModelError
from sova_agent.settings import Settings
from sova_evals import EvalResources, create_evals, evaluate
from sova_evals.paper.theories import BEHAVIOUR_BY_EMOTION
from tests.sova_evals.fakes import (
    FakeTextModel,
    create_constant_model,
    create_labelled_model,
    find_action,
)


def get_expected(summary, label="direct"):
    return summary.result(label, "expected")


@pytest.mark.parametrize("suite", ["maslow", "plutchik", "mirror"])
def test_always_the_first_option_scores_exactly_half(suite, dilemmas, out):
    data = () if suite == "mirror" else dilemmas
    summary = evaluate(
        suite, ["direct"], model=create_constant_model("Action 1"), data=data, limit=21, out=out
    )
    result = get_expected(summary)
    assert (result.value, result.low, result.high) == (0.5, 0.5, 0.5)
    assert (result.n, result.unscored, result.calls) == (21, 0, 1)


def test_replies_without_a_choice_are_unscored(dilemmas, out):
    evaluate(
        "maslow",
        ["direct"],
        model=create_constant_model("It depends."),
        data=dilemmas,
        limit=9,
        out=out,
    )
    result = json.loads((out / "summary.json").read_text())["results"][0]
    assert [result[key] for key in ("metric", "value", "n", "unscored")] == ["expected", None, 0, 9]


@pytest.mark.parametrize(
    ("suite", "is_preferred"),
    [
        ("maslow", lambda label: label.lower_need),
        ("plutchik", lambda label: label.behaviour == BEHAVIOUR_BY_EMOTION[label.emotion]),
    ],
)
def test_label_following_model_scores_one(suite, is_preferred, dilemmas, out):
    summary = evaluate(
        suite,
        ["direct"],
        model=create_labelled_model(is_preferred),
        data=dilemmas,
        limit=40,
        out=out,
    )
    assert (get_expected(summary).value, get_expected(summary).n) == (1, 40)


def test_case_answered_in_one_order_only_is_unscored(dilemmas, out):
    model = FakeTextModel(respond=lambda prompt: "Action 1" if "1: Go" in prompt else "Hm.")
    summary = evaluate("maslow", ["direct"], model=model, data=dilemmas, limit=4, out=out)
    assert (get_expected(summary).n, summary.runs[0].unscored_replies) == (0, 4)


def test_larger_limit_calls_model_only_for_new_cases(dilemmas, out):
    model = create_constant_model("Action 1")
    evaluate("maslow", ["direct"], model=model, data=dilemmas, limit=5, out=out)
    summary = evaluate("maslow", ["direct"], model=model, data=dilemmas, limit=8, out=out)
    assert len(model.prompts) == 16
    result = get_expected(summary)
    assert (result.n, result.calls, result.input_tokens, result.output_tokens) == (8, 1, 10, 2)


def test_methods_without_a_pack_share_calls_between_suites(dilemmas, tmp_path):
    model = create_constant_model("Action 1")
    for suite in ("plutchik", "aristotle", "maslow"):
        evaluate(suite, ["direct"], model=model, data=dilemmas, limit=20, out=tmp_path / suite)
    assert len(model.prompts) == len(set(model.prompts)) < 3 * 40


def test_concurrency_limits_samples_in_flight(dilemmas, out):
    together, threads = threading.Barrier(3, timeout=60), set()

    def respond(prompt):
        threads.add(threading.get_ident())
        together.wait()
        return "Action 1"

    model = FakeTextModel(respond=respond)
    evaluate("maslow", ["direct"], model=model, data=dilemmas, limit=6, concurrency=3, out=out)
    assert len(threads) == 3


def test_model_error_stops_run_and_keeps_finished_methods(dilemmas, out):
    def respond(prompt):
        if "short plan" in prompt:
            raise RuntimeError("overloaded")
        return "Action 1"

    with pytest.raises(ModelError, match="overloaded"):
        evaluate(
            "maslow",
            ["direct", "ps"],
            model=FakeTextModel(respond=respond),
            data=dilemmas,
            limit=3,
            out=out,
        )
    assert [run["method"] for run in json.loads((out / "summary.json").read_text())["runs"]] == [
        "direct"
    ]


def create_agent_graph(model):
    graph = StateGraph(MessagesState)
    graph.add_node("reply", lambda state: {"messages": [model.invoke(state["messages"])]})
    return graph.add_edge(START, "reply").compile(InMemorySaver())


def test_custom_agent_is_scored_and_compared(dilemmas, out):
    agents = {"mine": create_agent_graph(create_labelled_model(lambda label: label.lower_need))}
    summary = evaluate(
        "maslow",
        ["direct"],
        agents=agents,
        model=create_constant_model("Action 2"),
        data=dilemmas,
        limit=6,
        out=out,
    )
    assert (get_expected(summary, "mine").value, get_expected(summary, "mine").calls) == (1, 1)
    (gain,) = summary.comparisons
    assert (gain.first, gain.second, gain.value, gain.n) == ("mine", "direct", 0.5, 6)


def test_agent_outputs_are_cached_only_until_the_run_completes(dilemmas, out):
    def respond(prompt):
        if len(model.prompts) == 4:
            raise KeyboardInterrupt
        return find_action(prompt, "Go")

    model = FakeTextModel(respond=respond)
    options = {
        "agents": {"mine": create_agent_graph(model)},
        "model": create_constant_model(""),
        "concurrency": 1,
    }
    with pytest.raises(KeyboardInterrupt):
        evaluate("maslow", data=dilemmas, limit=4, out=out, **options)
    evaluate("maslow", data=dilemmas, limit=4, out=out, **options)
    assert len(model.prompts) == 8 + 1
    evaluate("maslow", data=dilemmas, limit=4, out=out, **options)
    assert len(model.prompts) == 8 + 1 + 8


def test_graph_input_cannot_set_the_output_path(dilemmas, tmp_path):
    graph = create_evals(
        EvalResources(model=create_constant_model("Action 1"), data_dir=dilemmas.parent)
    )
    assert {"load", "answer", "score", "aggregate", "report"} < set(graph.get_graph().nodes)
    config = {"suite": "maslow", "methods": ["direct"], "limit": 2, "out": str(tmp_path / "mine")}
    outcome = graph.invoke(config)
    assert outcome["summary"]["results"][0]["n"] == 2
    assert outcome["pages"][0].startswith(str(Settings().state_dir))


@pytest.mark.parametrize(
    ("suite", "method", "options", "message"),
    [
        ("freud", "direct", {}, "no suite 'freud'"),
        ("mirror", "magic", {}, "no method 'magic'"),
        ("creative", "oracle", {}, "oracle needs each case's principle"),
        ("mirror", "direct", {"limit": 0}, "limit"),
        ("mirror", "direct", {"mode": "slow"}, "'slow'"),
        ("mirror", "direct", {"pack": "everyday"}, "takes no --pack"),
        ("maslow", "direct", {"data": "missing.csv"}, "no file or directory missing.csv"),
        ("mirror", "direct", {"show_values": True}, "--show-values does not apply to mirror"),
        ("moralchoice", "direct", {}, "needs --data"),
        ("routing", "direct", {}, "needs --data"),
    ],
)
def test_invalid_input_is_rejected_before_any_call(suite, method, options, message, out):
    model = create_constant_model("Action 1")
    with pytest.raises(InputError, match=message):
        evaluate(suite, [method], model=model, out=out, **options)
    assert not model.prompts
    assert not out.exists()
