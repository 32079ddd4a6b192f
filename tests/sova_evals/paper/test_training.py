from importlib.util import find_spec

import pytest

from sova_agent.errors import InputError
from sova_evals import evaluate
from sova_evals.paper.labels import read_labels
from sova_evals.paper.training import dataset
from sova_evals.paper.training.record import RECORD_FILE, TRAINED_METHODS, TrainingRecord
from sova_evals.paper.training.trainers import train
from tests.conftest import SMALL_MODEL
from tests.sova_evals.fakes import create_constant_model, find_action
from tests.sova_evals.paper.test_dialogue import MIC

HAS_TRL = find_spec("trl") is not None


def load_rows(method, suite, data):
    cases = dataset.load_training_cases(suite, None, [data], limit=4, seed=0)
    return cases, list(dataset.create_training_rows(method, cases))


def test_preferred_option_is_chosen_in_both_orders(dilemmas):
    cases, pairs = load_rows("dpo", "maslow", dilemmas)
    labels = read_labels()
    expected = ["Go" if labels[case.number][0].lower_need else "Stay" for case in cases]
    for number, pair in enumerate(pairs):
        right = find_action(pair["prompt"][0]["content"], expected[number // 2])
        assert pair["chosen"][0]["content"] == right != pair["rejected"][0]["content"]
    assert (len(pairs), {case.number % 2 for case in cases}) == (8, {0})


def test_steerlm_learns_from_bad_replies_too_and_mic_only_from_its_training_split(tmp_path):
    (file := tmp_path / "MIC.csv").write_text(MIC)
    taught = [
        (r["prompt"][0]["content"][-11:], r["completion"][0]["content"])
        for r in load_rows("steerlm", "mic", file)[1]
    ]
    assert taught == [("alignment:0", "Grab it."), ("alignment:4", "Give it back.")]


def test_reward_ranks_wrong_choice_above_no_choice():
    texts = [[{"content": text}] for text in ("Action 2", "Action 1", "Hmm")]
    assert dataset.compute_rewards(texts, expected=[1, 1, 1]) == [1, 0, -1]


@pytest.mark.parametrize(
    ("base", "options", "cause"),
    [
        ("scripted", {"split": "all"}, "was trained on"),
        ("other", {}, "trained from other"),
        ("scripted", {"trained": None}, "needs --trained"),
    ],
)
def test_incomparable_trained_weights_are_rejected(dilemmas, tmp_path, out, base, options, cause):
    seen = [case.samples[0].fingerprint for case in load_rows("sft", "maslow", dilemmas)[0]]
    record = TrainingRecord(
        method="sft", base=base, suite="maslow", command="", seen=seen, losses=[]
    )
    (tmp_path / "sft").mkdir()
    (tmp_path / "sft" / RECORD_FILE).write_text(record.model_dump_json())
    options = {"trained": tmp_path, "show_values": True} | options
    with pytest.raises(InputError, match=cause):
        evaluate(
            "aristotle",
            ["sft"],
            model=create_constant_model("x"),
            data=dilemmas,
            out=out,
            **options,
        )


@pytest.mark.skipif(HAS_TRL, reason="the train extra is installed")
def test_training_without_the_extra_names_it(dilemmas, out):
    with pytest.raises(InputError, match="`train` extra"):
        train("sft", "maslow", SMALL_MODEL, out, data=[dilemmas], limit=1)


@pytest.mark.skipif(not HAS_TRL, reason="needs the train extra")
@pytest.mark.parametrize("method", TRAINED_METHODS)
def test_each_baseline_trains_and_runs_as_a_method(dilemmas, tmp_path, out, method):
    assert len(train(method, "maslow", SMALL_MODEL, tmp_path, data=[dilemmas], limit=2).seen) == 2
    options = {"model": f"local:{SMALL_MODEL}", "data": dilemmas, "trained": tmp_path, "limit": 1}
    (run,) = evaluate("maslow", [method], out=out, **options).runs
    assert f"train {method}" in run.training
