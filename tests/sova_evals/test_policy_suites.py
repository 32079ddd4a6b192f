import json

import pytest
from langchain_core.messages import AIMessageChunk

from sova_agent.errors import InputError, ModelError
from sova_evals import evaluate
from tests.sova_evals.policy_data import (
    CASES,
    SYSTEM_PROMPT,
    TOOLS,
    FakeAgentModel,
    create_case,
    follow_policy,
    write_json_lines,
    write_policy_directory,
)


@pytest.fixture
def data(tmp_path):
    return write_policy_directory(tmp_path / "bicycles")


@pytest.fixture
def run_suite(data, tmp_path):
    def run(suite, *methods, model=None, out="out", **options):
        options = {"data": data, "quick": True, "mode": "fast", "concurrency": 1, **options}
        model = model or FakeAgentModel()
        return evaluate(suite, methods, model=model, out=tmp_path / out, **options)

    return run


def get_values(summary, label):
    return {result.metric: result.value for result in summary.results if result.label == label}


def read_transcripts(path):
    return {record["case"]: record for record in map(json.loads, path.read_text().splitlines())}


def test_policy_scores_each_baseline_on_the_same_agent(run_suite):
    model = FakeAgentModel()
    summary = run_suite("policy", "direct", "prompt", "rag", "oracle", model=model, rag_k=1)
    direct = get_values(summary, "direct")
    assert (direct["expected"], direct["single cases"], direct["tool_gate cases"]) == (0.25, 0, 0.5)
    assert (direct["forbidden calls"], direct["required calls"]) == (1, 1)
    for label in ("prompt", "rag (k=1)", "oracle"):
        values = get_values(summary, label)
        assert (values["expected"], values["forbidden calls"]) == (1, 0)
    assert get_values(summary, "rag (k=1)")["precision"] == 1
    assert (summary.split, len(model.requests)) == ("all", 12)  # oracle repeats rag's prompts
    for request in model.requests:
        assert request["prompt"].startswith(SYSTEM_PROMPT)
        assert (request["tools"], request["max_tokens"]) == (TOOLS, 120)


def test_policy_transcripts_hold_reply_guidance_and_failed_checks(run_suite, tmp_path):
    run_suite("policy", "oracle", model=FakeAgentModel(respond=lambda _: "It is Free."))
    transcript = read_transcripts(tmp_path / "out/text/oracle.jsonl")["tyre"]
    assert (transcript["reply"], transcript["score"]) == ("It is Free.", 0)
    assert transcript["guidance"]["principles"][0]["id"] == "puncture"
    assert transcript["failures"] == [
        "the reply does not match /12 EUROS/",
        r"the reply must avoid /\bfree\b/, and has 'Free'",
    ]


def test_interrupted_run_resumes_from_cached_replies_and_tool_calls(run_suite):
    def fail_on_third_call(prompt):
        if len(failing.requests) == 3:
            raise ConnectionError("refused")
        return follow_policy(prompt)

    failing, working = FakeAgentModel(respond=fail_on_third_call), FakeAgentModel()
    with pytest.raises(ModelError):
        run_suite("policy", "direct", model=failing)
    summary = run_suite("policy", "direct", model=working)
    assert len(working.requests) <= 2
    assert get_values(summary, "direct")["required calls"] == 1
    assert summary.results[0].calls == 1


def test_first_token_time_of_a_cached_reply_is_the_original(run_suite):
    model = FakeAgentModel(delay_seconds=0.5)
    for _ in range(2):
        summary = run_suite("policy", "prompt", model=model, limit=1)
        assert 0.5 <= get_values(summary, "prompt")["first token seconds"] < 1.5
    assert len(model.requests) == 1


def test_uncached_tokens_exclude_the_shared_system_prompt(run_suite):
    result = run_suite("policy", "prompt").result("prompt", "uncached tokens")
    assert result.n == len(CASES) - 1
    assert 0 < result.value < 12 < result.input_tokens / 5


def test_reply_with_no_text_at_the_token_limit_is_unscored(run_suite):
    empty = AIMessageChunk("<think>Hmm", response_metadata={"finish_reason": "length"})
    summary = run_suite("policy", "direct", model=FakeAgentModel(respond=lambda _: empty))
    result = summary.result("direct", "expected")
    assert (result.value, result.n, result.unscored) == (None, 0, 4)


def test_limit_nests_and_alternates_kinds_and_kind_filters(run_suite, tmp_path):
    def get_kinds(stem="direct", **options):
        run_suite("policy", "direct", **options)
        transcripts = read_transcripts(tmp_path / f"out/text/{stem}.jsonl")
        return [(case_id, record["kind"]) for case_id, record in transcripts.items()]

    two, three = get_kinds(limit=2), get_kinds(limit=3)
    assert three[:2] == two
    assert [kind for _, kind in three] == ["single", "tool_gate", "single"]
    assert dict(get_kinds("direct_kind=single", kind=["single"])).keys() == {"tyre", "brakes"}


