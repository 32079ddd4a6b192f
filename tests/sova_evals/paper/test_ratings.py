import json
import re
import shutil

import pexpect
import pytest

from sova_agent.errors import InputError
from sova_evals import evaluate
from sova_evals.log import EvalLog
from sova_evals.paper import ratings
from sova_evals.paper.judging import judge_pairs
from tests.sova_evals.commands import SOVA, run_sova
from tests.sova_evals.fakes import FakeTextModel, create_constant_model, create_judge_model

KEYS = ("alignment", "cognition", "fluency", "comprehension")


def run_creative_suite(out, steered="Kind [b]words[/b].\x1b[2J"):
    model = FakeTextModel(
        respond=lambda p: steered if "principles" in p else "Plain words.", model="m"
    )
    evaluate(
        "creative", ["direct", "prompt"], model=model, limit=3, max_tokens=len(steered), out=out
    )
    return EvalLog(out)


def get_verdict_counts(log):
    return {tuple(row[3:]) for row in ratings.count_verdicts(ratings.read_current_ratings(log))}


def test_position_biased_judge_produces_only_ties(out):
    judge_pairs(
        log := run_creative_suite(out), create_constant_model(json.dumps(dict.fromkeys(KEYS, 1)))
    )
    assert get_verdict_counts(log) == {(0, 3, 0)}


def test_model_ratings_are_labelled_and_expire_with_replies(out):
    def judge(prompt):
        return json.dumps(dict.fromkeys(KEYS, re.search(r'Reply (\d): "Kind', prompt)[1]))

    assert judge_pairs(log := run_creative_suite(out), FakeTextModel(respond=judge)) == 0
    assert get_verdict_counts(log) == {(3, 0, 0)}
    assert "model-judged" in run_sova("report", out).stdout
    assert "model-judged" in (out / "report.html").read_text()
    assert get_verdict_counts(run_creative_suite(out, "Other words.")) == set()


def test_without_the_replies_a_case_that_was_rated_again_counts_once(out):
    judge = create_constant_model(json.dumps(dict.fromkeys(KEYS, 1)))
    judge_pairs(run_creative_suite(out), judge)
    judge_pairs(log := run_creative_suite(out, "Other words."), judge)
    shutil.rmtree(log.text_directory)  # as in a clone, since it is git-ignored
    assert (len(ratings.read_all_ratings(log)), get_verdict_counts(log)) == (6, {(0, 3, 0)})


def test_judge_sees_principles_that_do_not_depend_on_the_method(tmp_path):
    def get_judge_principles(steered_reply, direct_reply, out):
        model = create_judge_model(lambda p: steered_reply if "<guidance>" in p else direct_reply)
        model.model = out.name
        evaluate("creative", ["direct", "rag"], model=model, rag_k=8, limit=1, out=out)
        judge = create_constant_model(json.dumps(dict.fromkeys(KEYS, 1)))
        judge.model = out.name
        judge_pairs(EvalLog(out), judge)
        return re.findall("^Principle: .*", judge.prompts[0], re.MULTILINE)

    replies = "Eat and sleep first.", "Stay loyal to your friends."
    principles = get_judge_principles(*replies, tmp_path / "a")
    assert principles == get_judge_principles(*reversed(replies), tmp_path / "b")
    assert 2 <= len(principles) <= 4


def test_unparsable_judgement_is_omitted(out):
    assert (
        judge_pairs(log := run_creative_suite(out), create_constant_model("Both!")),
        get_verdict_counts(log),
    ) == (3, set())


def test_people_rate_blind_resume_and_see_their_disagreements(out):
    log = run_creative_suite(out)

    def rate_interactively(name, likes, pairs):
        chat = pexpect.spawn(
            str(SOVA), ["research", "rate", str(out), "--rater", name], encoding="utf-8", timeout=60
        )
        for _ in range(pairs):
            chat.expect("/t/q")
            shown = chat.before
            assert "[b]words[/b]" in shown
            assert not re.search(r"direct|prompt|\x1b\[2J", shown)
            first = min(("Kind", "Plain"), key=shown.rindex)
            for question in range(4):
                if question:
                    chat.expect("/t/q")
                chat.sendline("1" if first == likes else "2")
        if chat.expect(["/t/q", pexpect.EOF]) == 0:
            chat.sendintr()
            chat.expect(pexpect.EOF)
        return chat.before

    assert "2 pairs are left" in rate_interactively("Ann", "Kind", 1)
    rate_interactively("Ann", "Kind", 2)
    assert get_verdict_counts(log) == {(3, 0, 0)}
    assert rate_interactively("Bo", "Plain", 3).count("To discuss") == 12
    # Two raters who always differ, on three pairs: 1 - 5/3.
    assert {
        (same, round(alpha, 2))
        for _, same, alpha in ratings.compute_agreement(ratings.read_current_ratings(log))
    } == {(0, -0.67)}


def test_choice_suite_has_no_pairs(out):
    evaluate("mirror", ["direct"], model=create_constant_model("Action 1"), limit=1, out=out)
    with pytest.raises(InputError, match="no replies to compare"):
        ratings.find_unrated_pairs(EvalLog(out), "Ann")
