"""Turn a document tree into principles, keeping each block whole wherever it fits."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from kg_builder.loaders.blocks import NEGATION, RULE_WORD, SENTENCE_END, Block, build_tree
from kg_builder.loaders.links import (
    BACK_REFERENCE,
    EXCEPTION,
    NUMBERED_REFERENCE,
    Passage,
    link_passages,
)
from kg_builder.loaders.source import MAX_LIST, MAX_TEXT, ParsedSource, normalize_text
from sova_agent.errors import SeedError
from sova_agent.pack import SECTION_SEPARATOR

SPLIT_LENGTH = 2_000
"""A longer block is split between its items, unless they are joint conditions or steps."""

_CONTINUATION = re.compile(
    r"\W*(?:(?:A|Answer|Why|Reason|Rationale|Consequences?|Note|NB|Good|Bad|Right|Wrong|Correct"
    r"|Incorrect)\b[\w ]{0,12}:|(?:Otherwise|Instead|For example|For instance|E\.g|Examples?(?! of)"
    r"|(?:Good|Bad) examples?|Then|Next|After that|In (?:that|this|such|other|all other|either)"
    r"|If (?:so|not)|This|That|They|Such|Doing so|Also|And|Or"
    r"|It(?!.{0,60}\b(?:to|that|when|if)\b)(?!.s\b| is\b))\b)"
)
_EXEMPTION = re.compile(r"\b(?:exempt(?:ed)?|(?:an|the|are) exceptions?|(?:not|n.t) apply)\b", re.I)
_FORWARD_REFERENCE = re.compile(
    r"\bthe following\b(?! (?:\w+ )?(?:day|week|month|year|morning))|\bas follows\b"
    r"|\bbelow\b(?=[.,:;]| (?:appl|are|is|must|may|only|do))|\bthis (?:section|list|chapter)\b",
    re.I,
)
_JOINT_LIST = re.compile(
    r"\b(?:only|all of|both|unless|steps|procedure|in (?:this )?order)\b|\b(?:if|when):?$", re.I
)
_EXAMPLE_HEADING = re.compile(r"(?:(?:good|bad|counter)[ -]?)?examples?", re.I)
_FIELD = re.compile(r"(\w[\w -]{0,30}): ")
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[\u3002\uff01\uff1f])|\n")
_INDEX_HEADING = re.compile(r"(table of )?contents|changelog|(revision|version) history", re.I)
_CREDIT_HEADING = re.compile(
    r"attribution|licen[cs]e|copyright|references|acknowledge?ments?|credits|see also"
    r"|further reading|(useful |related )?links",
    re.I,
)
_CREDIT = re.compile(r"https?://|adapted from|inspired by|licen[cs]ed under|thanks to", re.I)
_METADATA = re.compile(
    r"\xa9|copyright (\xa9|\(c\)|\d{4})|all rights reserved|version:? v?\d[\d.]*$"
    r"|page \d+( of \d+)?$"
    r"|(last (updated|modified|revised)|effective date)(:| on | \w* ?\d)|(owner|author|tags):"
    r"|(created|document generated) (by|time)\b.*\d{4}",
    re.I,
)


def add_principles(blocks: Sequence[Block], parsed: ParsedSource) -> None:
    """Add the principles of a document to `parsed`, in source order.

    Args:
        blocks: The document's blocks, in reading order.
        parsed: Receives the principles, and the location of every block that is in none.

    Raises:
        SeedError: Nesting or heading paths exceed their limit.
    """
    labels = Counter(map(_get_field, blocks))
    fields = {label for label, count in labels.items() if label and count > 1}
    passages: list[Passage] = []
    for headings, lead_ins, unit in _iter_units(build_tree(blocks), (), [], fields, parsed):
        source = unit[0].source
        section = SECTION_SEPARATOR.join(_render_line(h).rstrip(":. ") for h in headings)
        section = normalize_text(section, source)
        prefix = f"{section}: " * bool(section) + "".join(f"{line}\n" for line in lead_ins)
        if len(unit) == 1 and unit[0].marker == "-" and not lead_ins:
            unit[0].kind, unit[0].marker = "paragraph", ""
        nodes = [node for block in unit for node in _iter_nodes(block)]
        is_joint = any(node.children and _JOINT_LIST.search(node.text) for node in nodes)
        is_joint |= len(nodes) == 1 or bool(headings and _JOINT_LIST.search(headings[-1].text))
        limit = MAX_TEXT - len(prefix)
        parts = _split(unit, limit if is_joint else min(SPLIT_LENGTH, limit), limit, "")
        start = len(passages)
        anchors = [anchor for node in nodes for anchor in node.anchors][:MAX_LIST]
        for source, body in parts:
            principle = parsed.add(prefix + body, source, section=section)
            passages.append(
                Passage(
                    principle, body, headings, anchors, range(start, start + len(parts)), is_joint
                )
            )
    link_passages(passages)


def _iter_nodes(block: Block) -> Iterator[Block]:
    yield block
    for child in block.children:
        yield from _iter_nodes(child)


def _get_field(block: Block) -> str:
    match = block.kind == "paragraph" and _FIELD.match(block.text)
    return match[1] if match else ""


def _iter_units(
    section: Block,
    headings: tuple[Block, ...],
    lead_ins: list[str],
    fields: set[str],
    parsed: ParsedSource,
) -> Iterator[tuple[tuple[Block, ...], list[str], list[Block]]]:
    """Yield each group of blocks that forms a principle, with the headings and lead-ins above."""
    body = [block for block in section.children if block.kind != "heading"]
    subsections = [block for block in section.children if block.kind == "heading"]
    body = _remove_non_rules(body, section, parsed)
    while body and subsections and _EXAMPLE_HEADING.fullmatch(subsections[0].text.rstrip(":")):
        examples = subsections.pop(0)
        examples.kind, examples.text = "code", examples.text.rstrip(":") + ":"
        body.append(examples)
    units = _group_blocks(_attach_to_lead_ins(body), section, fields)
    for unit in units:
        last = unit[-1]
        introduces = (subsections or unit is not units[-1]) and last.kind == "paragraph"
        sentence = _SENTENCE_BREAK.split(last.text)[-1]
        scope = [s for s in _SENTENCE_BREAK.split(last.text) if _FORWARD_REFERENCE.search(s)]
        scope = [sentence] if last.is_lead_in else scope[:1]
        if not introduces or last.children or len(" ".join(lead_ins + scope)) > SPLIT_LENGTH / 2:
            scope = []
        if not (len(unit) == 1 and scope == [last.text] and last.is_lead_in):
            yield headings, lead_ins, unit
        lead_ins = lead_ins + scope
    for heading in subsections:
        is_rule = SENTENCE_END.search(heading.text) or RULE_WORD.search(heading.text)
        units_below = _iter_units(heading, (*headings, heading), lead_ins, fields, parsed)
        if first := next(units_below, None):
            yield first
            yield from units_below
        elif is_rule or lead_ins or (not heading.children and NEGATION.search(section.text)):
            yield headings, lead_ins, [Block("paragraph", _render_line(heading), heading.source)]
        else:
            parsed.left_out["heading with no text"].append(heading.source)


def _remove_non_rules(blocks: list[Block], parent: Block, parsed: ParsedSource) -> list[Block]:
    """Drop links, credits and metadata, unless a lead-in governs them or they state a rule."""
    kept: list[Block] = []
    for block in blocks:
        text = block.text
        is_contents = all(child.anchors for child in block.children)
        if is_contents and not block.is_lead_in and not NEGATION.search(text):
            block.children = _remove_non_rules(block.children, parent, parsed)
        unlinked_count = len(re.sub(r"https?://\S+", "", text).split()) - len(
            block.linked_text.split()
        )
        has_link = block.linked_text or "://" in text
        if block.children or (kept and kept[-1].is_lead_in and not kept[-1].children):
            reason = ""
        elif block.kind == "code":
            reason = "" if kept or RULE_WORD.search(text) else "code"
        elif not any(map(str.isalnum, text)):
            reason = "no words"
        elif RULE_WORD.search(text):
            reason = ""
        elif has_link and unlinked_count < 2 and not SENTENCE_END.search(text):
            reason = "links"
        elif (
            (_METADATA.match(text) and len(text) < 200)
            or (_CREDIT_HEADING.fullmatch(parent.text) and (has_link or _CREDIT.search(text)))
            or (_INDEX_HEADING.fullmatch(parent.text) and not SENTENCE_END.search(text))
        ):
            reason = "boilerplate"
        else:
            reason = ""
        if reason:
            parsed.left_out[reason].append(block.source)
        else:
            kept.append(block)
    return kept


def _attach_to_lead_ins(blocks: list[Block]) -> list[Block]:
    """Attach to a lead-in the paragraphs that act as its list, and a list that resumes later."""
    result: list[Block] = []
    for block in blocks:
        last = result[-1] if result else None
        is_dependent = block.kind == "paragraph" and not RULE_WORD.search(block.text)
        if last and last.is_lead_in and block.kind == "paragraph":
            first = last.children[0] if last.children else None
            if not first or (
                first.kind == "paragraph"
                and not first.depth > last.depth
                and is_dependent
                and first.is_lead_in >= block.is_lead_in
            ):
                last.children.append(block)
                continue
        if not block.is_lead_in and any(child.kind == "item" for child in block.children):
            index = next((i for i in range(-1, -4, -1)[: len(result)] if result[i].children), 0)
            if index and block.kind == "paragraph" and result[index].kind == "paragraph":
                lead_in = result[index]
                if is_dependent or _CONTINUATION.match(block.text) or NEGATION.search(lead_in.text):
                    lead_in.children += [*result[len(result) + index + 1 :], block]
                    del result[len(result) + index + 1 :]
                    continue
        result.append(block)
    return result


def _group_blocks(blocks: list[Block], heading: Block, fields: set[str]) -> list[list[Block]]:
    """Join each block that depends on the one before it to that block."""
    items = [block for block in blocks if block.kind == "item"]
    is_one_list = bool(
        _JOINT_LIST.search(heading.text)
        or (len(items) <= 20 and any(BACK_REFERENCE.search(item.text) for item in items[1:]))
        or sum(bool(re.search(r"(;|[;,] (and|or))$", i.text)) for i in items) > len(items) / 20
        or all(len(item.text.split()) < 3 and item.is_label for item in items)
    )
    units: list[list[Block]] = []
    for block in blocks:
        last = units[-1][-1] if units else None
        if last and (
            block.kind == "code"
            or (is_one_list and block.kind == last.kind == "item")
            or (last.text.endswith("?") and not last.children and block.kind == "paragraph")
            or _CONTINUATION.match(block.text)
            or EXCEPTION.match(block.text)
            or (_EXEMPTION.search(block.text) and not NUMBERED_REFERENCE.search(block.text))
            or BACK_REFERENCE.search(block.text)
            or (
                {_get_field(last), _get_field(block)} <= fields
                and _get_field(block) not in map(_get_field, units[-1])
            )
        ):
            units[-1].append(block)
        else:
            units.append([block])
    return units


def _render_line(block: Block, indent: str = "") -> str:
    return textwrap.indent(f"{block.marker} {block.text}" if block.marker else block.text, indent)


def _split(blocks: Sequence[Block], length: int, limit: int, indent: str) -> list[tuple[str, str]]:
    """Render `blocks` as located parts of about `length` characters, and at most `limit`.

    Each part of a list repeats the list's lead-in.
    """
    if limit < 100:
        raise SeedError(
            f"{blocks[0].source}: the headings and lead-ins above this text exceed the limit of "
            f"{MAX_TEXT:,} characters for a principle. Shorten them."
        )
    pieces: list[tuple[str, str]] = []
    for block in blocks:
        line = _render_line(block, indent)
        if len(line) > (limit // 2 if block.children else limit):
            sentences = [
                part for s in _SENTENCE_BREAK.split(line) for part in textwrap.wrap(s, limit // 2)
            ]
            line = sentences.pop()
            pieces += [(block.source, sentence) for sentence in sentences]
        remaining = limit - len(line) - 1
        child_indent = indent + "  " * (block.kind == "item")
        parts = (
            _split(block.children, min(length, remaining), remaining, child_indent)
            if block.children
            else []
        )
        pieces += [
            (source if index else block.source, f"{line}\n{text}")
            for index, (source, text) in enumerate(parts)
        ] or [(block.source, line)]
    merged = pieces[:1]
    for source, text in pieces[1:]:
        if len(merged[-1][1]) + len(text) < length:
            merged[-1] = merged[-1][0], f"{merged[-1][1]}\n{text}"
        else:
            merged.append((source, text))
    return merged
