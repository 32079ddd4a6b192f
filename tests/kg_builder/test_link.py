import json
import re

import pytest

import kg_builder
from tests import fakes
from tests.fakes import FakeChatModel

RULES = [
    {"id": "fee", "text": "A missed lesson costs 20 euros."},
    {"id": "proof", "text": "A medical note must be dated and signed."},
    {"id": "illness", "text": "Except that pupils with such a note pay nothing."},
    {"id": "given", "text": "Except on a first absence.", "exception_to": ["fee"]},
    {"id": "sign-off", "text": "Close with the school's motto."},
    {"id": "storm", "text": "If a storm closes the school, recite the motto."},
]


def extract_with_flags(text):
    flags = {"needs_other_rule": "Except" in text, "every_reply": "motto" in text}
    return json.dumps(json.loads(fakes.create_extraction(text)) | flags)


def find_number(question, phrase):
    return int(re.search(rf"^(\d+)\. .*{phrase}", question, re.MULTILINE)[1])


def link_illness(question):
    fee, proof = (find_number(question, phrase) for phrase in ("missed lesson", "medical note"))
    return json.dumps({"exception_to": [fee, 0, 99], "depends_on": [proof, fee, -1]})


@pytest.fixture
def build_rules(tmp_path):
    def build(model, rules=RULES, **header):
        (tmp_path / "rules.json").write_text(json.dumps({"principles": rules, **header}))
        pack = kg_builder.build(tmp_path / "rules.json", tmp_path / "out", model=model)
        return {principle.id: principle for principle in pack.principles}

    return build


def test_model_links_only_unlinked_principles_and_invalid_numbers_are_dropped(build_rules):
    model = FakeChatModel(extract=extract_with_flags, link=link_illness)
    principles = build_rules(model)
    assert (principles["illness"].exception_to, principles["illness"].cites) == (["fee"], ["proof"])
    assert principles["fee"].exceptions == ["illness", "given"]
    assert len(model.get_prompts("link")) == 1
    assert build_rules(model) == principles
    assert len(model.get_prompts("link")) == 1


def test_independent_principles_are_not_linked(build_rules):
    model = FakeChatModel(extract=extract_with_flags, link=link_illness)
    assert build_rules(model, inline=False)["illness"].exception_to == []
    assert model.get_prompts("link") == []


def test_two_principles_never_become_exceptions_to_each_other(build_rules):
    reply = json.dumps({"exception_to": [1], "depends_on": []})
    model = FakeChatModel(extract=extract_with_flags, link=lambda _: reply)
    principles = build_rules(model, [{"id": id, "text": f"Except on {id}."} for id in "ab"])
    assert [p.exception_to for p in principles.values()] == [["b"], []]


def test_model_marks_unconditional_principles_unless_they_state_a_condition(build_rules):
    principles = build_rules(FakeChatModel(extract=extract_with_flags))
    assert [id for id, p in principles.items() if p.unconditional] == ["sign-off"]


def test_extending_a_pack_recomputes_the_derived_fields(build_rules, tmp_path):
    build_rules(FakeChatModel(extract=extract_with_flags, link=link_illness))
    extra = {"id": "exam", "text": "Not in exam week.", "exception_to": ["fee"], "tools": ["bill"]}
    (tmp_path / "extra.json").write_text(json.dumps([extra]))
    pack = kg_builder.build([tmp_path / "out", tmp_path / "extra.json"], tmp_path / "b", quick=True)
    assert pack.principles[0].exceptions == ["illness", "given", "exam"]
    assert (pack.manifest.enforced, pack.manifest.unconditional) == (["exam"], [])
