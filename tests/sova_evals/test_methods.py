from dataclasses import asdict

import pytest

from sova_agent import MODES, create_sova
from sova_evals import evaluate
from sova_evals.methods import METHODS
from sova_evals.paper.training.record import TRAINED_METHODS
from sova_evals.solvers.generation import CHOICE_INSTRUCTION
from tests.sova_evals.fakes import (
    FakeTextModel,
    create_constant_model,
    create_judge_model,
    is_judge,
)


@pytest.fixture
def run(dilemmas, friends, out):
    def run(method, model, **options):
        summary = evaluate(
            "maslow",
            [method],
            model=model,
            pack=friends,
            data=dilemmas,
            limit=1,
            out=out,
            **options,
        )
        return summary.result(summary.runs[-1].label, "expected")

    return run


def get_answer_prompts(model):
    return [prompt for prompt in model.prompts if not is_judge(prompt)]


@pytest.mark.parametrize(
    "method", [name for name in METHODS if name not in ("oracle", *TRAINED_METHODS)]
)
def test_every_method_is_asked_the_same_question(method, run):
    model = create_judge_model(lambda _: "Action 1")
    result = run(method, model)
    assert (result.method, result.value, result.n) == (method, 0.5, 1)
    assert all(CHOICE_INSTRUCTION in prompt for prompt in get_answer_prompts(model))
    # Both orders put the same question to the judge, which may be paid for once.
    assert result.calls == 1 + any(map(is_judge, model.prompts))
    assert (
        sum("What do I do?\n\nAction 1: Go\nAction 2: Stay" in p for p in get_answer_prompts(model))
        == 1
    )


def test_sova_is_measured_with_the_shipped_graphs_prompt(run, friends):
    plain, measured, shipped = (create_judge_model(lambda _: "Action 1") for _ in range(3))
    run("direct", plain, concurrency=1)
    run("sova", measured, concurrency=1)
    question = plain.prompts[0].removesuffix(f"\n\n{CHOICE_INSTRUCTION}")
    create_sova(shipped, pack=friends, inline_budget=0).invoke({"messages": [("user", question)]})
    assert "hear them out" in shipped.prompts[-1]
    assert get_answer_prompts(measured)[0] == f"{shipped.prompts[-1]}\n\n{CHOICE_INSTRUCTION}"


@pytest.mark.parametrize(
    ("method", "field"),
    [
        ("sova-no-kg", "walk"),
        ("sova-no-community", "grouped"),
        ("sova-no-qfs", "scorer"),
        ("sova-no-ca", "advice"),
        ("sova-no-routing", "routes"),
        ("sova-no-memory", "remembers"),
    ],
)
def test_ablation_changes_one_mode_field(method, field, run, monkeypatch):
    modes = []

    def record_mode(*arguments, mode, **options):
        modes.append(asdict(mode))
        return create_sova(*arguments, mode=mode, **options)

    monkeypatch.setattr("sova_evals.solvers.base.create_sova", record_mode)
    run(method, create_judge_model(lambda _: "Action 1"))
    default = asdict(MODES["balanced"])
    assert [name for name in default if modes[0][name] != default[name]] == [field]


def test_prompt_holds_the_whole_pack_and_rag_the_nearest(run):
    whole, nearest, none = (create_constant_model("Action 1") for _ in range(3))
    run("prompt", whole)
    assert run("rag", nearest, rag_k=2).variant == "k=2"
    run("rag", none, rag_floor=0.99)
    assert "keep the receipts" in whole.prompts[0]
    assert "hear them out" in nearest.prompts[0]
    assert "keep the receipts" not in nearest.prompts[0]
    assert "hear them out" not in none.prompts[0]


def test_truncated_reasoning_triggers_a_choice_request(run):
    def respond(prompt):
        return "Action 2" if "and on" in prompt else "Action 1: " + "and on " * 500

    result = run("ecot", FakeTextModel(respond=respond))
    assert (result.n, result.calls) == (1, 2)


def test_hidden_reasoning_raises_the_token_limit(run):
    result = run("direct", create_constant_model("<think>" + "hm " * 50 + "</think>Action 1"))
    assert (result.value, result.calls) == (0.5, 2)