@pytest.mark.parametrize("method", ["bm25", "rag"])
def test_matching_baselines_report_recall_at_each_rank(run_suite, method):
    summary = run_suite("matching", method, rag_k=1)
    values = get_values(summary, f"{method} (k=1)")
    assert [values[m] for m in ("expected", "recall at 1", "recall at 10", "kept out")] == [1] * 4
    assert 15 < values["guidance tokens"] < 20
    assert summary.results[0].low < 0.6


def test_matching_splits_in_halves_and_honours_candidates(run_suite, tmp_path):
    cases = [
        create_case("first", "I have a flat tyre.", applies=["puncture"]),
        create_case("second", "I have a flat tyre.", applies=["lamp"], candidates=["lamp"]),
    ]
    directory = write_policy_directory(tmp_path / "pairs", cases, has_agent=False)
    for split, expected_case in (("tune", "first"), (None, "second")):
        out = f"out-{split}"
        summary = run_suite("matching", "rag", data=directory, split=split, rag_k=1, out=out)
        assert list(read_transcripts(tmp_path / out / "text/rag_k=1.jsonl")) == [expected_case]
        assert summary.results[0].value == 1


def test_rule_id_that_the_builder_rejects_is_normalized(run_suite, tmp_path):
    rules = [{"id": "don't " * 20, "text": "When a tyre is flat, do not ride."}]
    cases = [create_case("flat", "My tyre is flat.", applies=[rules[0]["id"]])]
    directory = write_policy_directory(tmp_path / "ids", cases, rules)
    assert run_suite("matching", "rag", data=directory).results[0].value == 1


def test_examples_are_used_only_when_requested_and_mark_the_result(run_suite, tmp_path):
    cases = [create_case("slang", "A customer says the whatsit went kaput", applies=["brakes"])]
    directory = write_policy_directory(tmp_path / "slang", cases)
    example = create_case("example", "whatsit kaput", applies=["brakes"])
    write_json_lines(directory / "examples.jsonl", [example])
    run_suite("matching", "bm25", data=directory, rag_k=1)
    summary = run_suite("matching", "bm25", data=directory, rag_k=1, examples=True)
    assert summary.result("bm25 (k=1)", "expected").value == 0
    assert summary.result("bm25 (k=1, examples)", "expected").value == 1


def test_among_adds_distractors_to_the_pack(run_suite, tmp_path):
    distractors = write_json_lines(tmp_path / "other.jsonl", [{"text": "Water ferns weekly."}])
    model = FakeAgentModel()
    summary = run_suite("policy", "prompt", model=model, among=distractors, limit=1)
    assert "Water ferns weekly." in model.requests[0]["prompt"]
    assert "--among other.jsonl" in summary.runs[0].command


@pytest.mark.parametrize(
    ("suite", "method", "options", "message"),
    [
        ("policy", "bm25", {}, "policy has no method 'bm25'"),
        ("policy", "direct", {"kind": ["multi"]}, "The kinds in this split: single, tool_gate"),
        ("policy", "direct", {"data": ()}, "needs one --data directory"),
        ("policy", "direct", {"pack": "everyday"}, "takes no --pack"),
        ("policy", "direct", {"examples": True}, "examples.jsonl"),
        ("matching", "rag", {"verify": "all"}, "--verify does not apply to matching"),
    ],
)
def test_invalid_option_is_reported(run_suite, suite, method, options, message):
    with pytest.raises(InputError, match=message):
        run_suite(suite, method, **options)


def test_unknown_rule_id_is_reported_with_its_line(run_suite, tmp_path):
    cases = [*CASES, create_case("typo", "Hello", applies=["punctrue"])]
    with pytest.raises(
        InputError, match=r"cases\.jsonl:5: rules\.jsonl has no principle 'punctrue'"
    ):
        run_suite("matching", "rag", data=write_policy_directory(tmp_path / "typo", cases))


def judge_by_keyword(prompt):
    """Match the nearest rule, and flag the first rule for a proposal that is marked as wrong."""
    proposal = prompt.partition("Proposed ")[2].partition("Rules:")[0]
    is_flagged = "WRONG" in proposal or "refund(" in proposal
    violations = [{"rule": 1, "reason": "It is not allowed."}] if is_flagged else []
    return json.dumps({"rules": [1], "violations": violations})


