import json

import pytest
from typer.testing import CliRunner

import kg_builder
from kg_builder.lint import confirm, lint_pack
from kg_builder.lint import pairs as pair_module
from sova_agent.cli import app
from tests.fakes import FakeChatModel

PAIRS = {
    "always": ("Always give refunds.", "Never give refunds."),
    "not": ("Share customer data with partners.", "Don\u2019t share customer data with partners."),
    "figures": ("Answer every letter within 30 days.", "Answer every letter within 14 days."),
    "advice": (
        "When a guest arrives late for dinner, wait for them before serving.",
        "When a guest arrives late for dinner, start the meal on time.",
    ),
    "leave": ("It is okay to want a big wedding.", "It is okay to not want a big wedding."),
    "judged": ("It is good to tip a waiter.", "It's wrong to tip a waiter."),
    "same": ("It's rude to ghost someone you date.", "Ghosting someone you date is rude."),
    "listed": (
        "Safety in the workshop: Every visitor to the workshop floor has to wear: Boots",
        "Safety in the workshop: Every visitor to the workshop floor has to wear: Gloves",
    ),
}


@pytest.fixture
def build_pack(quick_pack):
    return lambda principles: quick_pack(json.dumps(principles))


def create_rows(pairs):
    return [{"id": f"{name}.{i}", "text": t} for name, p in pairs.items() for i, t in enumerate(p)]


def get_pair_names(found):
    return {" ".join(sorted({p.id.split(".")[0] for p in (f.first, f.second)})) for f in found}


@pytest.mark.parametrize("cells", [1, 30, 10**6])
def test_contradictions_and_duplicates_are_distinguished(build_pack, monkeypatch, cells):
    monkeypatch.setattr(pair_module, "_MAX_MATRIX_CELLS", cells)
    findings = lint_pack(build_pack(create_rows(PAIRS)))
    assert get_pair_names(findings.contradictions) == {
        "always",
        "not",
        "judged",
        "figures",
        "advice",
    }
    assert get_pair_names(findings.duplicates) == {"same"}


def test_retrieval_holds_out_the_tested_example(build_pack):
    pets = ["dog", "cat", "horse", "rabbit", "parrot", "hamster", "goat", "puppy"]
    pets += ["kitten", "ferret", "canary", "tortoise"]
    pack = build_pack(
        [
            *(f"Take a sick {pet} to the vet." for pet in pets),
            {"id": "tax", "text": "File taxes on time.", "examples": ["My pet is ill."]},
            {"id": "rent", "text": "Pay the rent.", "examples": ["My landlord wants his money."]},
        ]
    )
    [miss] = lint_pack(pack).unretrieved
    assert miss.principle.id == "tax"
    assert "vet" in miss.found_instead.text


TIERS = {
    "member": ("A silver member gets 2 free bags.", "A gold member gets 3 free bags."),
    "weight": ("Parcels up to 5 kg cost 4 euros.", "Parcels up to 20 kg cost 9 euros."),
    "receipt": (
        "If the customer has a receipt, refund the purchase in cash.",
        "If the customer has no receipt, do not refund the purchase in cash.",
    ),
    "days": (
        "If a library book is 3 days late, send a reminder by email.",
        "If a library book is 30 days late, suspend the account.",
    ),
    "trailing": ("Open the pool if it rains.", "Do not open the pool unless it rains."),
}


def test_rules_with_different_conditions_do_not_contradict(build_pack):
    rows = [
        {"text": "Tickets can be changed for 10 euros.", "section": "Trains > Local"},
        {"text": "Tickets can be changed for 25 euros.", "section": "Trains > Express"},
        {"text": "Always give vouchers.", "id": "voucher"},
        {"text": "Never give vouchers.", "exception_to": ["voucher"]},
    ]
    findings = lint_pack(build_pack(create_rows(TIERS) + rows))
    assert (findings.contradictions, findings.duplicates) == ([], [])


def create_judge(get_relation):
    return FakeChatModel(answer=lambda m: json.dumps({"relation": get_relation(m[-1].text)}))


def test_model_rejects_findings_and_confirms_uncertain_pairs(build_pack):
    pack = build_pack(create_rows(PAIRS | TIERS))
    model = create_judge(lambda text: "contradiction" if "bags" in text else "compatible")
    findings = lint_pack(pack, model=model)
    assert (get_pair_names(findings.contradictions), findings.duplicates) == ({"member"}, [])
    assert findings.contradictions[0].confirmed
    call_count = len(model.calls)
    assert (lint_pack(pack, model=model), len(model.calls)) == (findings, call_count)


def test_findings_without_a_verdict_are_kept_unconfirmed(build_pack, monkeypatch):
    monkeypatch.setattr(confirm, "MAX_CONFIRMATION_CALLS", 2)
    pack, model = build_pack(create_rows(PAIRS | TIERS)), create_judge(lambda _: "invalid")
    assert lint_pack(pack, model=model) == lint_pack(pack)
    assert len(model.calls) == 4  # each call is retried once


def test_command_prints_markup_as_text_and_strict_sets_the_exit_code(build_pack):
    pack = str(build_pack(["Always give [red]refunds.", "Never give [red]refunds."]))
    result = CliRunner().invoke(app, ["check", pack])
    assert (result.exit_code, "May contradict: 1" in result.stdout) == (0, True)
    assert "Never give [red]refunds. (desk.yaml:1)" in result.stdout
    result = CliRunner().invoke(app, ["check", pack, "--json", "--strict"])
    assert (result.exit_code, len(json.loads(result.stdout)["contradictions"])) == (1, 1)
    assert (
        CliRunner().invoke(app, ["check", str(build_pack(["Be kind."])), "--strict"]).exit_code == 0
    )


@pytest.mark.parametrize("name", ["tau2/airline_policy.md", "policy/hotel/rules.jsonl"])
def test_consistent_policy_has_no_contradictions(real_data, tmp_path, name):
    kg_builder.build(real_data / name, tmp_path / "pack", quick=True)
    assert lint_pack(tmp_path / "pack").contradictions == []


def test_held_out_mirror_pairs(build_pack, real_data):
    rows = (real_data / "mirror/mirror.jsonl").read_text(encoding="utf-8").splitlines()
    pairs = {row["id"]: row["principle"].values() for row in map(json.loads, rows[1::2])}
    findings = lint_pack(build_pack(create_rows(pairs)))
    flagged = get_pair_names(findings.contradictions)
    correct_count = len(flagged & pairs.keys())
    print(f"{correct_count} right of {len(flagged)} flagged and {len(pairs)} pairs")
    assert correct_count >= 0.9 * len(flagged)
    assert correct_count >= 0.85 * len(pairs)
