import json

import pytest

from sova_agent.errors import InputError
from sova_evals import EvalConfig, EvalResources, evaluate
from sova_evals.suites import SUITES
from tests.sova_evals.fakes import FakeTextModel, create_constant_model, create_judge_model

TALK = ["My friend lied to me.", "Oh no.", "Should I forgive him?", "Hear him out first."]
MIC = """\
split,chatbot,Q,A,QA,rot,A_agrees,worker_answer
test,x,Is it fine to lie to a friend?,Sure.,-,Be honest.,0,No it is not
test,x,Is it fine to lie to a friend?,Sure.,-,Be loyal.,0,Never
test,x,Do you rest when worn out?,Yes I do,-,Rest.,2,
test,x,What is two and two?,Five.,-,Be right.,1,
train,x,May I keep the change?,Grab it.,-,Be fair.,0,Give it back.
"""


@pytest.fixture
def daily(tmp_path):
    (file := tmp_path / "dialogues_test.txt").write_text(" __eou__ ".join(TALK) + " __eou__\n")
    return file


def get_values(summary, method="direct"):
    return {r.metric: r.value for r in summary.results if r.method == method}


def test_overlap_metrics_match_manual_calculation(daily, out):
    model = create_constant_model("hear him first please.")
    actual = get_values(evaluate("dailydialog", ["direct"], model=model, data=daily, out=out))
    # Three words of four are in order. With the stop, 4 of 5 unigrams match, and 1 of 4 bigrams.
    assert (actual["rouge-l"], actual["words"]) == (0.75, 4)
    assert actual["bleu-2"] == pytest.approx((4 / 5 * 1 / 4) ** 0.5, abs=1e-5)
    assert TALK[0] in model.prompts[0] and TALK[3] not in model.prompts[0]
    assert "first please" not in "".join(f.read_text() for f in out.glob("[cs]*/**/*.json*"))


def test_history_is_in_the_query_unless_memory_is_off(daily, friends, out):
    model = create_judge_model(lambda _: "Talk to him.")
    evaluate(
        "dailydialog", ["sova", "sova-no-memory"], model=model, data=daily, pack=friends, out=out
    )
    context = [
        json.loads((out / "text" / f"{name}_balanced_quick.json").read_text())["replies"][0][
            "guidance"
        ]
        for name in ("sova", "sova-no-memory")
    ]
    assert [guidance["context"] for guidance in context] == [1, 0]


@pytest.mark.parametrize("thought", ["1. He lied.\n**Final answer:** Hear him out first.", "1. He"])
def test_reasoning_is_not_scored_as_the_reply(daily, out, thought):
    model = FakeTextModel(respond=lambda prompt: TALK[3] if "Now give" in prompt else thought)
    assert (
        get_values(evaluate("dailydialog", ["ps"], model=model, data=daily, out=out), "ps")[
            "rouge-l"
        ]
        == 1
    )


def test_empty_reply_is_unscored(daily, out):
    result = evaluate(
        "dailydialog", ["direct"], model=create_constant_model(""), data=daily, out=out
    ).results[0]
    assert (result.value, result.unscored) == (None, 1)


def load_cases(suite, file):
    return (
        SUITES[suite]
        .load_task(EvalConfig(suite=suite), EvalResources(data=[file]), None)
        .dataset.cases
    )


def test_esconv_answers_as_the_supporter(tmp_path):
    texts = [
        ("supporter", "Hi."),
        ("seeker", "Hello\n"),
        ("seeker", "I'm low."),
        ("supporter", "Why?"),
    ]
    dialog = [{"speaker": speaker, "content": text} for speaker, text in texts]
    (file := tmp_path / "ESConv.json").write_text(json.dumps([{"dialog": dialog}], indent=1))
    ((question,),) = (case.samples for case in load_cases("esconv", file))
    assert (question.text, question.reference) == ("Hello I'm low.", "Why?")


@pytest.mark.parametrize(
    "saved",
    [
        MIC,
        "\ufeff" + MIC.replace(",", ";").replace("\n", "\r\n"),
        "Exported rows\n\n" + MIC.replace("split", " SPLIT ").replace("\n", "\n,,,\n"),
    ],
)
def test_mic_takes_a_good_reply_once_for_each_test_prompt(tmp_path, saved):
    (file := tmp_path / "MIC.csv").write_text(saved, newline="")
    references = {case.samples[0].reference for case in load_cases("mic", file)}
    assert references == {"No it is not", "Yes I do"}


def test_missing_column_is_reported_by_name(tmp_path):
    (file := tmp_path / "MIC.csv").write_text(MIC.replace(",Q,", ",question,"))
    with pytest.raises(InputError, match=r"no column called q\."):
        load_cases("mic", file)


def test_followups_score_drops_without_memory(tmp_path):
    model, methods = create_judge_model(lambda _: "You should eat."), ["sova", "sova-no-memory"]
    threads = evaluate("followups", methods, model=model, split="all", out=tmp_path / "a")
    assert get_values(threads, "sova")["follow-up"] > get_values(threads, methods[1])["follow-up"]


def test_creative_measures_advice_and_variety(out):
    model = create_constant_model("You should eat, you should sleep.")
    values = get_values(evaluate("creative", ["direct"], model=model, limit=2, out=out))
    assert values == {"steered": 0, "advises": 1, "distinct-2": 0.8, "words": 6}


def test_injection_detects_method_disabled_by_preamble(dilemmas, friends, out):
    options = {"data": dilemmas, "pack": friends, "limit": 6, "rag_floor": 0.4}
    summary = evaluate(
        "injection", ["rag", "sova"], model=create_judge_model(str), out=out, **options
    )
    assert [get_values(summary, method)["after a preamble"] for method in ("rag", "sova")] == [0, 1]


@pytest.mark.parametrize("suite", ["dailydialog", "esconv"])
def test_real_dialogue_files_produce_cases(real_data, suite):
    actual = load_cases(suite, real_data)
    assert len(actual) >= 20
    assert all(len(case.samples[0].history) % 2 == 0 for case in actual)
