"""The seed file's schema, read from a tree so that every mistake is cited by its line."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any, get_args

import regex

from kg_builder.loaders.nodes import CHECK_KEYS, PRINCIPLE_KEYS, Node
from kg_builder.loaders.source import MAX_LIST, ParsedSource, normalize_text, quote_text
from kg_builder.seed import Value
from sova_agent.errors import SeedError
from sova_agent.pack import Action, Check, EntityKind, Stance

SEED_KEYS = ("name", "description", "stance", "priorities", "values", "principles", "inline")


def read_seed(root: Node, parsed: ParsedSource) -> None:
    """Add a seed file, or a bare list of principles, to `parsed`. Raise `SeedError` if invalid."""
    if not root.value:
        return
    if isinstance(root.value, str):
        raise SeedError(f"{root.source}: expected `principles:` and a list of rules under it.")
    entries = (
        {"principles": root} if isinstance(root.value, list) else _get_entries(root, SEED_KEYS)
    )
    start, inline = len(parsed.principles), True
    for key, node in entries.items():
        if key == "inline":
            inline = _parse_bool(node, key)
        elif key == "principles":
            _read_principles(node, parsed)
        elif key == "values":
            _read_values(node, parsed)
        elif key == "priorities":
            parsed.header[key] = _parse_list(node, key)
        elif key == "stance":
            parsed.header[key] = _parse_choice(node, key, get_args(Stance))
        else:
            parsed.header[key] = _parse_scalar(node, key)
    for principle in parsed.principles[start:]:
        principle.inline = inline


def _read_principles(node: Node, parsed: ParsedSource) -> None:
    if not isinstance(node.value, list):
        raise SeedError(f"{node.source}: `principles` is a list: start each rule with '- '.")
    for item in node.value:
        if not item.value:
            parsed.left_out["empty"].append(item.source)
        elif isinstance(item.value, dict):
            entries = _get_entries(item, PRINCIPLE_KEYS)
            if "check" in item.value:  # An empty check is an error, not a missing key.
                entries["check"] = item.value["check"]
            add_entries(entries, item.source, parsed)
        elif isinstance(item.value, str):
            parsed.add(item.value, item.source)
        else:
            raise SeedError(f"{item.source}: a principle is a text, or has `text`; this is a list.")


def add_entries(entries: dict[str, Node], source: str, parsed: ParsedSource) -> None:
    """Add the principle with the keys `entries` to `parsed`. Raise `SeedError` if invalid."""
    fields: dict[str, Any] = {"text": ""}
    for key, node in entries.items():
        if key == "always":
            fields[key] = _parse_bool(node, key)
        elif key == "text":
            fields[key] = _require_string(node, key)
        elif key in ("id", "section"):
            fields[key] = _parse_scalar(node, key)
        elif key == "check":
            fields[key] = _parse_check(node)
        elif key == "on_violation":
            fields[key] = _parse_choice(node, key, get_args(Action))
        elif key in ("exception_to", "cites"):
            fields[key] = [target.replace(" ", "-") for target in _parse_list(node, key)]
            parsed.references += [(target, node.source) for target in fields[key]]
        else:
            fields[key] = _parse_list(node, key)
    if "check" in fields and fields["check"].after_tools and not fields.get("tools"):
        raise SeedError(
            f"{entries['check'].source}: `after_tools` requires `tools`, the tools whose calls "
            "it restricts."
        )
    parsed.add(source=source, **fields)


def _parse_check(node: Node) -> Check:
    fields: dict[str, Any] = {}
    entries = _get_entries(node, CHECK_KEYS) if isinstance(node.value, dict) else {}
    for key, entry in entries.items():
        if key == "after_tools":
            fields[key] = _parse_list(entry, key)
            continue
        fields[key] = pattern = _require_string(entry, key).rstrip("\n")
        if "\b" in pattern:
            raise SeedError(
                f"{entry.source}: `{key}` contains a backspace character, which is what \\b "
                "means in double quotes. Use single quotes in YAML, or \\\\b in JSON."
            )
        try:
            regex.compile(pattern)
        except (regex.error, RecursionError, OverflowError) as error:
            raise SeedError(
                f"{entry.source}: `{key}` is not a valid regular expression ({error})."
            ) from error
    if not any(fields.values()):
        raise SeedError(
            f"{node.source}: `check` must be a mapping with at least one of "
            f"{', '.join(CHECK_KEYS)}."
        )
    return Check(**fields)


def _read_values(node: Node, parsed: ParsedSource) -> None:
    if not isinstance(node.value, dict):
        raise SeedError(f"{node.source}: under `values`, write `name: what it means`.")
    for name, entry in node.value.items():
        entries = (
            _get_entries(entry, list(Value.model_fields))
            if isinstance(entry.value, dict)
            else {"means": entry}
        )
        fields: dict[str, Any] = {}
        for key, item in entries.items():
            if key == "kind":
                fields[key] = _parse_choice(item, key, get_args(EntityKind))
            else:
                fields[key] = (
                    _parse_scalar(item, key) if key in ("means", "when") else _parse_list(item, key)
                )
        if len(fields.get("between", ())) not in (0, 2):
            raise SeedError(f"{entries['between'].source}: `between` is [deficiency, excess].")
        if "when" in fields and "means" not in fields:
            raise SeedError(f"{entries['when'].source}: a value with `when` needs `means` too.")
        parsed.values[normalize_text(name, entry.source)] = Value(**fields)


def _get_entries(node: Node, known: Sequence[str]) -> dict[str, Node]:
    """Reject unknown keys, and drop keys that have no value."""
    assert isinstance(node.value, dict)
    for key, entry in node.value.items():
        if key not in known:
            suggestions = get_close_matches(key.strip().lower(), known, n=1)
            fix = (
                f"Did you mean `{suggestions[0]}`?"
                if suggestions
                else f"The keys here are {', '.join(known)}. If it is part of a rule, put the "
                "rule in quotes."
            )
            raise SeedError(f"{entry.source}: unknown key {quote_text(key)}. {fix}")
    return {key: entry for key, entry in node.value.items() if entry.value}


def _require_string(node: Node, key: str) -> str:
    if not isinstance(node.value, str):
        raise SeedError(f"{node.source}: `{key}` takes plain text. Put quotes around it.")
    return node.value


def _parse_scalar(node: Node, key: str) -> str:
    return normalize_text(_require_string(node, key), node.source)


def _parse_list(node: Node, key: str) -> list[str]:
    """Parse a list, or a string of items separated by "|". Names also split on "," and ";"."""
    if isinstance(node.value, list):
        items = [_parse_scalar(item, key) for item in node.value]
    else:
        items = re.split("[|]" if key == "examples" else "[|,;]", _parse_scalar(node, key))
    if len(items) > MAX_LIST:
        raise SeedError(
            f"{node.source}: `{key}` has {len(items):,} items; the limit is {MAX_LIST}."
        )
    return list(dict.fromkeys(filter(None, map(str.strip, items))))


def _parse_bool(node: Node, key: str) -> bool:
    text = _parse_scalar(node, key)
    if text.lower() not in ("true", "yes", "y", "on", "1", "false", "no", "n", "off", "0", ""):
        raise SeedError(f"{node.source}: `{key}` is true or false, not {quote_text(text)}.")
    return text.lower() in ("true", "yes", "y", "on", "1")


def _parse_choice(node: Node, key: str, choices: Sequence[str]) -> str:
    text = _parse_scalar(node, key)
    if text.lower() not in choices:
        raise SeedError(
            f"{node.source}: `{key}` is one of {', '.join(choices)}, not {quote_text(text)}."
        )
    return text.lower()
