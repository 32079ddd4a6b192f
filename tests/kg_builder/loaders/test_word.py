import pytest

NAMESPACE = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
STYLES = ("Title", "Heading 1", "List Bullet", "List Bullet 2", "Normal")
LEVELS = (("decimal", "%1."), ("decimal", "%1.%2"), ("lowerLetter", "(%3)"))


def build_paragraph(text, style="Normal", level=None, extra=""):
    numbering = f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="1"/></w:numPr>'
    properties = f'<w:pStyle w:val="{style}"/>{"" if level is None else numbering}'
    return f"<w:p><w:pPr>{properties}</w:pPr><w:r><w:t>{text}</w:t>{extra}</w:r></w:p>"


def build_table(*rows):
    def build_cell(text):
        merge = '<w:vMerge w:val="restart"/>' if text else "<w:vMerge/>"
        return f"<w:tc><w:tcPr>{merge}</w:tcPr>{build_paragraph(text)}</w:tc>"

    body = "".join(f"<w:tr>{''.join(map(build_cell, row))}</w:tr>" for row in rows)
    return f"<w:tbl>{body}</w:tbl>"


@pytest.fixture
def read_word(read, build_zip):
    def read_word(*elements):
        levels = "".join(
            f'<w:lvl w:ilvl="{index}"><w:numFmt w:val="{name}"/><w:lvlText w:val="{text}"/></w:lvl>'
            for index, (name, text) in enumerate(LEVELS)
        )
        contents = {
            "document": f"<w:body>{''.join(elements)}</w:body>",
            "styles": "".join(
                f'<w:style w:type="paragraph" w:styleId="{name}"><w:name w:val="{name}"/></w:style>'
                for name in STYLES
            ),
            "numbering": f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
            '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>',
            "footnotes": f'<w:footnote w:id="5">{build_paragraph("Not in snow.")}</w:footnote>',
        }
        files = {f"word/{k}.xml": f"<w:{k} {NAMESPACE}>{v}</w:{k}>" for k, v in contents.items()}
        return read("a.docx", build_zip(files)).seed.principles

    return read_word


def test_list_styles_and_typed_markers_keep_their_lead_in(read_word):
    styled, typed = read_word(
        build_paragraph("Inn", "Title"),
        build_paragraph("Desk", "Heading 1"),
        build_paragraph("Never:", "List Bullet"),
        build_paragraph("Lend keys.", "List Bullet 2"),
        *map(build_paragraph, ["Do not:", "(a) nap; or", "(b) shout."]),
    )
    assert (styled.source, styled.text) == ("a.docx:Desk", "Inn > Desk: Never:\n- Lend keys.")
    assert typed.text == "Inn > Desk: Do not:\n(a) nap; or\n(b) shout."


def test_automatic_numbers_are_kept_and_resolved(read_word):
    lend, ask, exception = read_word(
        build_paragraph("Bikes", "Heading 1", level=0),
        build_paragraph("Lend one to:", level=1),
        build_paragraph("guests.", level=2),
        build_paragraph("Ask for ID.", level=1),
        build_paragraph("Winter", level=0),
        build_paragraph("Clause 1.1(a) does not apply.", level=1),
    )
    assert lend.text == "1. Bikes: 1.1 Lend one to:\n  (a) guests."
    assert (ask.text, exception.exception_to) == ("1. Bikes: 1.2 Ask for ID.", [lend.id])
    assert exception.section == "2. Winter"


def test_footnote_stays_with_its_rule(read_word):
    marked = build_paragraph("Lend bikes.", extra='<w:footnoteReference w:id="5"/>')
    principles = read_word(marked, build_paragraph("Smile."))
    assert [p.text for p in principles] == ["Lend bikes. (Not in snow.)", "Smile."]


def test_merged_cell_repeats_and_callout_is_kept(read_word):
    table = build_table(
        ["Who", "Allowed", "Forbidden"], ["Staff", "Tea", "Gin"], ["", "Milk", "Rum"]
    )
    assert [p.text for p in read_word(table, build_table(["Lock the gate."]))] == [
        "Who: Staff; Allowed: Tea; Forbidden: Gin",
        "Who: Staff; Allowed: Milk; Forbidden: Rum",
        "Lock the gate.",
    ]
