import json
import re
from dataclasses import replace

import pytest
from langchain_core.messages import AIMessage

from sova_agent import MODES, create_sova
from sova_agent.errors import ModelError, SeedError
from tests.fakes import FakeChatModel
from tests.helpers import get_principle_ids, invoke_with_message

RANKED = """\
inline: false
priorities: [thrift, fun]
values: {thrift: saving money, fun: having a good time}
principles:
  - {id: cook, text: "When a cafe tempts you, cook at home.", supports: [thrift], opposes: [fun]}
  - id: birthday
    text: When it is your child's birthday, pay for the party.
    supports: [fun]
    opposes: [thrift]
"""
CUED = """\
inline: false
values:
  calm: {when: someone provokes you, means: keeping your temper}
  candour: {when: you know something awkward, means: speaking up}
principles:
  - {id: queue, text: "When someone pushes into the queue, let it go.", supports: [calm]}
  - {id: error, text: "When your manager's figures are wrong, say so.", supports: [candour]}
  - {id: keys, text: "When you lose the office keys, report it that day."}
"""
TRIP = "Should we travel this summer?\nOption A: Fly to Rome\nOption B: Camp nearby"
MOCKERY = "My uncle mocks my accent. Should I bite?"


def create_reply(content, logprobs):
    top = [{"token": token, "logprob": logprob} for token, logprob in logprobs.items()]
    tokens = [{"token": max(logprobs, key=logprobs.get), "top_logprobs": top}]
    return AIMessage(json.dumps(content), response_metadata={"logprobs": {"content": tokens}})


def create_judge(rule_pattern="^$", **margins):
    """Pick the rule that matches, and prefer option 1 by the margin given for a value's word."""

    def judge(question):
        if "Which option" not in question:
            match = re.search(rf"^([A-Y])\. .*(?:{rule_pattern})", question, re.M)
            return json.dumps({"rule": match[1] if match else "Z"})
        margin = next(m for word, m in margins.items() if word in question.splitlines()[-1])
        return create_reply({"option": 1}, {"1": 0, "2": -margin})

    return FakeChatModel(judge=judge)


def get_guidance_text(model):
    return model.get_prompts("answer")[-1][-1].text.partition("<guidance>")[2]


@pytest.mark.parametrize(("saving", "good", "label"), [(9, 2, "Option B"), (2, 9, "Option A")])
def test_judge_bias_for_one_option_cancels(quick_pack, saving, good, label):
    model = create_judge(saving=saving, good=good)  # it names "Camp nearby" both times
    result = invoke_with_message(create_sova(model, quick_pack(RANKED)), TRIP)
    assert f"Choose {label}." in get_guidance_text(model)
    assert (get_principle_ids(result), result["guidance"]["usage"]["calls"]) == (["cook"], 3)


def test_value_names_are_case_insensitive(quick_pack):
    model = create_judge(saving=9, good=2)
    invoke_with_message(create_sova(model, quick_pack(RANKED.replace("[thrift", "[Thrift"))), TRIP)
    assert "Choose Option B." in get_guidance_text(model)


def test_equal_margins_name_the_value_and_no_option(quick_pack):
    model = create_judge(saving=3, good=3)
    invoke_with_message(create_sova(model, quick_pack(RANKED)), TRIP)
    assert "more about saving money" in get_guidance_text(model)


def test_priorities_do_not_overrule_their_exception(quick_pack):
    model = create_judge("birthday", saving=9, good=2)
    message = "Mia turns six.\nOption A: Hire a clown\nOption B: Do nothing"
    result = invoke_with_message(create_sova(model, quick_pack(RANKED)), message)
    assert get_principle_ids(result) == ["birthday"]
    assert "Choose" not in get_guidance_text(model)


def test_cued_value_covers_a_situation_that_no_principle_names(quick_pack):
    model = create_judge("provokes")
    result = invoke_with_message(create_sova(model, quick_pack(CUED)), MOCKERY)
    assert get_principle_ids(result) == ["queue"]
    assert result["guidance"]["communities"][0]["id"] == "value:calm"
    assert "more about keeping your temper" in get_guidance_text(model)


def test_each_principle_is_listed_once_as_a_candidate(quick_pack):
    graph = create_sova(create_judge("provokes"), quick_pack(CUED), steps=True)
    result = invoke_with_message(graph, MOCKERY)
    listed = result["guidance"]["candidates"]
    expected = {member["id"] for c in result["candidates"] for member in c["members"]}
    assert sorted(item["id"] for item in listed) == sorted(expected)
    assert [item["id"] for item in listed if item["kept"]] == ["queue"]


@pytest.mark.parametrize(
    ("rule", "message", "expected"),
    [
        ("figures", "My manager's figures are wrong. Should I say so?", "error"),
        ("keys", "I can't find my fob for the building. Should I wait?", "keys"),
    ],
)
def test_another_value_does_not_overrule_a_matching_principle(quick_pack, rule, message, expected):
    model = create_judge(f"provokes|{rule}")
    result = invoke_with_message(create_sova(model, quick_pack(CUED)), message)
    assert get_principle_ids(result)[0] == expected
    assert "temper" not in get_guidance_text(model)


def test_two_principles_with_decisive_scores_are_both_kept(quick_pack):
    model = FakeChatModel(judge=lambda _: create_reply({"rule": "B"}, {"A": -1, "B": 0, "Z": -25}))
    message = "My manager pushed into the queue, and her figures are wrong. Should I say so?"
    result = invoke_with_message(create_sova(model, quick_pack(CUED)), message)
    assert set(get_principle_ids(result)) == {"error", "queue"}


@pytest.mark.parametrize("raises", [False, True])
def test_failed_option_question_degrades_and_still_steers(quick_pack, raises):
    def judge(question):
        if "Which option" not in question:
            return '{"rule": "Z"}'
        if raises:
            raise ModelError("The request was refused.")
        return "no JSON"

    model = FakeChatModel(judge=judge)
    result = invoke_with_message(create_sova(model, quick_pack(RANKED)), TRIP)
    assert result["guidance"]["status"] == "degraded"
    assert "more about saving money" in get_guidance_text(model)


@pytest.mark.parametrize("field", ["walk", "grouped"])
def test_ablation_removes_value_communities(quick_pack, field):
    mode = replace(MODES["balanced"], **{field: False})
    result = invoke_with_message(create_sova(create_judge(), quick_pack(CUED), mode), MOCKERY)
    ids = [community["id"] for community in result["guidance"]["communities"]]
    assert ids
    assert not [id for id in ids if id.startswith("value:")]


def test_advice_ablation_keeps_only_the_principle(quick_pack):
    model, mode = create_judge("provokes"), replace(MODES["balanced"], advice=False)
    invoke_with_message(create_sova(model, quick_pack(CUED), mode), MOCKERY)
    assert "let it go" in get_guidance_text(model)
    assert "temper" not in get_guidance_text(model)


def test_cue_requires_a_meaning(quick_pack):
    with pytest.raises(SeedError, match="`means`"):
        quick_pack("values: {calm: {when: someone shouts}}\nprinciples: [Stay calm.]")
