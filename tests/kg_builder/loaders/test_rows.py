import pytest

from sova_agent.errors import SeedError

RULES = ["When upset, wait.", "Never lie."]


@pytest.mark.parametrize(
    ("name", "content", "lines"),
    [
        ("a.csv", 'n,rot\n1,"When upset, wait."\n2,Never lie.\n', "23"),
        ("a.csv", "\ufeffn;Rule text \r\n1;When upset, wait.\r\n;\r\n2;Never lie.", "24"),
        ("a.csv", 'Rules\n\nn,rule\n1,"When upset, wait.\n"\nn,rule\n2,Never lie.\n3,N/A', "47"),
        ("a.csv", "Principle\nWhen upset, wait.\nNever lie.", "23"),
        ("a.csv", '"When upset, wait."\nNever lie.', "12"),
        ("a.tsv", "n\tnorm\n1\tWhen upset, wait.\n2\tNever lie.", "23"),
        ("a.jsonl", '{"norm": "When upset, wait."}\n\n{"n": 1}\n{"norm": "Never lie."}', "14"),
        ("a.json", '["When upset, wait.",\n{"rule": "Never lie.", "n": NaN}]', "12"),
        ("a.txt", "n\trule\n1\tWhen upset, wait.\n2\tNever lie.", "23"),
        ("a.json", '{"x": "When upset, wait.",\n"y": {"rule": "Never lie."}}', "12"),
        ("a.jsonl", '["When upset, wait.",\n"Never lie."]', "12"),
        ("a.json", '{"rules": [\n"When upset, wait.",\n"Never lie."]}', "23"),
    ],
)
def test_tables_as_people_save_them(read_rules, name, content, lines):
    assert read_rules(name, content) == list(zip(lines, RULES, strict=True))


def test_other_columns_are_kept_or_reported(read):
    content = 'ID,Say,Supports,Examples,Always,Owner\nHR 1,Be kind.,"a; b","Hi, you|Yo",TRUE,me'
    result = read("a.csv", content, column="say")
    [rule] = result.seed.principles
    assert (rule.id, rule.supports, rule.always) == ("HR-1", ["a", "b"], True)
    assert rule.examples == ["Hi, you", "Yo"]
    assert result.notes == ["Read 1 principle from a.csv (column 'Say'; not used: 'Owner')"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "n;say\n1;Be kind.", "1: no column .* --column; this row has 'n', 'say'"),
        ("a.csv", "rule,text\nOne,Be kind.", "1: the rule could be in 'rule' or 'text'"),
        ("a.csv", "n,rule\n1,When upset, wait.", "2: this row has 3 cells"),
        ("a.csv", 'n,rule\n1,"Be kind.\n2,Be fair.', "2: .* double quotes"),
        ("a.jsonl", '{"rule": "Be kind."}\n{"rule": "Be', "2: this is not valid JSON"),
        ("a.json", '[\n{"say": "Be kind."}]', "2: no column"),
        ("a.json", "[" * 30 + "]" * 30, "1: this is nested"),
    ],
)
def test_an_ambiguity_is_named(read, name, content, message):
    with pytest.raises(SeedError, match=f"^{name}:{message}"):
        read(name, content)


def test_json_keys_become_ids(read):
    principles = read(
        "a.json", '{"rules": {"calm": "Wait.", "truth": "Never lie."}}'
    ).seed.principles
    assert [(p.id, p.text) for p in principles] == [("calm", "Wait."), ("truth", "Never lie.")]


def test_short_first_rule_is_not_a_header(read_texts):
    assert read_texts("a.csv", "Stay calm\nCount the till") == ["Stay calm", "Count the till"]


def build_workbook(build_zip, rows, merged=""):
    cells = "".join(
        f'<row r="{number}">'
        + "".join(
            f'<c r="{column}{number}" t="inlineStr"><is><t>{cell}</t></is></c>'
            if isinstance(cell, str)
            else f'<c r="{column}{number}"><v>{cell}</v></c>'
            for column, cell in zip("ABC", row, strict=False)
        )
        + "</row>"
        for number, row in enumerate(rows, 1)
    )
    namespace = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    return build_zip(
        {
            "_rels/.rels": f'<Relationships><Relationship Id="w" Type="{namespace}/officeDocument" '
            'Target="xl/workbook.xml"/></Relationships>',
            "xl/workbook.xml": f'<workbook xmlns:r="{namespace}"><sheets>'
            '<sheet name="Bar" sheetId="1" r:id="s"/></sheets></workbook>',
            "xl/_rels/workbook.xml.rels": '<Relationships><Relationship Id="s" '
            f'Type="{namespace}/worksheet" Target="worksheets/a.xml"/></Relationships>',
            "xl/worksheets/a.xml": f"<worksheet><sheetData>{cells}</sheetData>"
            f'<mergeCells><mergeCell ref="{merged}"/></mergeCells></worksheet>',
        }
    )


def test_workbook_repeats_merged_cells(read, build_zip):
    rows = [["Bar"], ["Id", "Section", "Rule"], [1, "Minors", "Ask for ID."], [2, "", "Refuse."]]
    result = read("a.xlsx", build_workbook(build_zip, rows, merged="B3:B4"))
    assert [(p.id, p.section, p.source) for p in result.seed.principles] == [
        ("1", "Minors", "a.xlsx:Bar!3"),
        ("2", "Minors", "a.xlsx:Bar!4"),
    ]
