import pytest


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Be kind\nnever lie\nPay your debts.", ["Be kind", "never lie", "Pay your debts."]),
        ("Never:\nShout.\nLie.\n\nBe kind.", ["Never:\n- Shout.\n- Lie.", "Be kind."]),
        ("Never:\n  - shout at\n    people;\n  - lie", ["Never:\n- shout at people;\n- lie"]),
        (
            "7.2 Staff must not:\n(a) lend:\n(i) keys;\n(ii) cash; or\n(b) nap.\n7.3 Smile.",
            [
                "7.2 Staff must not:\n  (a) lend:\n    (i) keys;\n    (ii) cash; or\n  (b) nap.",
                "7.3 Smile.",
            ],
        ),
        (
            "Refunds\n\nWhen a parcel is lost in the post, refund\nit in full.\n\nGifts\n\nSay no.",
            ["Refunds: When a parcel is lost in the post, refund it in full.", "Gifts: Say no."],
        ),
        (
            "1. Banned Acts\n1.1 Pool\n1. Diving in head first.\n2. Good Habits\nShower first.",
            [
                "1. Banned Acts > 1.1 Pool: 1. Diving in head first.",
                "2. Good Habits: Shower first.",
            ],
        ),
        ("Banned\n======\nDiving in.", ["Banned: Diving in."]),
        ("Staff must never:\n\nLend keys.\n\nNap.", ["Staff must never:\nLend keys.\nNap."]),
    ],
)
def test_structure_is_inferred_from_layout(read_texts, content, expected):
    assert read_texts("a.txt", content) == expected


def test_one_rule_per_line_stays_separate(read_texts):
    lines = [
        "It's rude to stare.",
        "It is good to share.",
        "Help those less able.",
        "It hurts to lie.",
    ]
    assert read_texts("a.txt", "\n".join(lines)) == lines
