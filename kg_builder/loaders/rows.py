"""Read principles from the rows of a table, a JSON file or a JSON Lines file."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from kg_builder.loaders.nodes import CHECK_KEYS, PRINCIPLE_KEYS, Node, parse_json, parse_yaml
from kg_builder.loaders.seed_file import SEED_KEYS, add_entries, read_seed
from kg_builder.loaders.source import ParsedSource, format_truncated_list, quote_text
from kg_builder.loaders.tables import Table, read_tables
from sova_agent.errors import SeedError

_RULE_COLUMN = re.compile(
    r"(principle|rule|rot|norm|guideline|polic(y|ie)|rules? of thumb)s?( text| statement)?|text"
)
_MISSING_VALUES = {"n/a", "#n/a", "na", "nan", "null", "none"}


def read_rows(path: Path, parsed: ParsedSource, column: str | None) -> None:
    """Add the rows of a table file to `parsed`. The header is the row that names `column`."""
    tables = read_tables(path, lambda row: _find_rule_columns(row, column), parsed.label)
    for table in tables:
        if table.header:
            parsed.left_out["above the header"] += [source for source, _ in table.above]
            source, header = table.header
            keys = _map_columns(header, source, parsed, column)
            for source, row in table.body:
                cells = zip(header, row, strict=False)
                _add_row(
                    {keys[k]: Node(cell, source) for k, cell in cells if k in keys}, source, parsed
                )
        elif any(other.header for other in tables):
            parsed.left_out["sheet with no rule column"].append(table.above[0][0])
        elif table.above:
            _read_headerless(table, parsed, column)


def has_tab_header(text: str, column: str | None) -> bool:
    """Return whether `text` starts with tab-separated column names, as Excel's `.txt` does."""
    rows = (line.strip().split("\t") for line in text.split("\n", 20)[:20])
    return any(
        len(r) > 1 and not r[0].endswith(".") and _find_rule_columns(r, column) for r in rows
    )


def _read_headerless(table: Table, parsed: ParsedSource, column: str | None) -> None:
    """A single column needs no name. With more, the user must name one."""
    first_source = table.above[0][0]
    first = max((row for source, row in table.above if source == first_source), key=len)
    if column or len(first) > 1:
        raise _build_column_error(first, first_source, column)
    for source, row in table.body:
        text = ", ".join(row)
        if source == first_source and re.fullmatch(
            r"\w+|\w+ (rules|principles|instructions)", text, re.I
        ):
            parsed.detail = f"column {quote_text(text)}"
        else:
            _add_row({"text": Node(text, source)}, source, parsed)


def read_json(text: str, parsed: ParsedSource, column: str | None) -> None:
    """Add a seed file to `parsed`, or rules or rows that are listed or keyed by id."""
    if not text.strip():
        return
    root = parse_json(text, parsed.label)
    if isinstance(root.value, dict) and ("principles" not in root.value or column):
        nested = {k: node for k, node in root.value.items() if not isinstance(node.value, str)}
        lists = [key for key, node in nested.items() if isinstance(node.value, list)]
        names = _find_rule_columns(nested, None) or lists
        if len(names) == 1 and (column or not root.value.keys() & {*SEED_KEYS[2:]}):
            parsed.left_out["outside the rules"] += [
                n.source for k, n in root.value.items() if k != names[0]
            ]
            root = nested[names[0]]
    if isinstance(root.value, list):
        _read_records(root.value, parsed, column)
    elif isinstance(root.value, dict) and not root.value.keys() & {*SEED_KEYS, *PRINCIPLE_KEYS}:
        _read_records(
            (_build_record(*entry, column) for entry in root.value.items()), parsed, column
        )
    else:
        read_seed(root, parsed)


def _build_record(key: str, node: Node, column: str | None) -> Node:
    fields = node.value if isinstance(node.value, dict) else {column or "text": node}
    return Node({"id": Node(key, node.source)} | fields, node.source)


def read_jsonl(text: str, parsed: ParsedSource, column: str | None) -> None:
    """Add the rule or row on each line of `text` to `parsed`."""
    if text.lstrip().startswith("["):
        read_json(text, parsed, column)
        return
    lines = enumerate(text.split("\n"), 1)
    records = (parse_json(line, parsed.label, number) for number, line in lines if line.strip())
    _read_records(records, parsed, column)


def _read_records(records: Iterable[Node], parsed: ParsedSource, column: str | None) -> None:
    mappings: dict[tuple[str, ...], dict[str, str]] = {}
    for record in records:
        if not isinstance(record.value, dict):
            _add_row({"text": record}, record.source, parsed)
            continue
        names = tuple(record.value)
        if mappings and not _find_rule_columns(names, column):
            parsed.left_out["no rule in the row"].append(record.source)
            continue
        if names not in mappings:
            mappings[names] = _map_columns(names, record.source, parsed, column)
        entries = {key: record.value[name] for name, key in mappings[names].items()}
        _add_row(entries, record.source, parsed)


def _add_row(entries: dict[str, Node], source: str, parsed: ParsedSource) -> None:
    text = entries["text"].value if "text" in entries else ""
    if isinstance(text, str) and (
        text.lower() in _MISSING_VALUES or not any(map(str.isalpha, text))
    ):
        parsed.left_out["no rule in the row"].append(source)
        return
    entries = {key: node for key, node in entries.items() if node.value != ""}
    if conditions := {key: entries.pop(key) for key in CHECK_KEYS if key in entries}:
        if "check" in entries:
            raise SeedError(f"{source}: set either `check` or `{next(iter(conditions))}`.")
        entries["check"] = Node(conditions, source)
    elif "check" in entries and isinstance(cell := entries["check"].value, str):
        for document in parse_yaml(cell, f"{source}: `check` line"):
            entries["check"] = Node(document.value, source)
    add_entries(entries, source, parsed)


def _normalize_name(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def _find_rule_columns(names: Iterable[str], column: str | None) -> list[str]:
    if column:
        return [name for name in names if _normalize_name(name) == _normalize_name(column)]
    return [name for name in names if _RULE_COLUMN.fullmatch(_normalize_name(name))]


def _map_columns(
    names: Sequence[str], source: str, parsed: ParsedSource, column: str | None
) -> dict[str, str]:
    """Map each column's name to the key of a principle that it holds."""
    matches = _find_rule_columns(names, column)
    if not matches:
        raise _build_column_error(names, source, column)
    if len(matches) > 1:
        raise SeedError(
            f"{source}: the rule could be in {' or '.join(map(quote_text, matches))}. "
            "Give the columns different names, and name the one with --column."
        )
    known = {*PRINCIPLE_KEYS, *CHECK_KEYS} - {"text"}
    keys = {
        name: key for name in names if (key := _normalize_name(name).replace(" ", "_")) in known
    }
    keys[matches[0]] = "text"
    parsed.detail = f"column {quote_text(matches[0])}"
    if unused := [quote_text(name) for name in names if name and name not in keys]:
        parsed.detail += f"; not used: {format_truncated_list(unused)}"
    return keys


def _build_column_error(names: Sequence[str], source: str, column: str | None) -> SeedError:
    expected = column and quote_text(column)
    cells = format_truncated_list([*map(quote_text, names)], 12)
    return SeedError(
        f"{source}: no column is called "
        f"{expected or 'principle, rule, rot, norm, policy, guideline or text'}. Name the rule's "
        f"column with --column; this row has {cells}."
    )
