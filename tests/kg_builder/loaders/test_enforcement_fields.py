import json

import pytest

from kg_builder import build
from kg_builder.loaders import read_sources
from sova_agent.errors import SeedError
from sova_agent.pack import Check

SEED = r"""
principles:
  - id: identify-first
    section: Cancellations
    text: Identify the customer first.
    tools: [cancel_booking]
    check: {after_tools: [get_customer], avoids: '\b\d{16}\b|a,  b'}
    on_violation: block
  - {id: fleet, text: Fleet accounts need no check., exception_to: identify-first}
  - {text: Log it., cites: [fleet]}
inline: false
"""
CHECK = Check(after_tools=["get_customer"], avoids=r"\b\d{16}\b|a,  b")


def test_seed_file_sets_every_field(read):
    first, fleet, log = read("a.yaml", SEED).seed.principles
    assert (first.section, first.text) == ("Cancellations", "Identify the customer first.")
    assert (first.tools, first.check, first.on_violation) == (["cancel_booking"], CHECK, "block")
    assert (fleet.exception_to, log.cites) == (["identify-first"], ["fleet"])
    assert not any(principle.inline for principle in (first, fleet, log))


def test_extended_pack_keeps_fields(tmp_path):
    (tmp_path / "a.yaml").write_text(SEED)
    (tmp_path / "b.yaml").write_text("- {text: Staff need no check., exception_to: identify-first}")
    build([tmp_path / "a.yaml"], tmp_path / "pack", quick=True)
    first, fleet, _, staff = read_sources([tmp_path / "pack", tmp_path / "b.yaml"]).seed.principles
    assert (first.check, first.inline, staff.inline) == (CHECK, False, True)
    assert fleet.exception_to == staff.exception_to == ["identify-first"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "rule,tools,After tools,On violation,cites\nAsk.,pay,login,Block,\nWait.,,,,"),
        ("a.csv", "rule,tools,check,on_violation\nAsk.,pay,{after_tools: login},block\nWait.,,,"),
        (
            "a.jsonl",
            '{"text": "Ask.", "tools": ["pay"], "check": {"after_tools": ["login"]}, '
            '"on_violation": "block"}\n{"text": "Wait.", "check": null}',
        ),
    ],
)
def test_rows_set_checks(read, name, content):
    ask, wait = read(name, content).seed.principles
    assert (ask.tools, ask.on_violation) == (["pay"], "block")
    assert (ask.check, wait.check) == (Check(after_tools=["login"]), None)


def test_row_keeps_id_section_and_text(read):
    rows = [
        {"id": "A1", "section": "Book > Pay", "text": "Use one of:\n- a card\n  - not expired"},
        {"id": "A2", "section": "Cancel", "text": "Use one of:\n- a card\n  - not expired"},
    ]
    principles = read("a.jsonl", "\n".join(map(json.dumps, rows))).seed.principles
    assert [p.model_dump(include=set(rows[0])) for p in principles] == rows


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("check: {avoids: '('}", "`avoids` is not a valid regular expression"),
        (r'check: {avoids: "\bx"}', "`avoids` contains a backspace"),
        ("check: {}", "`check` must be a mapping with at least one"),
        ("check:", "`check` must be a mapping"),
        ("check: {avoid: x}", "unknown key 'avoid'"),
        ("check: {after_tools: [login]}", "`after_tools` requires `tools`"),
        ("on_violation: stop", "`on_violation` is one of"),
        ("exception_to: [missing]", "no principle has the id 'missing'"),
        ("cites: missing", "no principle has the id 'missing'"),
    ],
)
def test_invalid_field_error_names_its_line(read, entry, message):
    with pytest.raises(SeedError, match=f"^a.yaml:2: {message}"):
        read("a.yaml", f"- text: Ask.\n  {entry}")


def test_merging_duplicates_keeps_checks_and_links(read):
    content = """
    - {id: a, text: Ask.}
    - {id: b, text: ask, check: {avoids: x}, cites: [c]}
    - {text: Ask., check: {avoids: y}}
    - {id: c, text: Wait., exception_to: [b]}
    """
    merged, separate, wait = read("a.yaml", content).seed.principles
    assert (merged.id, merged.check.avoids, merged.cites) == ("a", "x", ["c"])
    assert (separate.check.avoids, wait.exception_to) == ("y", ["a"])
