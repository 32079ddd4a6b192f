import re

import pytest

from kg_builder.loaders import read_sources
from sova_agent.errors import SeedError

HANDBOOK = """\
---
title: Handbook
---
# Inn

- [Desk](#desk)

## Desk {#desk}

Staff must **never**:

- Lend keys.
- Promise
  - a ~~suite or~~ view

Write to <manager> when
in doubt[^a].

However, do not wait.

## 1. Late

**Cause**: A day late.

**Remedy**: Apologize.

## 2. Lost

**Cause**: A week late.

**Remedy**: Refund.

## Gifts

| Gift | Action |
|---|---|
| Cash | Refuse |

## Be brief.

## License

Adapted from another handbook.

[^a]: Not at night.
"""


def test_handbook_principles_and_omissions(read_rules, read):
    assert read_rules("a.md", HANDBOOK) == [
        ("10", "Inn > Desk: Staff must never:\n- Lend keys.\n- Promise\n  - a view"),
        (
            "16",
            "Inn > Desk: Write to <manager> when in doubt (Not at night.).\nHowever, do not wait.",
        ),
        ("23", "Inn > 1. Late: Cause: A day late.\nRemedy: Apologize."),
        ("29", "Inn > 2. Lost: Cause: A week late.\nRemedy: Refund."),
        ("37", "Inn > Gifts: Gift: Cash; Action: Refuse"),
        ("39", "Inn: Be brief."),
    ]
    result = read("a.md", HANDBOOK)
    assert result.seed.principles[0].section == "Inn > Desk"
    assert result.left_out == {
        "front matter": ["a.md:1"],
        "struck text": ["a.md:14"],
        "links": ["a.md:6"],
        "boilerplate": ["a.md:43"],
        "heading with no text": ["a.md:41"],
    }


@pytest.mark.parametrize(
    "content",
    [
        "Lend a bike only if:\n\n1. it is dry; and\n2. they show ID.",
        "Staff must never:\n\nLend keys.\n\nOpen the safe.",
        "Staff must never:\n\nAt night:\n\n- Lend keys.\n\nAt noon:\n\n- Open the safe.",
        "Staff must not:\n(a) lend keys; or\n(b) open the safe.",
        "Guests have left over replies like those here.\n\n- Tell them to go away.",
        "Never:\n\n- Lend keys.\n\nUpdated in May.\n\nAsk Jo why.\n\n- Open the safe.",
        "Charge for towels.\n\nThe only exception is a member.",
        "- Charge for towels.\n- Exception: members pay nothing.",
        "- Give tea to early guests.\n- Give cake to late guests.\n- Never give these to staff.",
        "Greet guests.\n\nExample: a courier\n\n```\nHello there\n```",
        "Greet guests.\n\n### Bad examples\n\n- Go away.",
        "Charge for towels.\n\nMembers are exempt.",
        "Staff must never\n\nLend keys.\n\nOpen the safe.",
        "Can dogs stay?\n\nYes, for a fee.",
        "- it is dry;\n- they show ID.",
    ],
)
def test_dependent_blocks_form_one_principle(read_texts, content):
    [text] = read_texts("a.md", content)
    assert re.findall(r"\w+", text) == re.findall(r"\w+", content)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "# Firing offenses\n## Bar\n- Give away beer.",
            ["Firing offenses > Bar: Give away beer."],
        ),
        ("1. Be kind.\n1. Be fair.", ["1. Be kind.", "2. Be fair."]),
        ("## Credits\nOffer a free night.", ["Credits: Offer a free night."]),
        ("Effective date of a stay is arrival.", ["Effective date of a stay is arrival."]),
        ("<aside>\nLock the gate.\n\n</aside>", ["Lock the gate."]),
        ('!!! tip "Gate"\n\n    Lock it.\n\nSmile.', ["Gate:\nLock it.", "Smile."]),
        ("> [!WARNING]\n> Lock the gate.", ["WARNING: Lock the gate."]),
        (":::note\nLock the gate.\n:::", ["Lock the gate."]),
        (
            "**Bar**\n\nAsk for ID.\n\n**Never serve minors**",
            ["Bar: Ask for ID.", "Bar: Never serve minors"],
        ),
        ("Never do this:\n\n## Bar\n\nGive away beer.", ["Bar: Never do this:\nGive away beer."]),
        ("Never:\n\n- [Lend keys](#keys)", ["Never:\n- Lend keys"]),
        (
            "The rules below apply to members. Ask Jo.\n\nWaive the fee.",
            [
                "The rules below apply to members. Ask Jo.",
                "The rules below apply to members.\nWaive the fee.",
            ],
        ),
        ("-\xa0Be kind.\n- Be fair.", ["Be kind.", "Be fair."]),
        ("Be kind.\0", ["Be kind."]),
    ],
)
def test_structure(read_texts, content, expected):
    assert read_texts("a.md", content) == expected


@pytest.mark.parametrize("name", ["a.mdc", ".cursorrules"])
def test_editor_rule_files(read_texts, name):
    assert read_texts(name, "- Pin versions.\n- Write tests.") == ["Pin versions.", "Write tests."]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1. Lend bikes.\n2. Rule 1 does not apply in snow.", [([], []), ([0], [0])]),
        ("1. Subject to clause 2, lend bikes.\n2. Ask for ID.", [([], [1]), ([], [])]),
        ("# 1. Bar\nAsk for ID.\n# 2. Spa\nSection 1 holds here.", [([], []), ([], [0])]),
        ("# Bar\nAsk for ID.\n# Spa\nFollow [the rule](#bar).", [([], []), ([], [0])]),
        ("# Bar\nAsk for ID.\n# Spa\nFor drinks, see Bar.", [([], []), ([], [0])]),
        ("# Bar\nAsk for ID.\n## Exceptions\nRegulars need none.", [([], []), ([0], [])]),
        ("Give tea.\n\nGive cake.\n\nThe above does not cover staff.", [([], []), ([0], [])]),
    ],
)
def test_exception_and_citation_links(read, content, expected):
    principles = read("a.md", content).seed.principles
    index = [principle.id for principle in principles].index
    assert [([*map(index, p.exception_to)], [*map(index, p.cites)]) for p in principles] == expected


def test_long_list_repeats_its_lead_in(read_texts):
    items = [f"- Open door number {number}." for number in range(300)]
    parts = [text.split("\n") for text in read_texts("a.md", "\n".join(["Never:", *items]))]
    assert len(parts) > 1
    assert {lines[0] for lines in parts} == {"Never:"}
    assert [line for lines in parts for line in lines[1:]] == items


def test_split_conditions_cite_each_other(read):
    items = [f"- Door number {number} is shut." for number in range(200)]
    first, second = read("a.md", "\n".join(["Leave only if:", *items])).seed.principles
    assert (first.cites, second.cites) == ([second.id], [first.id])


def test_deep_nesting_is_rejected(read):
    with pytest.raises(SeedError, match="nested more than 20"):
        read("a.md", "".join("  " * depth + "- Be kind.\n" for depth in range(40)))


def test_contributor_covenant(real_data):
    seed = read_sources([real_data / "policies/contributor_covenant_2.1.md"]).seed
    by_line = {int(p.source.split(":")[1]): p.text for p in seed.principles}
    assert len(by_line) == 13
    assert "unacceptable behavior include:\n- The use of" in by_line[33]
    assert all(word in by_line[102] for word in ("Temporary Ban", "Impact", "Consequence"))
