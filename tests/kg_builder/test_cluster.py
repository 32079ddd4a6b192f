import json

import pytest

import kg_builder
from kg_builder.steps.cluster import MAX_LEVELS, MAX_SECTION_SIZE
from tests.kg_builder.test_build import get_built_in_rules


@pytest.fixture
def build_sections(tmp_path, model):
    def build(sections, quick=True):
        rows = [
            {"text": text, "section": section}
            for section, text in zip(sections, get_built_in_rules(), strict=False)
        ]
        (tmp_path / "rules.json").write_text(json.dumps(rows))
        return kg_builder.build(tmp_path / "rules.json", tmp_path / "out", quick=quick, model=model)

    return build


@pytest.mark.parametrize("quick", [True, False])
def test_sections_become_communities_without_the_shared_title(build_sections, quick):
    sections = ["Shop", *["Shop > Refunds > Cards", "Shop > Refunds > Cash", "Shop > Post"] * 2]
    pack = build_sections(sections, quick)
    by_id = {community.id: community for community in pack.communities}
    assert [(c.title, c.size, c.parent and by_id[c.parent].title) for c in pack.communities] == [
        ("Shop", 1, None),
        ("Refunds", 4, None),
        ("Cards", 2, "Refunds"),
        ("Cash", 2, "Refunds"),
        ("Post", 2, None),
    ]
    assert [by_id[p.community].section for p in pack.principles] == sections


def test_large_section_and_principles_without_a_section_are_clustered(build_sections):
    pack = build_sections(["Large"] * (MAX_SECTION_SIZE + 16) + [""] * 30)
    (large,) = (community for community in pack.communities if community.section)
    assert (large.title, large.level, large.size) == ("Large", 0, MAX_SECTION_SIZE + 16)
    assert sum(c.size for c in pack.communities if c.parent == large.id) == large.size
    assert sum(c.size for c in pack.communities if c.level == 0) == len(pack.principles)


@pytest.mark.parametrize(("count", "is_one_community"), [(3, True), (60, False)])
def test_single_section_is_one_community_unless_large(build_sections, count, is_one_community):
    pack = build_sections(["Shop"] * count)
    assert (sum(c.level == 0 for c in pack.communities) == 1) is is_one_community


def test_deep_sections_stop_at_the_level_limit(build_sections):
    pack = build_sections([" > ".join("abcdefgh"[:depth]) for depth in range(1, 9)])
    assert max(community.level for community in pack.communities) == MAX_LEVELS - 1
    assert all(principle.community for principle in pack.principles)