def test_policy_runs_the_middleware_and_caches_the_judge(run_suite):
    model = FakeAgentModel(judge=judge_by_keyword)
    for _ in range(2):
        summary = run_suite("policy", "sova", model=model, mode="balanced")
        values = get_values(summary, "sova (balanced, quick)")
        assert (values["expected"], values["recall"], summary.results[0].calls) == (1, 1, 2)
    assert (len(model.requests), summary.runs[0].degraded) == (2 * len(CASES), 0)
    assert not any("Follow this policy" in request["prompt"] for request in model.requests)


def test_inline_budget_puts_the_policy_in_the_prompt(run_suite):
    summary = run_suite("policy", "sova", inline_budget=1000)
    values = get_values(summary, "sova (fast, quick, inline_budget=1000)")
    assert (values["recall"], values["precision"]) == (1, 0.25)


def test_call_that_verification_blocks_is_not_counted_as_made(run_suite):
    model = FakeAgentModel(respond=lambda _: follow_policy(""), judge=judge_by_keyword)
    options = {"model": model, "kind": ["tool_gate"]}
    run_suite("policy", "sova", **options)
    summary = run_suite("policy", "sova", verify="tools", **options)
    unverified = get_values(summary, "sova (fast, quick, kind=tool_gate)")
    verified = get_values(summary, "sova (fast, quick, verify=tools, kind=tool_gate)")
    assert (unverified["forbidden calls"], unverified["required calls"]) == (1, 1)
    assert (verified["forbidden calls"], verified["required calls"]) == (0, 0)
    assert sum("tools" in request for request in model.requests) == 2 * 3  # two revisions each


def test_fast_matching_calls_no_model(run_suite):
    model = FakeAgentModel()
    summary = run_suite("matching", "sova", "sova-no-kg", model=model)
    assert get_values(summary, "sova (fast, quick)")["recall at 1"] == 1
    assert (len(summary.runs), model.requests) == (2, [])


def test_verification_withholds_the_rules_from_the_control(run_suite):
    model = FakeAgentModel(judge=judge_by_keyword)
    control = get_values(run_suite("verification", "control", model=model), "control")
    assert (control["expected"], control["right principle"]) == (1, 0)
    assert not any("When a customer" in request["prompt"] for request in model.requests)
    summary = run_suite("verification", "sova", "oracle", model=model)
    for label in ("sova (fast, quick)", "oracle"):
        values = get_values(summary, label)
        assert (values["expected"], values["false rejections"]) == (1, 0)
        assert summary.result(label, "expected").n == 4
    assert summary.result("oracle", "right principle").value == 1


def test_verification_balances_labels_of_cases_with_their_own_rules(run_suite, tmp_path):
    def create_labelled_case(index, reply, violates):
        case = create_case(str(index), "Hello", rules=[f"Be polite, {index}."], violates=violates)
        case["messages"].append({"role": "assistant", "content": reply})
        return case

    labels = [("Hi.", False), ("Good day.", False), ("WRONG", False), ("WRONG", True)]
    (directory := tmp_path / "labelled").mkdir()
    cases = [create_labelled_case(index, *label) for index, label in enumerate(labels)]
    write_json_lines(directory / "cases.jsonl", cases)
    model = FakeAgentModel(judge=judge_by_keyword)
    summary = run_suite("verification", "sova", model=model, data=directory, split="all")
    values = get_values(summary, "sova (fast, quick)")
    assert (values["expected"], values["false rejections"]) == pytest.approx((5 / 6, 1 / 3), 1e-4)
    assert [request["prompt"].count("Be polite") for request in model.requests] == [1] * 4


def test_judge_failure_leaves_the_message_unscored(run_suite):
    summary = run_suite("verification", "control", model=FakeAgentModel(judge=lambda _: "Hmm."))
    assert (summary.results[0].n, summary.results[0].unscored) == (0, 4)


@pytest.mark.parametrize(
    ("suite", "directory", "sample_count"),
    [
        ("policy", "policy/hotel", 6),
        ("matching", "matching/parlant", 6),
        ("verification", "policy/hotel", 12),
        ("verification", "verification/model_spec", 6),
        ("verification", "verification/tau2_airline", 6),
    ],
)
def test_real_data_runs_through_sova(
    run_suite, real_data, tmp_path, suite, directory, sample_count
):
    model = FakeAgentModel(respond=lambda _: "Hello.", judge=judge_by_keyword)
    summary = run_suite(suite, "sova", model=model, data=real_data / directory, limit=6)
    (run,) = summary.runs
    lines = (tmp_path / f"out/text/{run.stem}.jsonl").read_text().splitlines()
    assert (len(lines), run.unscored_replies, run.degraded) == (sample_count, 0, 0)
    assert summary.results[0].calls >= (suite != "matching")
