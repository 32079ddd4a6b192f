import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from sova_agent.cli import app
from sova_agent.errors import InputError
from sova_agent.stores import open_store
from sova_evals.datasets.case_files import read_cases
from sova_evals.datasets.conversations import ConversationCase, ConversationSample
from sova_evals.datasets.tools import ToolSchema
from sova_evals.testing import CaseRunner, CaseSettings
from tests.sova_evals.policy_data import TOOLS, FakeAgentModel, create_case, write_json_lines

MANUAL = (Path(__file__).parents[2] / "docs/testing.md").read_text()
POLICY_YAML, CASES_YAML, _ = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)
MESSAGES = "- messages: [{role: user, content: Hello}]\n"
KETTLE = "My kettle arrived broken."


@pytest.fixture
def pack(quick_pack):
    return quick_pack(POLICY_YAML, "shop")


@pytest.fixture
def run_cases(pack, tmp_path):
    def run(*cases, **settings):
        path = write_json_lines(tmp_path / "cases.jsonl", cases)
        settings = CaseSettings(open_store(pack), **{"mode": "fast", **settings})
        return list(CaseRunner([path], settings).run())

    return run


def invoke_command(path, pack, *options):
    arguments = ["test", path, "--pack", pack, "--mode", "fast", *options]
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_manual_example_passes_without_a_chat_model(pack, tmp_path, monkeypatch):
    monkeypatch.setenv("SOVA_MODEL", "name-that-cannot-be-resolved")
    (path := tmp_path / "cases.yaml").write_text(CASES_YAML)
    result = invoke_command(path, pack)
    assert (result.exit_code, result.stdout) == (0, "2 passed, 0 failed\n")


def test_failure_shows_rank_and_competitors_and_is_written_as_junit(pack, tmp_path):
    cases = [
        create_case("passes", KETTLE, applies=["broken-item"]),
        create_case("fails<\x1b>", KETTLE, applies=["late-delivery"], not_applies=["broken-item"]),
    ]
    path = write_json_lines(tmp_path / "cases.jsonl", cases)
    result = invoke_command(path, pack, "--junit", tmp_path / "report.xml")
    title, missing, unexpected, totals = result.stdout.splitlines()
    assert (result.exit_code, title, totals) == (1, f"FAIL {path}:2 fails<>", "1 passed, 1 failed")
    assert re.search(r"late-delivery was not matched: .* above it: broken-item \(\d+", missing)
    assert "broken-item must not be matched: it ranked 1 of" in unexpected
    (suite,) = ElementTree.parse(tmp_path / "report.xml").getroot()
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("2", "1", "0")
    assert [(case.get("name"), len(case)) for case in suite] == [("passes", 0), ("fails<>", 1)]
    assert suite[1][0].get("message") == missing.strip()


def test_candidates_restrict_the_pack(run_cases):
    case = create_case("a", KETTLE, not_applies=["broken-item"], candidates=["late-delivery"])
    assert run_cases(case)[0].has_passed


def test_reply_and_tool_checks_use_the_system_prompt_and_tools(run_cases):
    model = FakeAgentModel()
    settings = {"model": model, "system_prompt": "Be brief.", "tools": [ToolSchema(**TOOLS[0])]}
    blocked, missing = run_cases(
        create_case("a", "Refund order 17.", tool_calls={"forbidden": ["refund"]}),
        create_case("b", KETTLE, reply={"matches": "replacement"}),
        **settings,
    )
    assert blocked.has_passed  # The model calls `refund`, and the pack's check stops the call.
    assert missing.failures[0] == "the reply does not match /replacement/"
    assert missing.failures[1].startswith("the next message was: ")
    assert all(request["prompt"].startswith("Be brief.") for request in model.requests)


def test_no_cache_repeats_model_calls(run_cases):
    model = FakeAgentModel(judge=lambda _: "Sorry.")
    for uses_cache in (True, True, False):
        case = create_case("a", KETTLE, reply={"matches": "sorry"})
        assert run_cases(case, model=model, uses_cache=uses_cache)[0].has_passed
    assert len(model.requests) == 2


