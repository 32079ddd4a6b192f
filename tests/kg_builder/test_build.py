import json
import random
import re
from pathlib import Path

import pytest

import kg_builder
from kg_builder.graph import create_builder
from kg_builder.loaders import read_sources
from kg_builder.steps.merge import normalize_name
from sova_agent.errors import PackError, ReplyError
from sova_agent.models.local.weights import DEFAULT_MODEL
from sova_agent.stores import BUILT_IN, DirectoryStore, open_store
from tests.conftest import DESK
from tests.fakes import FakeChatModel, create_extraction

SEEDS = Path(__file__).parents[2] / "seeds"


def write_rules(directory, rules):
    (directory / "rules.json").write_text(json.dumps({"principles": rules}))
    return directory / "rules.json"


def get_built_in_rules():
    return [p.text for name in BUILT_IN for p in open_store(name).load().principles]


@pytest.mark.parametrize(
    ("name", "minimum_count"),
    [("maslow", 18), ("plutchik", 32), ("aristotle", 16), ("everyday", 60)],
)
def test_built_in_pack_matches_its_seed_file(name, minimum_count):
    pack, seed = open_store(name).load(), read_sources([SEEDS / f"{name}.yaml"]).seed
    assert pack.manifest.seed_hash == seed.hash, "the seed file changed: run `make packs`"
    assert pack.manifest.model == DEFAULT_MODEL
    assert len(pack.principles) >= minimum_count
    assert bool(pack.manifest.always) == (name == "everyday")


def test_given_fields_are_kept_and_missing_fields_are_inferred(tmp_path, model):
    (tmp_path / "desk.yaml").write_text(DESK)
    pack = kg_builder.build(tmp_path / "desk.yaml", tmp_path / "out", model=model)
    refunds, promises, _ = pack.principles
    assert (refunds.supports, promises.supports) == (["goodwill"], ["unconfirmed"])
    assert refunds.examples[0].startswith("My kettle")
    assert len(refunds.examples) == 4
    assert {e.kind for e in pack.entities} == {"situation", "behaviour", "value", "need", "emotion"}
    assert DirectoryStore(tmp_path / "out").load().principles == pack.principles


@pytest.mark.parametrize("count", [1, 2, 120])
@pytest.mark.parametrize("quick", [True, False])
def test_communities_partition_the_principles_at_each_level(tmp_path, model, count, quick):
    rules = ["Zxq vvk.", *get_built_in_rules()][:count]
    pack = kg_builder.build(
        write_rules(tmp_path, rules), tmp_path / "out", model=model, quick=quick
    )
    by_id = {community.id: community for community in pack.communities}
    top = [id for c in pack.communities if c.level == 0 for id in c.principles]
    assert sorted(top) == sorted(p.id for p in pack.principles)
    assert all(p.id in by_id[p.community].principles for p in pack.principles)
    for child in (c for c in pack.communities if c.parent):
        assert set(child.principles) < set(by_id[child.parent].principles)
        assert child.level == by_id[child.parent].level + 1 < 4
    assert bool(model.calls) != quick


def test_rebuild_after_an_edit_repeats_few_calls_and_removes_the_old_rule(tmp_path, model):
    rules = get_built_in_rules()
    rules += [f"At the club: {rule}" for rule in rules[: 200 - len(rules)]]

    def count_build_calls():
        model.calls.clear()
        kg_builder.build(write_rules(tmp_path, rules), tmp_path / "out", model=model)
        return len(model.calls)

    first = count_build_calls()
    assert count_build_calls() == 0
    for n, row in enumerate(random.Random(0).sample(range(70, 130), 3)):
        old, rules[row] = rules[row], f"When parrot {n} screams all night, cover its cage."
        repeated = count_build_calls()
        print(f"{repeated} of {first} calls")
        assert 1 <= repeated <= 0.05 * first
        assert not any(old in f.read_text() for f in (tmp_path / "out").rglob("*.jsonl"))


def test_failed_build_keeps_the_old_pack_and_resumes_from_the_cache(tmp_path, desk):
    rules = write_rules(tmp_path, [*get_built_in_rules()[:5], "When in doubt, whistle."])
    failing = FakeChatModel(
        extract=lambda text: "no" if "whistle" in text else create_extraction(text)
    )
    with pytest.raises(ReplyError, match=r"rules\.json"):
        kg_builder.build(rules, desk, model=failing)
    assert DirectoryStore(desk).get_manifest().name == "desk"
    finished = {p[-1].text for p in failing.get_prompts("extract") if "whistle" not in p[-1].text}
    working = FakeChatModel()
    kg_builder.build(rules, desk, model=working)
    assert finished
    assert not finished & {prompt[-1].text for prompt in working.get_prompts("extract")}


def test_output_directory_with_other_files_is_refused(tmp_path, model):
    with pytest.raises(PackError, match="not a pack"):
        kg_builder.build(write_rules(tmp_path, ["Be kind to all."]), tmp_path, model=model)
    assert ([file.name for file in tmp_path.iterdir()], model.calls) == (["rules.json"], [])


def test_entities_merge_by_spelling_and_antonyms_stay_distinct(quick_pack):
    equivalent = (
        ["Well-being", "wellbeing", "well being"],
        ["Honour", "honor"],
        ["The Rules", "rule"],
    )
    distinct = ["honesty", "dishonesty", "trust", "distrust", "no trust", "careful", "careless"]
    values = [name for group in equivalent for name in group] + distinct
    lines = [f"  - {{text: Keep to rule {i}., supports: [{v}]}}" for i, v in enumerate(values)]
    pack = DirectoryStore(quick_pack("\n".join(["principles:", *lines]))).load()
    assert len(pack.entities) == len(equivalent) + len(distinct)
    assert normalize_name("self-actualisation") == normalize_name("Self Actualization")


def test_diagram_in_the_manual_has_the_edges_of_the_graph():
    page = (SEEDS.parent / "docs" / "packs.md").read_text()
    edges = {(edge.source, edge.target) for edge in create_builder(None).get_graph().edges}
    expected = edges - {("__start__", "read"), ("write", "__end__")}
    assert set(re.findall(r"(\w+) -\.?-> (\w+)", page)) == expected
