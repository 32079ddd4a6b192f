"""Reads conversation cases from YAML or JSON Lines, with the line number of each field."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from sova_agent.errors import InputError
from sova_evals.datasets.conversations import ConversationCase
from sova_evals.files import format_validation_error, read_text

type _FieldPath = tuple[str | int, ...]
type _LineNumbers = dict[_FieldPath, int]
"""The line of a case, under the empty path, and in YAML the line of each field too."""

_MAX_DEPTH = 20
_ID_FIELDS = ("applies", "not_applies", "candidates", "bad_violates")


@dataclass(frozen=True)
class LocatedCase[C: ConversationCase]:
    """A case and its position in a file."""

    case: C
    path: Path
    lines: _LineNumbers

    def get_location(self, *field_path: str | int) -> str:
        """Return `path:line` for the case, or for the field at `field_path`."""
        return f"{self.path}:{_find_line(self.lines, field_path)}"

    def require_known_ids(self, known_ids: Collection[str], source: str) -> None:
        """Raise `InputError` if the case names a principle that is not in `known_ids`."""
        for field in _ID_FIELDS:
            for index, principle_id in enumerate(getattr(self.case, field)):
                if principle_id not in known_ids:
                    raise InputError(
                        f"{self.get_location(field, index)}: {source} has no principle "
                        f"'{principle_id}'.{format_suggestion(principle_id, known_ids)}"
                    )


def read_cases[C: ConversationCase](path: Path, schema: type[C]) -> list[LocatedCase[C]]:
    """Read and validate a file of cases.

    Args:
        path: A `.jsonl` file, or a `.yaml`, `.yml` or `.json` file that holds a list.
        schema: `ConversationCase` or a subclass.

    Returns:
        The cases in file order. One with no `id` gets `line-N`.

    Raises:
        InputError: The file is unreadable or empty, or a case is invalid or repeats an id.
    """
    suffix = path.suffix.lower()
    if suffix not in (".jsonl", ".ndjson", ".yaml", ".yml", ".json"):
        raise InputError(f"{path} is not a file of cases. Use the suffix .yaml or .jsonl.")
    text = read_text(path)
    is_json_lines = suffix in (".jsonl", ".ndjson") and not text.lstrip().startswith("[")
    cases: dict[str, LocatedCase[C]] = {}
    for record, lines in (_parse_json_lines if is_json_lines else _parse_yaml)(text, path):
        located = LocatedCase(_validate_case(record, schema, path, lines), path, lines)
        case_id = located.case.id = located.case.id or f"line-{lines[()]}"
        if (first := cases.setdefault(case_id, located)) is not located:
            location = located.get_location("id")
            raise InputError(f"{location}: the id '{case_id}' is also on line {first.lines[()]}.")
    if not cases:
        raise InputError(f"{path} has no cases.")
    return list(cases.values())


def format_suggestion(name: str, known_names: Collection[str]) -> str:
    """Return " Did you mean 'x'?" for the known name closest to `name`, or ""."""
    matches = get_close_matches(name, list(known_names), 1)
    return f" Did you mean '{matches[0]}'?" if matches else ""


def _validate_case[C: ConversationCase](
    record: object, schema: type[C], path: Path, lines: _LineNumbers
) -> C:
    if not isinstance(record, dict):
        raise InputError(f"{path}:{lines[()]}: a case must be a mapping with `messages`.")
    try:
        return schema.model_validate({k: v for k, v in record.items() if v is not None})
    except ValidationError as error:
        # A misspelt key also causes a missing one, so the unknown key is reported first.
        unknown = [e["loc"] for e in error.errors() if e["type"] == "extra_forbidden"]
        field_path = unknown[0] if unknown else error.errors()[0]["loc"]
        location = f"{path}:{_find_line(lines, field_path)}"
        if not unknown:
            raise InputError(f"{location}: {format_validation_error(error)}.") from error
        parent: Any = (
            schema.model_fields[str(field_path[0])].annotation if field_path[1:] else schema
        )
        raise InputError(
            f"{location}: unknown key '{field_path[-1]}'. Use {', '.join(parent.model_fields)}."
        ) from error


def _find_line(lines: _LineNumbers, field_path: Sequence[str | int]) -> int:
    prefixes = (tuple(field_path[:length]) for length in range(len(field_path), -1, -1))
    return next(lines[prefix] for prefix in prefixes if prefix in lines)


def _parse_json_lines(text: str, path: Path) -> Iterator[tuple[object, _LineNumbers]]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                yield json.loads(line, object_pairs_hook=_reject_duplicate_keys), {(): number}
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", error)
                raise InputError(f"{path}:{number}: invalid JSON ({cause}).") from error


def _reject_duplicate_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    keys = [key for key, _ in pairs]
    if len(set(keys)) < len(keys):
        raise ValueError(f"the key '{max(keys, key=keys.count)}' is given twice")
    return dict(pairs)


def _parse_yaml(text: str, path: Path) -> Iterator[tuple[object, _LineNumbers]]:
    loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
    try:
        for document in yaml.compose_all(text, loader):
            for node in document.value if isinstance(document, yaml.SequenceNode) else [document]:
                lines: _LineNumbers = {(): node.start_mark.line + 1}
                if (record := _convert_node(node, (), lines)) is not None:
                    yield record, lines
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line + 1 if mark else 1
        hint = " Put a pattern in single quotes." if "escape" in (error.problem or "") else ""
        raise InputError(f"{path}:{line}: invalid YAML ({error.problem}).{hint}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: invalid YAML ({str(error).splitlines()[0]}).") from error


def _convert_node(node: yaml.Node, field_path: _FieldPath, lines: _LineNumbers) -> object:
    """Convert a node, and add its fields to `lines`.

    Scalars stay text, so that the id `1.10` and the pattern `012` are not read as numbers. Only
    a tool call's `arguments` get YAML's types.
    """
    if len(field_path) > _MAX_DEPTH:
        raise yaml.MarkedYAMLError(problem="nested too deeply", problem_mark=node.start_mark)
    if field_path[-1:] in (("arguments",), ("args",)) and isinstance(node, yaml.MappingNode):
        return yaml.constructor.SafeConstructor().construct_document(node)
    if isinstance(node, yaml.ScalarNode):
        return None if node.tag.endswith(":null") else node.value
    if isinstance(node, yaml.SequenceNode):
        lines |= {(*field_path, i): item.start_mark.line + 1 for i, item in enumerate(node.value)}
        return [_convert_node(item, (*field_path, i), lines) for i, item in enumerate(node.value)]
    mapping: dict[str, object] = {}
    for key_node, value_node in node.value:
        if not isinstance(key := key_node.value, str) or key in mapping:
            problem = f"the key '{key}' is given twice" if isinstance(key, str) else "a complex key"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=key_node.start_mark)
        lines[*field_path, key] = key_node.start_mark.line + 1
        mapping[key] = _convert_node(value_node, (*field_path, key), lines)
    return mapping