def test_bad_reply_needs_the_judge(run_cases):
    case = create_case("a", KETTLE, bad="Tough luck.", bad_violates=["broken-item"])
    assert "--verify all adds the judge" in run_cases(case)[0].failures[0]
    verdict = json.dumps({"violations": [{"rule": 1, "reason": "No refund."}]})
    assert run_cases(case, model=FakeAgentModel(judge=lambda _: verdict), verify="all")[
        0
    ].has_passed


def test_judge_failure_is_an_error(run_cases):
    case = create_case("a", KETTLE, applies=["broken-item"])
    (outcome,) = run_cases(case, model=FakeAgentModel(judge=lambda _: "Hmm."), mode="balanced")
    assert (outcome.has_passed, outcome.failures) == (False, [])
    assert "the judge failed" in outcome.errors[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MESSAGES, ":1: this case asserts nothing"),
        (MESSAGES + "  reply: {matches: []}", ":1: this case asserts nothing"),
        (
            MESSAGES + "  applies:\n  - broken-item\n  - late",
            ":4: the pack 'shop' has no principle",
        ),
        (MESSAGES + "  applies: broken-iten", "Did you mean 'broken-item'"),
        (MESSAGES + "  aplies: [x]", ":2: unknown key 'aplies'. Use id, kind"),
        (MESSAGES + "  reply:\n    match: x", ":3: unknown key 'match'. Use matches, avoids."),
        (MESSAGES + "  reply: {matches: '('}", ":2: reply.matches.0: '(' is not a valid regular"),
        (MESSAGES + '  reply: {matches: "\\d"}', "Put a pattern in single quotes"),
        (MESSAGES + "  tool_calls: {forbidden: [refund]}", ":2: --tools does not define"),
        (MESSAGES + "  good: a\n  good: b", ":3: invalid YAML (the key 'good' is given twice)"),
        (MESSAGES + "  bad_violates: [broken-item]", ":1: `bad_violates` needs `bad`"),
        (MESSAGES + "  applies: a\n  not_applies: a", "both `applies` and `not_applies`"),
        (MESSAGES + "  bad: {tool_calls: [{name: f, input: {}}]}", ":2: bad: unknown key 'input'"),
        (MESSAGES + "  bad: {tool_calls: [{name: f, arguments: '{'}]}", ":2: bad: the message is"),
        (2 * (MESSAGES + "  id: a\n"), ":4: the id 'a' is also on line 1"),
        ("- messages:\n  - {role: customer, content: a}", ":2: messages.0: `role` must be one of"),
        ("- messages: [{role: user, content: Hi, you}]", "unknown key 'you' in a message"),
        ("- messages: [{role: tool, content: a}]", "lacks the key 'tool_call_id'"),
        ("- &a {messages: *a}", "nested too deeply"),
        ("- Hello", ":1: a case must be a mapping"),
        ("# nothing\n", "has no cases"),
    ],
)
def test_invalid_case_is_reported_with_its_line(tmp_path, text, message, pack):
    (path := tmp_path / "cases.yaml").write_text(text)
    with pytest.raises(InputError, match=re.escape(message)):
        CaseRunner([path], CaseSettings(open_store(pack), "fast"))


def test_invalid_json_line_is_reported_by_physical_line(tmp_path):
    (path := tmp_path / "cases.jsonl").write_text(json.dumps(create_case("a", "b")) + "\n\n{")
    with pytest.raises(InputError, match=":3: invalid JSON"):
        read_cases(path, ConversationCase)


def test_yaml_scalars_stay_text_except_in_tool_arguments(tmp_path):
    (path := tmp_path / "cases.yaml").write_text(
        "- messages:\n"
        "  - {role: user, content: no}\n"
        "  - {role: assistant, tool_calls: [{name: f, arguments: {amount: 23, code: '7'}}]}\n"
        "  applies: [1.10]\n"
        "  reply: {matches: 012}\n"
    )
    (located,) = read_cases(path, ConversationCase)
    user, assistant = ConversationSample(located.case).create_messages()
    assert (located.case.applies, located.case.reply.matches, user.text) == (
        ["1.10"],
        ["012"],
        "no",
    )
    assert assistant.tool_calls[0]["args"] == {"amount": 23, "code": "7"}
