"""The document tree that every format is converted to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from kg_builder.loaders.source import MAX_DEPTH
from sova_agent.errors import SeedError

SENTENCE_END = re.compile(r"[.!?\u3002\uff01\uff1f\u0964][\"'\u201d\u2019)\]*_]*$")
RULE_WORD = re.compile(r"\b(must|should|shall|never|always|do not|don.t|may not|avoid)\b", re.I)
NEGATION = re.compile(r"\b(never|not?|don.?ts?|avoid|prohibit\w*|forbid\w*|banned|bad)\b", re.I)
# U+F0B7 and U+F0A7 are bullets in Word's symbol fonts.
MARKER = re.compile(
    r"(?:(?P<bullet>[-*+\u2013\u2014]\s|o\s(?=[A-Z])|[\u2022\u25e6\u25aa\u25cf\xb7\uf0b7\uf0a7])"
    r"|(?P<number>\d{1,3}(?:\.\d+)+(?:\.|(?!\s+[a-z]))|\(?(?:\d{1,6}|[a-zA-Z]|[ivx]{2,4})[.)])\s)\s*"
)
_LEAD_IN_END = re.compile(r"(?:[:\uff1a]|\b(?:must|never|not|only if)[ .\u2026\u2014]*(?<!\w\.))$")
INFERRED_LEVEL = 10
"""The level of a heading that has no markup. It ranks below every heading that has."""


@dataclass(eq=False)
class Block:
    """A node of the document tree.

    Attributes:
        depth: A heading's level. For other kinds, a number that grows with nesting.
        marker: An item's bullet or number. A table row is an item with the marker "-".
        linked_text: The part of `text` that is hyperlinks.
        anchors: The targets of its links within the document.
        separated: Whether a blank line or a paragraph break precedes it.
    """

    kind: Literal["heading", "paragraph", "item", "code"]
    text: str
    source: str
    depth: int = 0
    marker: str = ""
    linked_text: str = ""
    anchors: list[str] = field(default_factory=list)
    separated: bool = True
    indent: int = 0
    children: list[Block] = field(default_factory=list)

    @property
    def is_lead_in(self) -> bool:
        return bool(_LEAD_IN_END.search(self.text[-12:]))

    @property
    def is_label(self) -> bool:
        return is_label(self.text)


def is_label(text: str) -> bool:
    """Return whether `text` is short and has no closing punctuation."""
    punctuated = SENTENCE_END.search(text) or text.endswith((":", ";", ",", "\uff1a"))
    return not punctuated and len(text.split()) <= 8


def is_title_case(text: str) -> bool:
    """Return whether the first word and all long words of `text` are capitalized."""
    return text[:1].isupper() and not any(w[0].islower() for w in text.split() if len(w) > 4)


def build_tree(blocks: Sequence[Block]) -> Block:
    """Nest `blocks`, given in reading order, under a root. Raise `SeedError` past `MAX_DEPTH`."""
    for block in blocks:
        match = MARKER.match(block.text)
        if match and block.kind != "code" and block.marker in ("", "-") and block.text != match[0]:
            block.marker, block.text = match["number"] or "-", block.text[match.end() :]
    _infer_headings(blocks)
    _nest_typed_items(blocks)
    stack = [Block("heading", "", "", -(10**9))]
    for block in blocks:
        while (stack[-1].kind != "heading", stack[-1].depth) >= (
            block.kind != "heading",
            block.depth,
        ):
            stack.pop()
        if len(stack) > MAX_DEPTH + 1:
            raise SeedError(f"{block.source}: this is nested more than {MAX_DEPTH} levels deep.")
        stack[-1].children.append(block)
        stack.append(block)
    return stack[0]


def _get_marker_style(marker: str, previous: str = "") -> str:
    """Map "(b)" to "(a)" and "4.2" to "1.1". "(i)" is a letter only after "(h)"."""
    name = marker.strip("().")
    is_roman = re.fullmatch("[ivx]+", name) and previous.strip("().") != chr(ord(name[0]) - 1)
    letter = "i" if is_roman else "A" if name.isupper() else "a"
    return re.sub(r"\d+", "1", re.sub("[a-zA-Z]+", letter, marker)).rstrip(".")


def _infer_headings(blocks: Sequence[Block]) -> None:
    """Find headings that have no markup, such as "2.1 Everyday Use"."""
    previous = Block("heading", "", "")
    inferred: list[Block] = []
    levels = {
        _get_marker_style(b.marker): b.depth for b in blocks if b.kind == "heading" and b.marker
    }
    for block, following in pairwise(blocks):
        if _is_unmarked_heading(previous, block, following):
            rank = len(re.findall(r"\d+", block.marker)) or (1 if block.text.isupper() else 9)
            block.kind = "heading"
            block.depth = levels.get(_get_marker_style(block.marker), INFERRED_LEVEL + 2 * rank)
            inferred.append(block)
            if previous in inferred[-2:-1] and not previous.marker:  # It encloses this one.
                rank = INFERRED_LEVEL if previous is blocks[0] else block.depth - 1
                previous.depth = min(previous.depth, rank)
        previous = block


def _is_unmarked_heading(previous: Block, block: Block, following: Block) -> bool:
    if not block.is_label or not block.text[0].isupper() or following.kind == "heading":
        return False
    if block.marker[:1].isdigit() and following.marker.startswith(block.marker.rstrip(".") + "."):
        return block.kind != "heading" and is_title_case(block.text) | (len(block.text) < 30)
    if block.kind != "paragraph" or block.depth or previous.is_lead_in:
        return False
    if block.marker:
        style = _get_marker_style(block.marker)
        in_list = style == _get_marker_style(following.marker) or (
            previous.kind != "heading"
            and previous.is_label
            and style == _get_marker_style(previous.marker)
        )
        is_short = is_title_case(block.text) or len(block.text.split()) <= 4
        return block.marker[0].isdigit() and is_short and not in_list
    if RULE_WORD.search(block.text) or block.linked_text or ": " in block.text:
        return False
    if following.is_label and following.kind == "paragraph" and not following.marker:
        return following.separated and is_title_case(block.text) and is_title_case(following.text)
    if is_title_case(block.text):
        return block.separated or following.separated
    is_set_apart = block.separated and following.separated and not following.depth
    return is_set_apart and len(block.text.split()) <= 3 and not following.marker


def _nest_typed_items(blocks: Sequence[Block]) -> None:
    """Turn paragraphs that start with a marker into items, nested by marker style and indent."""
    stack: list[tuple[str, Block]] = []
    for block in blocks:
        if block.kind != "paragraph" or not block.marker:
            if block.kind != "heading" and stack and (block.depth or block.indent):
                block.depth += stack[-1][1].depth * (block.depth or block.indent > 0)
            else:
                stack.clear()
            continue
        style = _get_marker_style(block.marker, stack[-1][1].marker if stack else "")
        for index, (open_style, item) in enumerate(stack):
            if item.indent > block.indent + 2 or (
                open_style == style and item.indent + 1 >= block.indent
            ):
                del stack[index:]
                break
        block.kind, block.depth = "item", block.depth + len(stack) + 1
        stack.append((style, block))


def convert_table(
    rows: Sequence[tuple[str, list[str]]], header_count: int, depth: int
) -> list[Block]:
    """Convert a grid to blocks in which every cell stays with its column's heading.

    Args:
        rows: Each row's location and cells. A merged cell is repeated wherever it extends.
        header_count: The number of leading rows that are marked as headers.
        depth: The depth of the text around the table.

    Returns:
        One item for each row. If the first row may or may not be a header, it is their lead-in.
    """
    blocks: list[Block] = []
    if not header_count and len(rows) > 1 and all(map(is_label, first := rows[0][1])):
        body_cells = {cell for _, row in rows[1:] for cell in row if cell}
        if len(set(first)) > 2 and not any(re.search(r"\d", c) or c in body_cells for c in first):
            header_count = 1
        else:
            blocks.append(
                Block("item", " | ".join(dict.fromkeys(first)), rows[0][0], depth + 1, "-")
            )
            rows, depth = rows[1:], depth + 1
    header_count = header_count if header_count < len(rows) else 0
    header = [row for _, row in rows[:header_count]]
    row_depth = depth + 1
    for source, row in rows[header_count:]:
        if len(row) > 1 and len(set(row)) == 1 and not SENTENCE_END.search(row[0]):
            blocks.append(Block("item", row[0], source, depth + 1, "-"))  # It labels later rows.
            row_depth = depth + 2
            continue
        names = (
            " / ".join(dict.fromkeys(h[index] for h in header if index < len(h) and h[index]))
            for index in range(len(row))
        )
        cells = [
            f"{n}: {c}" if n else c for n, c in zip(names, row, strict=True) if c or not header
        ]
        blocks.append(
            Block("item", ("; " if header else " | ").join(cells), source, row_depth, "-")
        )
    return blocks
