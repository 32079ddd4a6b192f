"""Convert lines without markup to blocks: one rule per line, or wrapped paragraphs and lists."""

import re
from collections.abc import Sequence
from itertools import pairwise

from kg_builder.loaders.blocks import (
    INFERRED_LEVEL,
    MARKER,
    SENTENCE_END,
    Block,
    is_title_case,
)
from kg_builder.loaders.source import clean_text


def parse_text(text: str, label: str) -> list[Block]:
    """Convert `text` to blocks whose locations are `label` and a line number."""
    lines: list[Block] = []
    separated = True
    for number, raw in enumerate(text.expandtabs().split("\n"), 1):
        line = clean_text(raw)
        is_ruler = re.fullmatch(r"[-=_*~]{3,}", line)
        if is_ruler and not separated and lines[-1].is_label:
            lines[-1].kind, lines[-1].depth = "heading", INFERRED_LEVEL - 1 - (line[0] == "=")
        elif line and not is_ruler:
            block = Block("paragraph", line, f"{label}:{number}", separated=separated)
            block.indent = len(raw) - len(raw.lstrip())
            if heading := re.match(r"(#{1,6}) (.+)", line):
                block.kind, block.depth, block.text = "heading", len(heading[1]), heading[2]
            lines.append(block)
        separated = bool(is_ruler or not line)
    return join_lines(lines)


def join_lines(lines: Sequence[Block]) -> list[Block]:
    """Join wrapped `lines` into paragraphs, and nest the lines below a lead-in under it."""
    if not lines:
        return []
    sentence_count = sum(bool(SENTENCE_END.search(line.text)) for line in lines)
    break_count = sum(_is_broken(a, b) and len(a.text) > 30 for a, b in pairwise(lines))
    is_wrapped = sentence_count > 0 and break_count > sentence_count / 10
    full_width = 0.8 * sorted(len(line.text) for line in lines)[len(lines) * 9 // 10]
    groups = [[lines[0]]]
    for line, following in pairwise(lines):
        first = groups[-1][0]
        is_full = len(line.text) + len(following.text.split()[0]) > max(full_width, 30)
        is_heading = following.is_label and is_title_case(following.text)
        overflows = is_full and not (SENTENCE_END.search(line.text) and is_heading)
        hangs = MARKER.match(first.text) and following.indent > first.indent and not line.is_label
        marker = MARKER.match(following.text)
        # A wrapped line can start with a number: "as in clause / 4.2 and ...".
        is_item = marker and not re.search(r"\b(clause|section|rule|paragraph)s?$", line.text, re.I)
        if (
            not (following.separated or is_item or line.text.endswith((":", "\uff1a")))
            and (line.kind, line.depth) == (following.kind, following.depth)
            and (
                hangs
                or (is_wrapped and overflows)
                or (_is_broken(line, following) and (is_wrapped or MARKER.match(first.text)))
            )
        ):
            groups[-1].append(following)
        else:
            groups.append([following])
    blocks: list[Block] = []
    lead_in: Block | None = None
    for block, *rest in groups:
        block.text = " ".join(line.text for line in [block, *rest])
        if block.kind != "paragraph" or MARKER.match(block.text):
            lead_in = None
        elif lead_in and (
            block.indent > lead_in.indent
            or not (block.separated or block.is_lead_in or block.indent < blocks[-1].indent)
        ):
            block.kind, block.depth, block.marker = "item", 1 + block.indent, "-"
        else:
            lead_in = block if block.is_lead_in else None
        blocks.append(block)
    return blocks


def _is_broken(line: Block, following: Block) -> bool:
    is_open = not SENTENCE_END.search(line.text) and not line.text.endswith((":", ";"))
    return is_open and following.text[0].islower() and not MARKER.match(following.text)
