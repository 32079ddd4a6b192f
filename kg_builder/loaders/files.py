"""Choose the parser for each file, directory or pack."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from kg_builder.loaders.blocks import Block
from kg_builder.loaders.file_io import guard_file, read_text
from kg_builder.loaders.html import parse_html
from kg_builder.loaders.markdown import parse_markdown
from kg_builder.loaders.nodes import parse_yaml
from kg_builder.loaders.principles import add_principles
from kg_builder.loaders.rows import has_tab_header, read_json, read_jsonl, read_rows
from kg_builder.loaders.seed_file import read_seed
from kg_builder.loaders.source import ParsedSource, clean_text
from kg_builder.loaders.text import parse_text
from kg_builder.seed import Value
from sova_agent.errors import SeedError
from sova_agent.stores import BUILT_IN, open_store

_YAML = (".yaml", ".yml")
_JSON = {".json": read_json, ".jsonl": read_jsonl, ".ndjson": read_jsonl}
_TABLES = (".csv", ".tsv", ".xlsx")
_MARKUP = dict.fromkeys([".md", ".markdown", ".mdc"], parse_markdown)
_MARKUP |= dict.fromkeys([".html", ".htm"], parse_html)
_SUFFIXES = (*_YAML, *_JSON, *_TABLES, *_MARKUP, ".txt", ".cursorrules", ".pdf", ".docx")
_PROJECT_FILE = re.compile(r"readme|licen[cs]e|changelog|notice", re.IGNORECASE)


def is_pack(source: str | Path) -> bool:
    """Return whether `source` is a built-in pack's name or a pack's directory."""
    path = Path(source).expanduser()
    return source in BUILT_IN or ((path / "manifest.json").is_file() and any(path.glob("data-*")))


def read_pack(source: str | Path) -> ParsedSource:
    """Read the principles, header and values of the pack `source`."""
    pack = open_store(source).load()
    manifest = pack.manifest
    kinds = {entity.name: entity.kind for entity in pack.entities}
    return ParsedSource(
        f"the pack {clean_text(manifest.name)}",
        # Copies, because a built-in pack is loaded once and shared.
        principles=[p.model_copy(update={"community": ""}) for p in pack.principles],
        header=manifest.model_dump(include={"name", "description", "stance", "priorities"}),
        values={
            name: Value(kind=kinds.get(name, "value"), means=text, when=manifest.cues.get(name, ""))
            for name, text in manifest.meanings.items()
        },
    )


def read_path(source: str | Path, column: str | None) -> list[ParsedSource]:
    """Parse the file `source`, or every file below it. Raise `SeedError` if one is invalid."""
    path = Path(source).expanduser()
    if not str(source) or not path.exists():
        raise SeedError(
            f"There is no file or directory '{source}', and the built-in packs are "
            f"{', '.join(BUILT_IN)}."
        )
    if not path.is_dir():
        return [_read_file(path, clean_text(path.name), column)]
    directory = ParsedSource(clean_text(path.resolve().name))
    return [*(_read_file(*file, column) for file in _iter_files(path, directory)), directory]


def _get_suffix(path: Path) -> str:
    return "." + path.name.rpartition(".")[2].lower() if "." in path.name and path.is_file() else ""


def _iter_files(root: Path, directory: ParsedSource) -> Iterator[tuple[Path, str]]:
    def raise_error(error: OSError) -> None:
        raise error

    visited = set(root.resolve().parents)
    for current, names, files in os.walk(root, onerror=raise_error, followlinks=True):
        parent = Path(current)
        names[:] = sorted(name for name in names if not name.startswith((".", "__MACOSX")))
        if is_pack(parent) or parent.resolve() in visited:
            names.clear()
            reason = "a pack" if is_pack(parent) else "link to a directory already read or above"
            directory.left_out[reason].append(clean_text(parent.name))
            continue
        visited.add(parent.resolve())
        for name in sorted(files):
            label = clean_text((path := parent / name).relative_to(root).as_posix())
            # "~$" starts the lock file of a document that is open in Word or Excel.
            if name.startswith((".", "~$")) and name != ".cursorrules":
                continue
            if _PROJECT_FILE.fullmatch(path.stem):
                directory.left_out["about the directory"].append(label)
            elif _get_suffix(path) not in _SUFFIXES:
                directory.left_out["unknown format"].append(label)
            else:
                yield path, label


def parse_untyped_text(text: str, parsed: ParsedSource) -> list[Block]:
    """Convert `text` to blocks: as Markdown if it has a heading or a fence, else as plain text."""
    if re.search(r"^(#+ |```)", text, re.MULTILINE):
        return parse_markdown(text, parsed)
    return parse_text(text, parsed.label)


def _read_file(path: Path, label: str, column: str | None) -> ParsedSource:
    parsed, suffix = ParsedSource(label), _get_suffix(path)
    if suffix not in _SUFFIXES:
        raise SeedError(f"{label} has an unknown format. Save it as one of {' '.join(_SUFFIXES)}.")
    text = "" if suffix in (".pdf", ".docx", *_TABLES) else read_text(path, label)
    if suffix in _TABLES or (suffix == ".txt" and has_tab_header(text, column)):
        read_rows(path, parsed, column)
    elif suffix in _YAML:
        for document in parse_yaml(text, label):
            read_seed(document, parsed)
    elif suffix in _JSON:
        _JSON[suffix](text, parsed, column)
    else:
        add_principles(_convert_document(path, suffix, text, parsed), parsed)
    if not parsed.principles and not parsed.header and not parsed.values:
        parsed.left_out["no principles"].append(label)
    return parsed


def _convert_document(path: Path, suffix: str, text: str, parsed: ParsedSource) -> list[Block]:
    if suffix == ".txt":
        return parse_text(text, parsed.label)
    if suffix not in (".pdf", ".docx"):
        return _MARKUP.get(suffix, parse_untyped_text)(text, parsed)
    with guard_file(path, parsed.label):
        if suffix == ".pdf":
            from kg_builder.loaders.pdf import parse_pdf

            return parse_pdf(path, parsed)
        from kg_builder.loaders.word import parse_word

        return parse_word(path, parsed)
