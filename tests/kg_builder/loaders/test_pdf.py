import pytest

from sova_agent.errors import SeedError


def build_pdf(*pages):
    """Each page is a list of (x, y, text), or (x, y, text, font size), in content order."""
    references = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{references}]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for lines in pages:
        stream = "".join(
            f"BT /F {size[0] if size else 11} Tf {x} {y} Td ({text}) Tj ET\n"
            for x, y, text, *size in lines
        )
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents {len(objects) + 2} 0 R"
            "/Resources<</Font<</F 3 0 R>>>>>>",
            f"<</Length {len(stream)}>>stream\n{stream}endstream",
        ]
    body = "".join(f"{number} 0 obj\n{item}\nendobj\n" for number, item in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF"


def build_grid(*rows):
    return [
        (50 + 260 * column, 700 - 14 * index, text)
        for index, row in enumerate(rows)
        for column, text in enumerate(row)
    ]


def test_headings_lists_and_footers(read_rules):
    first = [
        (50, 740, "House rules", 20),
        (50, 720, "At the desk . . . . . . . . 1"),
        (50, 700, "At the desk", 14),
        (50, 670, "Never:"),
        (90, 655, "Lend keys."),
        (90, 640, "Guess a date."),
        (50, 30, "Acme 1"),
    ]
    assert read_rules(
        "a.pdf", build_pdf(first, [(50, 700, "Be kind to all."), (50, 30, "Acme 2")])
    ) == [
        ("page 1", "House rules > At the desk: Never:\n- Lend keys.\n- Guess a date."),
        ("page 2", "House rules > At the desk: Be kind to all."),
    ]


PROSE = build_grid(
    ["When the pool is crowded, the guard must", "When a storm is near, the guard must not"],
    ["close the slide.", "open the roof."],
)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            sorted(PROSE, key=lambda line: line[0]),
            [
                "When the pool is crowded, the guard must close the slide.",
                "When a storm is near, the guard must not open the roof.",
            ],
        ),
        (
            build_grid(["Always", "Never"], ["Shower.", "Dive."], ["Walk.", "Run."]),
            ["Always:\n- Shower.\n- Walk.", "Never:\n- Dive.\n- Run."],
        ),
        (
            build_grid(["Age", "Action"], ["Under 8", "Refuse"], ["Adult", "Admit"]),
            ["Age | Action\n- Under 8 | Refuse\n- Adult | Admit"],
        ),
        (
            build_grid(["3. Banned Acts"], ["3.1 Pool"], ["(a) diving; or"], ["(b) running."]),
            ["3. Banned Acts > 3.1 Pool: (a) diving; or\n(b) running."],
        ),
    ],
)
def test_layout(read_texts, lines, expected):
    assert read_texts("a.pdf", build_pdf(lines)) == expected


def test_interleaved_columns_error_names_the_page(read):
    with pytest.raises(SeedError, match=r"a\.pdf:page 1: .* reading order is ambiguous"):
        read("a.pdf", build_pdf(PROSE))


def test_page_without_text_is_reported(read):
    with pytest.raises(SeedError, match="perhaps a scan"):
        read("a.pdf", build_pdf([]))
