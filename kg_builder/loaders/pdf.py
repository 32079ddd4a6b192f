"""Convert a PDF file to blocks, from the position and font of its text."""

import ctypes
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path

import pypdfium2

from kg_builder.loaders.blocks import (
    MARKER,
    NEGATION,
    RULE_WORD,
    SENTENCE_END,
    Block,
    convert_table,
    is_label,
)
from kg_builder.loaders.source import ParsedSource, clean_text
from kg_builder.loaders.text import join_lines
from sova_agent.errors import SeedError

_CONTENTS_ENTRY = re.compile(r"(\. ?){6}\d{1,3}$")
_MARGIN = 0.12
"""The fraction of a page's height, at its top and bottom, that can hold running headers."""


@dataclass
class _Span:
    """Words on one line with no wide gap between them. `y` grows upward."""

    text: str
    left: float
    right: float
    y: float
    size: float
    bold: bool


type _Row = list[list[_Span]]
"""Cells that lie side by side, each a list of lines. Ordinary text is one cell of one line."""


def parse_pdf(path: Path, parsed: ParsedSource) -> list[Block]:
    """Convert the PDF at `path` to blocks. Raise `SeedError` if its columns are interleaved."""
    with pypdfium2.PdfDocument(path) as document:
        pages = [(_read_spans(page), page.get_height()) for page in document]
    sizes = Counter(round(span.size) for spans, _ in pages for span in spans for _ in span.text)
    body_size = max(sizes, key=sizes.__getitem__, default=0)
    margins = [
        {
            id(s): re.sub(r"\d+", "0", s.text)
            for s in spans
            if abs(s.y / height - 0.5) > 0.5 - _MARGIN and s.size < 1.15 * body_size
        }
        for spans, height in pages
    ]
    repeats = Counter(text for margin in margins for text in set(margin.values()))
    lines: list[Block] = []
    for number, ((spans, _), margin) in enumerate(zip(pages, margins, strict=True), 1):
        source = f"{parsed.label}:page {number}"
        running = {
            k
            for k, text in margin.items()
            if re.fullmatch("0|[ivx]+", text) or repeats[text] > max(1, len(pages) / 2)
        }
        if running or not spans:
            parsed.left_out["page header or footer" if spans else "no text, perhaps a scan"].append(
                source
            )
        contents = {id(span) for span in spans if _CONTENTS_ENTRY.search(span.text)}
        parsed.left_out["table of contents"] += [source] * bool(contents)
        skipped = running | contents
        rows = _group_rows([span for span in spans if id(span) not in skipped])
        for is_grid, group in groupby(rows, lambda row: len(row) > 1):
            if is_grid:
                lines += _convert_grid(list(group), source, body_size)
            else:
                lines += _convert_lines([row[0][0] for row in group], source, body_size)
    return join_lines(lines)


def _read_spans(page: pypdfium2.PdfPage) -> list[_Span]:
    text_page, raw = page.get_textpage(), pypdfium2.raw
    codes = (raw.FPDFText_GetUnicode(text_page, i) for i in range(text_page.count_chars()))
    font, matrix = ctypes.create_string_buffer(128), raw.FS_MATRIX()
    spans: list[_Span] = []
    # PDFium reports a hyphen at the end of a line as U+0002.
    for word in re.finditer(r"[^\s\x02]+\x02?", "".join(map(chr, codes))):
        left = text_page.get_charbox(word.start(), loose=True)[0]
        _, y, right, _ = text_page.get_charbox(word.end() - 1, loose=True)
        raw.FPDFText_GetMatrix(text_page, word.start(), matrix)
        size = raw.FPDFText_GetFontSize(text_page, word.start()) * (abs(matrix.d) or 1)
        raw.FPDFText_GetFontInfo(text_page, word.start(), font, len(font), None)
        bold = b"bold" in font.value.lower()
        text = re.sub(  # Spell out ligatures.
            "[\ufb00-\ufb06]", lambda m: unicodedata.normalize("NFKC", m[0]), word[0]
        ).replace("\x02", "-")
        if not (text := clean_text(text)):
            continue
        last = spans[-1] if spans else None
        if (
            last
            and abs(last.y - y) < 0.6 * max(size, last.size)
            and left > last.left
            and (left - last.right < 1.5 * size or MARKER.fullmatch(f"{last.text} "))
        ):
            last.text, last.right, last.bold = f"{last.text} {text}", right, last.bold and bold
            last.size = max(last.size, size)
        else:
            spans.append(_Span(text, left, right, y, size, bold))
    text_page.close()
    return spans


