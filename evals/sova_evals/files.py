"""Finds, reads and writes data files. Text and tables go through the builder's readers."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import zip_longest
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, StringConstraints, ValidationError
from pydantic_core import from_json

from kg_builder import loaders
from sova_agent.errors import InputError, SeedError

NonEmptyText = Annotated[str, StringConstraints(min_length=1)]
CASEFOLD = BeforeValidator(lambda cell: cell.strip().casefold() if isinstance(cell, str) else cell)
"""Annotates a label that a spreadsheet or a person may have capitalized."""

PACKAGE_DATA = Path(__file__).parent / "data"


def find_files(paths: Sequence[Path], *names: str) -> list[Path]:
    """Resolve `--data` paths to files.

    Args:
        paths: Files, which are returned as they are, and directories to search.
        *names: The file names to search for.

    Returns:
        The files. Empty only if `paths` is.

    Raises:
        InputError: A path does not exist, or nothing was found.
    """
    files: list[Path] = []
    for path in paths:
        if path.is_dir():
            files += [file for name in names for file in sorted(path.rglob(name))[:1]]
        elif path.is_file():
            files.append(path)
        else:
            raise InputError(f"There is no file or directory {path}.")
    if paths and not files:
        raise InputError(f"There is no {' or '.join(names)} under {', '.join(map(str, paths))}.")
    return files


@contextmanager
def _translate_read_errors(path: Path) -> Iterator[None]:
    """Raise the errors of the builder's readers as `InputError`, since `path` is not a seed."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except SeedError as error:
        raise InputError(str(error)) from error


def read_text(path: Path) -> str:
    """Read a text file, and raise `InputError` if it is missing, too large or undecodable."""
    with _translate_read_errors(path):
        return loaders.read_text(path)


def read_lines(path: Path) -> list[str]:
    """Return the lines of a text file that are not blank."""
    return [line for line in read_text(path).split("\n") if line.strip()]


def read_json[Record: BaseModel](path: Path, schema: type[Record]) -> Record:
    """Read a JSON file that SoVA wrote, and raise `InputError` if it does not match `schema`."""
    try:
        return schema.model_validate_json(read_text(path))
    except ValidationError as error:
        cause = format_validation_error(error)
        raise InputError(f"{path} is not a valid results file ({cause}).") from error


def is_table(path: Path) -> bool:
    """Return whether `path` has the suffix of a delimited table."""
    return path.suffix.lower() in (".csv", ".tsv")


def read_rows[Row: BaseModel](path: Path, schema: type[Row]) -> list[Row]:
    """Read a table, a JSON list or JSON Lines.

    Args:
        path: The file.
        schema: The model of a row. A table's header is the row that names its required fields.

    Returns:
        The rows.

    Raises:
        InputError: The file is unreadable or empty, or a row is invalid.
    """
    rows: list[Row] = []
    try:
        for record in _read_table(path, schema) if is_table(path) else _read_json_records(path):
            rows.append(schema.model_validate(record))
    except ValidationError as error:
        cause = format_validation_error(error)
        raise InputError(f"{path}, row {len(rows) + 1}: {cause}.") from error
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path}, row {len(rows) + 1}: {error}.") from error
    if not rows:
        raise InputError(f"{path} has no rows.")
    return rows


def format_validation_error(error: ValidationError) -> str:
    """Return the first problem in `error` as `field: message`."""
    problem = error.errors()[0]
    message = problem["msg"].removeprefix("Value error, ")
    return ": ".join(filter(None, [".".join(map(str, problem["loc"])), message]))


def write_atomically(path: Path, text: str) -> None:
    """Replace `path` with `text`, and raise `InputError` if it cannot be written."""
    temporary_path = path.with_name(f".{path.name}.new")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path.write_text(text, encoding="utf-8", newline="")
        temporary_path.replace(path)
    except OSError as error:
        with suppress(OSError):
            temporary_path.unlink()
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def _read_json_records(path: Path) -> Iterable[object]:
    lines = read_lines(path)
    if lines and lines[0].lstrip().startswith("["):
        records: list[object] = from_json("\n".join(lines))
        return records
    return map(from_json, lines)


def _read_table(path: Path, schema: type[BaseModel]) -> Iterator[dict[str, str]]:
    required = {name for name, field in schema.model_fields.items() if field.is_required()}

    def find_missing(row: list[str]) -> set[str]:
        return required.difference(map(_to_field_name, row))

    with _translate_read_errors(path):
        [table] = loaders.read_tables(path, lambda row: not find_missing(row))
        if not table.header:
            missing = min((find_missing(row) for _, row in table.above), key=len, default=required)
            raise InputError(f"{path} has no column called {' or '.join(sorted(missing))}.")
        names = list(map(_to_field_name, table.header[1]))
        if duplicates := [name for name in schema.model_fields if names.count(name) > 1]:
            raise InputError(f"{path} has two columns called {duplicates[0]}. Remove one.")
        yield from (dict(zip_longest(names, row, fillvalue="")) for _, row in table.body)


def _to_field_name(heading: str) -> str:
    return re.sub(r"\W+", "_", heading.casefold())
