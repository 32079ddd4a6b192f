import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

import kg_builder
from kg_builder.steps.derive import derive_fields
from sova_agent.pack import Principle
from sova_agent.text import MAX_PASSAGE_LENGTH, estimate_tokens
from tests.conftest import DESK


def create_principle(id, text, section="", source="policy.md:1", **fields):
    text = f"{section}: {text}" if section else text
    return Principle(id=id, text=text, section=section, source=source, **fields)


def test_long_text_is_split_into_parts_that_start_with_the_heading():
    items = [f"- Refund case {index} needs the receipt and the card." for index in range(30)]
    body = "\n".join(["Refund only if:", *items, "word " * 79 + "end."])
    long, short = derive_fields(
        [
            create_principle("a", body, "Shop > Refunds"),
            create_principle("b", "Smile.", parts=["x"]),
        ]
    )
    assert long.parts[0] == "Refunds: Refund only if:"
    assert all(p.startswith("Refunds: ") and len(p) <= MAX_PASSAGE_LENGTH for p in long.parts)
    assert " ".join(p.removeprefix("Refunds: ") for p in long.parts[1:]).split() == body.split()
    assert short.parts == []


def test_exceptions_are_the_reverse_of_exception_to():
    rule, exception = derive_fields(
        [
            create_principle("rule", "Give a voucher."),
            create_principle("fleet", "Not to fleets.", exception_to=["rule"], exceptions=["old"]),
        ]
    )
    assert (rule.exceptions, exception.exceptions) == (["fleet"], [])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Make one tool call at a time.", True),
        ("Never use emoji.", True),
        ("You must keep replies under 100 words.", True),
        ("Late checkout costs 30 euros.", False),
        ("It is wrong to steal.", False),
        ("Never steal.", False),
        ("Never mention a rival gym, for any reason.", True),
        ("The word 'cheap' must not appear in a reply.", True),
        ("Do not reveal a balance until the caller is identified.", False),
        ("Never use emoji when a guest complains.", False),
    ],
)
def test_only_general_conduct_rules_are_unconditional(text, expected):
    (principle,) = derive_fields([create_principle("a", text, unconditional=not expected)])
    assert principle.unconditional is expected


@pytest.mark.parametrize(
    ("sections", "expected"),
    [
        (["Policy", "Policy", "Policy > Refunds"], [True, True, False]),
        (["", "Refunds"], [True, False]),
        (["Policy", "Policy"], [False, False]),
        (["Bookings", "Refunds"], [False, False]),
        (["Bookings", "Bookings > Groups", "Refunds"], [False, False, False]),
    ],
)
def test_preamble_of_each_document_is_unconditional(sections, expected):
    principles = [
        create_principle(f"{name}{line}", "Check the ticket.", section, f"{name}:{section or line}")
        for name in ("https://intranet/policy1", "policy2.docx")
        for line, section in enumerate(sections)
    ]
    assert [p.unconditional for p in derive_fields(principles)] == expected * 2


def test_manifest_records_derived_fields_and_a_langchain_embedder(tmp_path):
    (tmp_path / "desk.yaml").write_text(DESK + "  - {id: emoji, text: Never use emoji.}\n")
    embedder = DeterministicFakeEmbedding(size=32)
    pack = kg_builder.build(tmp_path / "desk.yaml", tmp_path / "out", quick=True, embedder=embedder)
    assert pack.manifest.embedder == "DeterministicFakeEmbedding:32"
    assert pack.manifest.unconditional == ["emoji"]
    assert pack.manifest.inline_tokens == sum(estimate_tokens(p.text) for p in pack.principles)
