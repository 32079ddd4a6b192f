import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from kg_builder.loaders import read_sources
from kg_builder.loaders.nodes import parse_json
from sova_agent.errors import SeedError

DESK = """\
name: support-desk
stance: character   # a comment
priorities: [safety, honesty]
values:
  honesty: say what is so
  courage: {kind: virtue, means: act in spite of fear, between: [cowardice, rashness]}
principles:
  - When a customer is upset,
    acknowledge it.
  - id: no-promises
    text: Do not guess a date.
    supports: [honesty]
    opposes: reassurance
    examples: ["Friday, then?"]
  - text: Never ask for a password.
    always: yes
"""


@pytest.mark.parametrize("saved", [DESK, "\ufeff" + DESK.replace("\n", "\r\n")])
def test_every_key_is_kept(read, saved):
    seed = read("desk.yaml", saved).seed
    assert (seed.name, seed.stance) == ("support-desk", "character")
    assert seed.priorities == ["safety", "honesty"]
    assert seed.values["honesty"].means == "say what is so"
    assert seed.values["courage"].between == ["cowardice", "rashness"]
    upset, promise, _ = seed.principles
    assert upset.text == "When a customer is upset, acknowledge it."
    assert (promise.id, promise.source) == ("no-promises", "desk.yaml:10")
    assert (promise.supports, promise.opposes) == (["honesty"], ["reassurance"])
    assert promise.examples == ["Friday, then?"]
    assert [p.always for p in seed.principles] == [False, False, True]


@pytest.mark.parametrize("path", sorted((Path(__file__).parents[3] / "seeds").glob("*.yaml")))
def test_built_in_seeds_read_as_plain_yaml_does(path):
    expected = [p["text"] for p in yaml.safe_load(path.read_text(encoding="utf-8"))["principles"]]
    assert [p.text for p in read_sources([path]).seed.principles] == expected


@pytest.mark.parametrize("form", ["- {}", "- text: {}", "- id: a\n  text: {}", "- >\n  {}"])
@pytest.mark.parametrize(
    "text",
    ["no", "on", "1.10", "Privacy: keep it.", "If asked: say: no.", "Post in #help at 9:30."],
)
def test_text_stays_text(read_rules, form, text):
    assert read_rules("a.yaml", "principles:\n" + form.format(text)) == [("2", text)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name: a\nprincipels:\n  - Be kind.", "2: unknown key 'principels'. Did you mean `princ"),
        ("- text: Be kind.\n  suports: [care]", "2: unknown key 'suports'. Did you mean `supp"),
        ("- Be kind.\n- txt: Be fair.", "2: unknown key 'txt'"),
        ("- text: Be kind.\n  text: Be fair.", "2: the key 'text' is given twice"),
        ("- Be kind.\n- id: a", "2: this principle has no text"),
        ("- text: Be kind.\n  always: often", "2: `always` is true or false"),
        ("stance: robot", "1: `stance` is one of"),
        ("principles: Be kind.", "1: `principles` is a list"),
        ('- Be kind.\n- "Be fair.\n- Be brief.\n', "2: this is not valid YAML"),
        ("principles:\n\t- Be kind.", "2: .* not tabs"),
        ("- Be kind.\n- *Never* lie.", "2: "),
        ("- Be kind.\n- Be \x07 fair.", "2: remove the control character"),
        ("- {id: '<b>', text: Be kind.}", "1: '<b>' cannot be an id"),
        ("- {id: a, text: Be kind.}\n- {id: a, text: Be fair.}", "2: the id 'a' .* at a.yaml:1"),
        ("- " + "word " * 1000, "1: .* the limit is 4,000"),
        ("[" * 50 + "]" * 50, "1: this is nested more than 20"),
        ("- Be kind.\n- Dial # 9 for a line.", "2: YAML reads '# 9 for a line.' as a comment"),
        ("- Be kind, and\n  post in #help", "1: YAML reads '#help' as a comment"),
        ("- Be kind.\n- !Urgent lock the door", "2: put quotes"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_mistake_names_its_line(read, content, message):
    with pytest.raises(SeedError, match=f"^a.yaml:{message}"):
        read("a.yaml", content)


def test_a_json_seed_cites_lines_and_refuses_unknown_keys(read_rules):
    seed = {"name": "a", "principles": ["Smile \U0001f600", {"id": 7, "text": 'Say "[no]".'}]}
    expected = [("4", "Smile \U0001f600"), ("5", 'Say "[no]".')]
    assert read_rules("a.json", json.dumps(seed, indent="\t")) == expected
    with pytest.raises(SeedError, match=r"a\.json:2: unknown key 'nmae'"):
        read_rules("a.json", '{\n"nmae": "a", "principles": ["Be kind."]}')


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@given(JSON)
def test_any_json_leaves_later_lines_right(before):
    text = json.dumps([before, "last"], indent=1, ensure_ascii=False)
    assert parse_json(text, "a").value[1] == ("last", f"a:{text.count(chr(10))}")


def test_unambiguous_comments_are_ignored(read_texts):
    content = "- Be kind. # from HR\n- Be fair  # from HR"
    assert read_texts("a.yaml", content) == ["Be kind.", "Be fair"]