def _group_rows(spans: list[_Span]) -> list[_Row]:
    """Start a cell wherever the text moves right without moving down."""
    rows: list[_Row] = []
    for span in spans:
        row = rows[-1] if rows else [[span]]
        last = row[-1][-1]
        if span.left > last.right and span.y > last.y - span.size / 2:
            while len(row) == 1 and len(rows) > 1 and len(rows[-2]) == 1:
                above = rows[-2][0][0]
                if above.y > span.y + span.size / 2 or above.right > span.left:
                    break
                row[0].insert(0, rows.pop(-2)[0][0])
            row.append([span])
        elif len(row) > 1 and span.left > max(line.right for line in row[-2]):
            row[-1].append(span)
        else:
            rows.append([[span]])
    return rows


def _convert_grid(rows: list[_Row], source: str, body_size: int) -> list[Block]:
    """Read text columns and do/don't columns one after the other, and a table row by row."""
    starts = [cell[0].left for cell in max(rows, key=len)]
    columns: list[list[_Span]] = [[] for _ in starts]
    grid = [[""] * len(starts) for _ in rows]
    for row, texts in zip(rows, grid, strict=True):
        for position, cell in enumerate(row):
            nearest = min(range(len(starts)), key=lambda i: abs(starts[i] - cell[0].left))
            index = position if len(row) == len(starts) else nearest
            columns[index] += cell
            texts[index] = " ".join([texts[index], *(span.text for span in cell)]).strip()
    titles = [column[0].text for column in columns if len(column[0].text.split()) <= 3]
    is_opposed = (
        len(titles) == len(columns) == 2 and len({not NEGATION.search(t) for t in titles}) == 2
    )
    is_opposed &= bool(
        re.search(r"\b(do|always|allowed|permitted|good|must|may)", " ".join(titles), re.I)
    )
    if is_opposed or len(rows) == 1 or max(len(cell) for row in rows for cell in row) > 15:
        if len(rows) == 1 and all(len(column) == 1 for column in columns):
            return [Block("paragraph", " | ".join(grid[0]), source)]
        for column in columns if is_opposed else ():
            column[0].text = column[0].text.rstrip(":") + ":"
            for index, span in enumerate(column[1:], 1):
                is_item = index == 1 or not span.text[0].islower()
                span.text = "- " * (is_item and not MARKER.match(span.text)) + span.text
        return [line for column in columns for line in _convert_lines(column, source, body_size)]
    for above, below in pairwise(grid):
        if all(
            len(a.split()) > 3 and not SENTENCE_END.search(a) and b[:1].islower()
            for a, b in zip(above, below, strict=True)
        ):
            raise SeedError(
                f"{source}: sentences continue line by line in adjacent columns, so the reading "
                "order is ambiguous. Export the document as Word, HTML or a one-column PDF."
            )
    has_header = all(cell[0].bold for cell in rows[0])
    return convert_table([(source, texts) for texts in grid], int(has_header), 0)


def _convert_lines(spans: list[_Span], source: str, body_size: int) -> list[Block]:
    margin = min(span.left for span in spans)
    steps = sorted(a.y - b.y for a, b in pairwise(spans) if a.y - b.y > b.size / 2)
    pitch = steps[len(steps) // 4] if steps else 0
    lines: list[Block] = []
    for above, span in zip([None, *spans], spans, strict=False):
        line = Block("paragraph", span.text, source, indent=round((span.left - margin) / 6))
        # A sentence can continue on the next page or in the next column.
        line.separated = above.y - span.y > 1.3 * pitch if above else not span.text[0].islower()
        is_bold_label = span.bold and is_label(span.text) and not RULE_WORD.search(span.text)
        if span.size > 1.15 * body_size or (is_bold_label and line.separated):
            number = re.match(r"[\d.]*", span.text)
            line.kind = "heading"
            line.depth = len(re.findall(r"\d+", number[0] if number else "")) - 10 * round(
                span.size
            )
            if (
                lines
                and lines[-1].kind == "heading"
                and above
                and round(above.size) == round(span.size)
                and not line.depth % 10
                and above.y - span.y < 1.5 * span.size
            ):
                lines[-1].text += f" {span.text}"
                continue
        lines.append(line)
    return lines
