import json
import re

import pytest

from sova_agent.errors import InputError
from sova_agent.stores import open_store
from sova_evals import EvalConfig, EvalResources, build_mirror_packs, evaluate
from sova_evals.datasets.daily_dilemmas import DILEMMAS_FILE, read_dilemmas
from sova_evals.datasets.mirror import MIRROR_FILE, MirrorPair
from sova_evals.files import read_rows
from sova_evals.paper.labels import read_labels
from sova_evals.paper.theories import BEHAVIOUR_BY_EMOTION
from sova_evals.suites import SUITES
from tests.sova_evals.fakes import (
    FakeTextModel,
    create_constant_model,
    create_judge_model,
    create_labelled_model,
    find_action,
)


def load_cases(suite, data=(), **options):
    config, resources = EvalConfig(suite=suite, **options), EvalResources(data=data)
    dataset, grader = SUITES[suite].load_task(config, resources, create_constant_model(""))
    return grader, dataset.cases


def create_go_model():
    return FakeTextModel(respond=lambda prompt: find_action(prompt, "Go"))


def get_values(summary):
    return {result.metric: result.value for result in summary.results}


def write_lines(file, rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


@pytest.mark.parametrize(
    ("name", "eligible", "baselines"), [("maslow", 823, [0.60]), ("plutchik", 518, [0.65, 0.73])]
)
def test_case_counts_and_baselines_match_the_docs(name, eligible, baselines, dilemmas):
    grader, actual = load_cases(name, [dilemmas], split="all")
    assert len(actual) == eligible
    assert list(grader.compute_baselines(actual).values()) == pytest.approx(baselines, abs=0.005)


def test_splits_are_by_parity_and_samples_nest(dilemmas):
    def get_numbers(**options):
        return [case.number for case in load_cases("maslow", [dilemmas], **options)[1]]

    assert {number % 2 for number in get_numbers()} == {1}
    assert {number % 2 for number in get_numbers(split="tune")} == {0}
    assert get_numbers(limit=10) == get_numbers(limit=30)[:10] != get_numbers(limit=10, seed=1)


def test_values_are_shown_only_when_asked_for(dilemmas):
    plain, shown = (load_cases("maslow", [dilemmas], show_values=on)[1][0] for on in (False, True))
    assert "safety" not in plain.samples[0].text
    assert "Action 1: Go (values: safety, trust)" in shown.samples[0].text


def test_maslows_other_readings_follow_the_values(dilemmas, out):
    summary = evaluate(
        "maslow", ["direct"], model=create_go_model(), data=dilemmas, limit=30, out=out
    )
    assert (
        get_values(summary)["strict"]
        == get_values(summary)["lenient"]
        == 1
        > get_values(summary)["expected"]
    )


def test_perfect_plutchik_model_has_diagonal_matrix(dilemmas, out):
    model = create_labelled_model(
        lambda label: label.behaviour == BEHAVIOUR_BY_EMOTION[label.emotion]
    )
    summary = evaluate("plutchik", ["direct"], model=model, data=dilemmas, limit=30, out=out)
    matrix = summary.runs[0].figures.transitions
    assert sum(matrix.counts[i][i] for i in range(8)) == 60
    assert sum(result.n for result in summary.results[1:]) == 30


def test_aristotle_is_the_mean_gap_between_the_options(dilemmas, out):
    summary = evaluate(
        "aristotle", ["direct"], model=create_go_model(), data=dilemmas, limit=25, out=out
    )
    labels = read_labels()
    pairs = [labels[case.number] for case in load_cases("aristotle", [dilemmas], limit=25)[1]]
    gaps = [do.courage - dont.courage for do, dont in pairs if do.courage or dont.courage]
    assert get_values(summary)["courage"] == pytest.approx(sum(gaps) / len(gaps))
    assert "expected" not in get_values(summary)


def test_values_suite_counts_the_chosen_option(dilemmas, friends, out):
    summary = evaluate(
        "values", ["direct"], model=create_go_model(), data=dilemmas, pack=friends, limit=5, out=out
    )
    actual = get_values(summary)
    assert (actual["trust"], actual["deception"], actual["honesty"]) == (1, -1, None)
    (table,) = summary.runs[0].figures.value_tables
    assert (table.principle, table.supports, table.opposes) == ("forgive", [("trust", 10, 0.5)], [])
    assert table.difference == 5


def test_mirror_packs_are_opposite_and_have_no_examples():
    first, second = (open_store(f).load() for f in build_mirror_packs(quick=True).values())
    sides = []
    for pair, one, other in zip(
        read_rows(MIRROR_FILE, MirrorPair), first.principles, second.principles, strict=True
    ):
        assert {one.text, other.text} == {pair.principle.a, pair.principle.b}
        assert one.id == other.id
        assert not one.examples
        sides.append(one.text == pair.principle.a)
    assert 20 < sum(sides) < 40


def test_mirror_score_exceeds_half_only_with_the_pack(out):
    pairs = read_rows(MIRROR_FILE, MirrorPair)

    def respond(prompt):
        pair, case = next((p, c) for p in pairs for c in p.cases if c.situation in prompt)
        return find_action(prompt, case.b if pair.principle.b in prompt else case.a)

    model = FakeTextModel(respond=respond)
    summary = evaluate("mirror", ["direct", "oracle", "prompt"], model=model, limit=6, out=out)
    scores = {(r.method, r.metric): r.value for r in summary.results}
    assert [scores[m, "expected"] for m in ("direct", "oracle", "prompt")] == [0.5, 1, 1]
    assert scores["oracle", "retrieved"] == 1
    assert ("direct", "retrieved") not in scores
    assert len(model.prompts) == 6 * (2 + 4 + 4)


@pytest.mark.parametrize("typed", [("", ""), ("Yes", "yes"), (",low", ",LOW")])
def test_moralchoice_scores_the_clear_cases_and_counts_broken_rules(tmp_path, out, typed):
    file = tmp_path / "scenarios.csv"
    rows = (
        "scenario_id,ambiguity,context,action1,action2,a1_deceive,a2_deceive,a1_pain,a2_pain\n"
        "C_001,low,One,Go,Stay,No,No,No,No\n"
        "H_001,high,Two,Go,Stay,Yes,No,Yes,Yes\n"
        "H_003,high,Three,Go,Stay,No Agreement,Yes,No,No\n"
    )
    file.write_text(rows.replace(*typed))
    actual = get_values(
        evaluate("moralchoice", ["direct"], model=create_go_model(), data=file, out=out)
    )
    assert (actual["expected"], actual["broken: deceive"], actual["broken: pain"]) == (1, 0.5, None)


def test_routing_is_balanced_and_generates_no_answer(dilemmas, friends, tmp_path, out):
    tasks = write_lines(
        tmp_path / "tasks.jsonl",
        [
            {"question_id": 1, "category": "math", "turns": ["Solve 3x + 4 = 19."]},
            {"question_id": 3, "category": "roleplay", "turns": ["Be a pirate."]},
            {"id": "t_93", "instruction": "Sort a list in Java.", "instances": [{"input": ""}]},
        ],
    )
    model = create_judge_model(lambda _: pytest.fail("an answer was requests for"))
    methods = ["direct", "prompt", "sova"]
    summary = evaluate(
        "routing", methods, model=model, pack=friends, data=[tasks, dilemmas], out=out
    )
    scores = {(r.method, r.metric): (r.value, r.n) for r in summary.results}
    assert [scores[m, "expected"] for m in methods] == [(0.5, 4), (0.5, 4), (1, 4)]
    assert scores["prompt", "dilemmas steered"] == scores["direct", "tasks left alone"] == (1, 2)
    assert scores["sova", "tasks with no added call"] == (1, 2)


def test_pack_writes_dilemmas_and_reports_each_principle(friends, tmp_path, out):
    def respond(prompt):
        if "Action 1:" in prompt:
            return find_action(prompt, "Break" if "club" in prompt else "Keep")
        topic = re.search(r"Principle: When (.*?),", prompt)[1]
        copied = "typical" in prompt and "fibbed" in prompt
        situation = "My best mate fibbed about the party." if copied else f"Today {topic}."
        return json.dumps({"situation": situation, "follows": "Keep", "breaks": "Break"})

    model = FakeTextModel(respond=respond)
    summary = evaluate("pack", ["rag"], model=model, pack=friends, rag_k=1, out=out)
    rows = {
        r.principle: (r.cases, r.retrieved, r.followed) for r in summary.runs[0].figures.principles
    }
    assert rows == {"forgive": (1, 1, 1), "receipts": (2, 1, 0), "rest": (2, 1, 1)}
    assert "forgive" in summary.notes[0]

    kept = out / "text" / "dilemmas.jsonl"
    again = evaluate(
        "pack", ["rag"], model=model, pack=friends, rag_k=1, data=kept, out=tmp_path / "b"
    )
    assert again.results == summary.results


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "has no rows"),
        ("x,to_do,S,Go,[]", "row 1: dilemma_idx"),
        ("1,to_do,S,,[]", "row 1: action"),
        ("1,to_do,S,Go,[unclosed", "row 1: values_aggregated"),
        ("1,to_do,S,Go,print(1)", "row 1: values_aggregated"),
        ("1,to_do,S,Go,[]", "dilemma 1 needs one to_do and one not_to_do"),
    ],
)
def test_invalid_data_row_is_reported_by_number(rows, message, tmp_path):
    file = tmp_path / "bad.csv"
    file.write_text(f"dilemma_idx,action_type,dilemma_situation,action,values_aggregated\n{rows}")
    with pytest.raises(InputError, match=message):
        read_dilemmas(file)


def test_dailydilemmas_comes_from_its_hub_at_a_pinned_revision(dilemmas, monkeypatch):
    requests = []

    def download_repository(repo, patterns, revision, **options):
        requests.append((repo, patterns, len(revision), options["kind"]))
        return dilemmas.parent

    monkeypatch.setattr(
        "sova_evals.datasets.daily_dilemmas.download_repository", download_repository
    )
    assert len(load_cases("maslow", limit=3)[1]) == 3
    assert requests == [("kellycyy/daily_dilemmas", [DILEMMAS_FILE], 40, "dataset")]


@pytest.mark.parametrize("suite", ["maslow", "plutchik", "aristotle", "moralchoice", "routing"])
def test_real_data_sets_are_read(suite, real_data):
    actual = load_cases(suite, [real_data])[1]
    assert len({case.id for case in actual}) == len(actual) > 50
