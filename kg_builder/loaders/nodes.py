"""YAML and JSON as one tree in which every scalar is text and every node knows its line."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from kg_builder.loaders.source import MAX_DEPTH, quote_text
from sova_agent.errors import SeedError

CHECK_KEYS = ("after_tools", "avoids", "matches")
PRINCIPLE_KEYS = (
    "id", "text", "section", "supports", "opposes", "examples", "always",
    "tools", "check", "on_violation", "exception_to", "cites",
)  # fmt: skip


class Node(NamedTuple):
    value: str | list[Node] | dict[str, Node]
    source: str


def _build_depth_error(source: str) -> SeedError:
    return SeedError(f"{source}: this is nested more than {MAX_DEPTH} levels deep.")


def _build_mapping(pairs: list[tuple[Node, Node]], source: str) -> Node:
    """A value is cited by the line of its key."""
    entries: dict[str, Node] = {}
    for key, node in pairs:
        if not isinstance(key.value, str):
            raise SeedError(f"{key.source}: put quotes around a text that starts with a bracket.")
        if key.value in entries:
            raise SeedError(
                f"{key.source}: the key {quote_text(key.value)} is given twice. "
                "Each principle starts with its own dash."
            )
        entries[key.value] = Node(node.value, key.source)
    return Node(entries, source)


# An unquoted sentence: a list item that does not open with a key, or the value of a prose key.
_SENTENCE = re.compile(
    rf"""^(\ *(?:-\ +)?(?:text|section|description|means):\ +
        |\ *-\ +(?!(?:[a-z_<-]+|(?i:{"|".join(PRINCIPLE_KEYS)}))\ *:(?:\s|$)))
        ([^\s"'\[{{&*|>#].*[^\s,}}])(?=\ *$)""",
    re.MULTILINE | re.VERBOSE,
)
_SYNTAX = re.compile(r"\ #\ .*|:(?=\s+[^\s#])|#(?=\S)")
_MASKS = {":": "\ufdd0", "#": "\ufdd1"}  # Unicode keeps these two for a program's own use.


def _mask_sentence(match: re.Match[str]) -> str:
    """YAML would take "Note: ask" for a key and "the #help channel" for a comment."""
    return match[1] + _SYNTAX.sub(lambda mark: _MASKS.get(mark[0], mark[0]), match[2])


def parse_yaml(text: str, label: str) -> list[Node]:
    """Return one node for each document. Parsing events only, no tag can build an object."""
    loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
    masked = _SENTENCE.sub(_mask_sentence, text.replace("\xa0", " "))
    lines = masked.splitlines()
    anchors: dict[str, Node] = {}
    open_nodes: list[tuple[Any, list[Node]]] = [(None, [])]
    try:
        for event in yaml.parse(masked, loader):
            if isinstance(event, yaml.CollectionStartEvent):
                open_nodes.append((event, []))
                if len(open_nodes) > MAX_DEPTH + 1:
                    raise _build_depth_error(_get_location(label, event))
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in anchors:
                    source = _get_location(label, event)
                    raise SeedError(f"{source}: put quotes around a text that starts with *.")
                open_nodes[-1][1].append(anchors[event.anchor])
            elif isinstance(event, yaml.ScalarEvent | yaml.CollectionEndEvent):
                start, children = (
                    (event, []) if isinstance(event, yaml.ScalarEvent) else open_nodes.pop()
                )
                node = _build_yaml_node(start, children, _get_location(label, start))
                _reject_lost_text(start, lines, node.source)
                if start.anchor:
                    anchors[start.anchor] = node
                open_nodes[-1][1].append(node)
    except yaml.MarkedYAMLError as error:
        raise _build_yaml_error(error, text, label) from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise SeedError(f"{label}:{line}: remove the control character on this line.") from error
    return open_nodes[0][1]


def _reject_lost_text(event: Any, lines: list[str], source: str) -> None:
    """Reject an unquoted rule whose start YAML reads as a tag, or whose end as a comment."""
    if event.tag and not event.tag.startswith("tag:yaml.org"):
        raise SeedError(f"{source}: put quotes around a text that starts with !.")
    if isinstance(event, yaml.ScalarEvent) and not event.style and (end := event.end_mark):
        rest = "".join(lines[end.line : end.line + 1])[end.column :]
        is_unfinished = " " in event.value and not event.value.endswith((".", "!", "?"))
        if re.match(" #" if is_unfinished else r" # ?\d", rest):
            raise SeedError(
                f"{source}: YAML reads {quote_text(rest.strip())} as a comment. Put quotes around "
                "the whole text, or two spaces before a comment."
            )


def _get_location(label: str, event: Any) -> str:
    return f"{label}:{event.start_mark.line + 1}"


def _build_yaml_node(start: Any, children: list[Node], source: str) -> Node:
    if isinstance(start, yaml.MappingStartEvent):
        return _build_mapping(list(zip(children[::2], children[1::2], strict=True)), source)
    if isinstance(start, yaml.SequenceStartEvent):
        return Node(children, source)
    if not start.style and start.value in ("null", "~"):
        return Node("", source)
    return Node(start.value.replace(_MASKS[":"], ":").replace(_MASKS["#"], "#"), source)


def _build_yaml_error(error: yaml.MarkedYAMLError, text: str, label: str) -> SeedError:
    # An unclosed quote or bracket is noticed far below the line that has the mistake.
    unclosed = any(word in (error.context or "") for word in ("quoted", "flow", "simple key"))
    mark = error.context_mark if unclosed else error.problem_mark
    line = mark.line if mark else 0
    tabs = "\t" in "".join(text.split("\n")[line : line + 1])
    fix = "Indent with spaces, not tabs" if tabs else "Check its indentation, quotes and brackets"
    return SeedError(f"{label}:{line + 1}: this is not valid YAML ({error.problem}). {fix}.")


_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\[{\n]|[^\s,:\]}]+')


def parse_json(text: str, label: str, first_line: int = 1) -> Node:
    """Parse `text`, which starts at `first_line` of `label`. Raise `SeedError` if invalid."""
    try:
        data = json.loads(
            text,
            object_pairs_hook=tuple,
            parse_int=str,
            parse_float=str,
            parse_constant=_parse_constant,
        )
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise SeedError(f"{label}:{line}: this is not valid JSON ({error.msg}).") from error
    except RecursionError as error:
        raise _build_depth_error(f"{label}:{first_line}") from error
    return _build_json_node(data, _iter_json_locations(text, label, first_line), 1)


def _parse_constant(_: str) -> None:
    """NaN is how pandas writes a missing value."""


def _iter_json_locations(text: str, label: str, line: int) -> Iterator[str]:
    """Where each key and value starts, in the order that `_build_json_node` meets them."""
    for token in _JSON_TOKEN.finditer(text):
        if token[0] == "\n":
            line += 1
        else:
            yield f"{label}:{line}"


def _build_json_node(data: Any, locations: Iterator[str], depth: int) -> Node:
    source = next(locations)
    if not isinstance(data, tuple | list):
        return Node("" if data is None else str(data), source)
    if depth > MAX_DEPTH:
        raise _build_depth_error(source)
    if isinstance(data, list):
        return Node([_build_json_node(item, locations, depth + 1) for item in data], source)
    pairs = [
        (Node(key, next(locations)), _build_json_node(item, locations, depth + 1))
        for key, item in data
    ]
    return _build_mapping(pairs, source)
