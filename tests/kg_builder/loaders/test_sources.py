import sys

import pytest

from kg_builder import build
from kg_builder.loaders import file_io, read_sources
from sova_agent.errors import SeedError


def test_id_ignores_item_number_and_spacing(read):
    [before] = read("a.txt", "Be kind.").seed.principles
    _, after = read("b.md", "1. Be fair.\n2. Be   kind.").seed.principles
    assert before.id == after.id


def test_duplicates_are_merged(read):
    result = read("a.yaml", "- Be kind.\n- {id: kind, text: be kind, supports: [care]}")
    [rule] = result.seed.principles
    assert (rule.id, rule.text, rule.supports) == ("kind", "Be kind.", ["care"])
    assert "Left out 1 (repeated): a.yaml:2 = a.yaml:1" in result.notes


def test_directory_is_read_in_order(tmp_path):
    directory = tmp_path / "desk"
    (directory / "sub").mkdir(parents=True)
    for name in [*(f"{n:02}.txt" for n in range(30)), "sub/a.md", "README.md", "a.png", ".a.txt"]:
        (directory / name).write_text(f"Follow the rule {name}.")
    result = read_sources([directory])
    assert result.seed.name == "desk"
    assert [p.source for p in result.seed.principles[-2:]] == ["29.txt:1", "sub/a.md:1"]
    assert result.notes[8:] == [
        "Read 23 principles from 08.txt and 22 more",
        "Left out 1 (about the directory): README.md",
        "Left out 1 (unknown format): a.png",
    ]


def test_a_pack_is_extended(tmp_path):
    (tmp_path / "base.yaml").write_text(
        "stance: character\npriorities: [care]\nvalues: {care: look after people}\n"
        "principles: [{id: kind, text: Be kind., examples: [He is sad]}]"
    )
    (tmp_path / "more.txt").write_text("Be brief.")
    build([tmp_path / "base.yaml"], tmp_path / "pack", quick=True)
    seed = read_sources([tmp_path / "pack", tmp_path / "more.txt"]).seed
    assert (seed.name, seed.stance, seed.priorities) == ("more", "character", ["care"])
    assert seed.values["care"].means == "look after people"
    assert [(p.source, p.examples) for p in seed.principles] == [
        ("base.yaml:4", ["He is sad"]),
        ("more.txt:1", []),
    ]
    assert "Left out 1 (a pack): pack" in read_sources([tmp_path]).notes


@pytest.mark.parametrize(
    ("sources", "message"),
    [([], "at least one"), (["evryday"], "no file or directory .* everyday"), ([7], "Source 1 is")],
)
def test_invalid_source_is_rejected(sources, message):
    with pytest.raises(SeedError, match=message):
        read_sources(sources)


@pytest.mark.parametrize("suffix", ["yaml", "json", "jsonl", "csv", "md", "txt"])
def test_an_empty_file(read, suffix):
    with pytest.raises(SeedError, match=f"There are no principles in a.{suffix}"):
        read(f"a.{suffix}", "\n")


def test_unknown_and_oversized_files(read, monkeypatch):
    with pytest.raises(SeedError, match="unknown format"):
        read("a.pages", "")
    monkeypatch.setattr(file_io, "MAX_FILE_BYTES", 3)
    with pytest.raises(SeedError, match="the limit"):
        read("a.txt", "Be kind.")


def test_linked_directory_is_read_once(tmp_path):
    for name in ("source", "common"):
        (tmp_path / name).mkdir()
    (tmp_path / "common/a.txt").write_text("Be kind.")
    (tmp_path / "source/.cursorrules").write_text("Write tests first.")
    (tmp_path / "source/linked").symlink_to(tmp_path / "common")
    (tmp_path / "common/cycle").symlink_to(tmp_path / "source")
    result = read_sources([tmp_path / "source"])
    assert [p.source for p in result.seed.principles] == [".cursorrules:1", "linked/a.txt:1"]
    assert list(result.left_out.values()) == [["cycle"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_supported_encodings_give_the_same_text(read_texts, encoding):
    rule = "Don\u2019t charge \xa35 for a cr\xeape."
    assert read_texts("a.csv", f"rule\r\n{rule}\r\n".encode(encoding)) == [rule]


def test_unsupported_encoding_is_rejected(read):
    with pytest.raises(SeedError, match="Save it as UTF-8"):
        read(
            "a.txt", "\u9867\u5ba2\u306b\u5618\u3092\u3064\u304b\u306a\u3044\u3002".encode("cp932")
        )


@pytest.mark.parametrize("name", ["a.pdf", "a.docx", "a.xlsx"])
def test_damaged_file_error_names_it(read, name):
    with pytest.raises(SeedError, match=f"{name} cannot be read"):
        read(name, "not that kind of file")


def test_missing_extra_error_names_it(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "kg_builder.loaders.pdf", None)
    with pytest.raises(SeedError, match="`loaders` extra"):
        read("a.pdf", "")
