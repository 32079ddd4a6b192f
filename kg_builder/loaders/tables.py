"""Find the header and rows of a CSV, TSV or Excel file."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from kg_builder.loaders.file_io import guard_file, read_text
from kg_builder.loaders.source import quote_text
from sova_agent.errors import SeedError

_HEADER_SEARCH_ROWS = 20
type Row = tuple[str, list[str]]
"""A row's location and cells."""


class Table(NamedTuple):
    """A file's or a sheet's rows, without the empty ones.

    Attributes:
        header: None if no row was accepted as the header.
        above: The rows above the header. With no header, every row that was tried.
        body: The rows below the header. With no header, all rows.
    """

    header: Row | None
    above: list[Row]
    body: Iterator[Row]


def read_tables(
    path: Path, is_header: Callable[[list[str]], object], label: str = ""
) -> list[Table]:
    """Read an `.xlsx` file, or text delimited by commas, semicolons, tabs or bars.

    Args:
        path: The file.
        is_header: Tests a row's cells. The widest of the first 20 rows to pass is the header.
        label: The file's name in locations and error messages. The default is `path`.

    Returns:
        One table for a text file, or one for each visible sheet that has cells.

    Raises:
        SeedError: The file cannot be read. Iterating `body` raises it for a malformed row.
    """
    label = label or str(path)
    if path.suffix.lower() == ".xlsx":
        with guard_file(path, label):
            sheets = list(_read_sheets(path, label))
        return [
            _split_header(iter(rows), rows[:_HEADER_SEARCH_ROWS], is_header, "")
            for rows in sheets
            if rows
        ]
    text = read_text(path, label)
    tops = {d: list(islice(_iter_rows(text, d, label), _HEADER_SEARCH_ROWS)) for d in ",;\t|"}
    delimiter = max(tops, key=lambda d: _find_header(tops[d], is_header))
    table = _split_header(
        _iter_rows(text, delimiter, label, True), tops[delimiter], is_header, delimiter
    )
    return [
        table if table.header else table._replace(above=[r for top in tops.values() for r in top])
    ]


def _find_header(top: Sequence[Row], is_header: Callable[[list[str]], object]) -> tuple[int, int]:
    """Return its width and negated index. A title such as "Rules" can precede a wider header."""
    matches = ((len(set(row) - {""}), -i) for i, (_, row) in enumerate(top) if is_header(row))
    return max(matches, default=(0, 0))


def _split_header(
    rows: Iterator[Row], top: list[Row], is_header: Callable[[list[str]], object], delimiter: str
) -> Table:
    width, negated_index = _find_header(top, is_header)
    if not width:
        return Table(None, top, rows)
    *above, header = islice(rows, 1 - negated_index)
    return Table(header, above, _iter_body(rows, header[1], delimiter))


def _iter_rows(text: str, delimiter: str, label: str, strict: bool = False) -> Iterator[Row]:
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield f"{label}:{line}", cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise SeedError(
                f"{label}:{line}: this row cannot be read ({error}). Check its double quotes."
            ) from error


def _iter_body(rows: Iterator[Row], header: list[str], delimiter: str) -> Iterator[Row]:
    for source, row in rows:
        if row == header:
            continue
        if len(header) == 1:
            row = [f"{delimiter} ".join(filter(None, row))]
        if any(row[len(header) :]):
            raise SeedError(
                f"{source}: this row has {len(row)} cells and the header has {len(header)}. "
                f"Put double quotes around a text that holds {quote_text(delimiter)}."
            )
        yield source, row[: len(header)]


def _read_sheets(path: Path, label: str) -> Iterator[list[Row]]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with CalamineWorkbook.from_path(path) as workbook:
        for metadata in workbook.sheets_metadata:
            if metadata.visible != SheetVisibleEnum.Visible:
                continue
            sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=True)
            grid = [
                [f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip() for cell in row]
                for row in sheet.to_python(skip_empty_area=False)
            ]
            for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
                # Only downward: a title that is merged across the columns is not a rule in each.
                for index in range(top + 1, min(bottom + 1, len(grid))):
                    grid[index][left : left + 1] = grid[top][left : left + 1]
            yield [(f"{label}:{sheet.name}!{n}", row) for n, row in enumerate(grid, 1) if any(row)]
