"""Convert HTML to blocks. Markdown and Word files are converted to HTML first."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from kg_builder.loaders.blocks import MARKER, RULE_WORD, Block, convert_table, is_label
from kg_builder.loaders.source import ParsedSource, clean_text
from sova_agent.errors import SeedError

_IGNORED_TAGS = {"script", "style", "template", "noscript", "svg", "select", "title"}
_INLINE_TAGS = re.compile(
    "a|abbr|b|bd[io]|big|cite|code|data|del|dfn|em|font|i|img|ins|kbd|label|mark|q|s|samp|small"
    "|span|strike|strong|su[bp]|time|tt|u|var|wbr|br|input|-comment|.*:.*"
)
_LEAD_IN = "summary, dt, legend, caption, .admonition-title"
_FOOTNOTE_MARK = "sup a[href^='#'], a[href^='#']:has(sup), a[href^='#_ftn'], a[role=doc-noteref]"
_LIST_LEVEL = re.compile(r"(?:lst-kix_\w+-|ql-indent-)(\d)")  # Google Docs and Quill do not nest.
_ITEM_BREAK = re.compile(rf"(?:(?<=[:;.,])|(?<= and)|(?<= or)) *\n *(?={MARKER.pattern})")
_LINE_BREAK = "\u2028"
_MAX_SPAN = 100


def parse_html(text: str, parsed: ParsedSource) -> list[Block]:
    """Convert the HTML `text` to blocks, and record omissions in `parsed`."""
    document = LexborHTMLParser(text)
    converter = _Converter(document, parsed)
    try:
        return converter.convert_children(document.body, 0) if document.body else []
    except RecursionError as error:
        raise SeedError(f"{parsed.label}: its elements are nested too deeply to read.") from error


def _select_styled(document: LexborHTMLParser, tags: str, declaration: str) -> set[int]:
    """Return the ids of the elements that match `tags` or are styled with `declaration`."""
    pattern = re.compile(declaration, re.I)
    nodes = document.css(tags)
    nodes += [node for node in document.css("[style]") if pattern.search(node.attrs.sget("style"))]
    for rule in "".join(style.text() for style in document.css("style")).split("}"):
        selector, _, body = rule.rpartition("{")
        if pattern.search(body):
            with suppress(SelectolaxError):  # Browsers skip an invalid selector too.
                nodes += document.css(selector.rpartition(";")[2])
    return {node.mem_id for node in nodes}


def _get_integer(node: LexborNode, name: str, default: int) -> int:
    value = node.attrs.get(name) or ""
    return int(value) if re.fullmatch(r"[0-9]{1,9}", value) else default


def format_ordinal(number: int, style: str) -> str:
    """Format `number` in an HTML list `style`: "1", "a", "A", "i" or "I"."""
    text = str(number)
    if style in ("a", "A") and 0 < number < 100:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif style in ("i", "I") and 0 < number < 40:
        units = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
        text = "x" * (number // 10) + units[number % 10]
    return text.upper() if style.isupper() else text


class _Converter:
    """A list item is one level deeper than the text around it, and its content two."""

    def __init__(self, document: LexborHTMLParser, parsed: ParsedSource) -> None:
        self.parsed, self.source, self.has_lines = parsed, parsed.label, False
        self.struck = _select_styled(document, "s, del, strike", "line-through")
        self.bold = _select_styled(document, "b, strong", r"font-weight: *(bold|[6-9]00)")
        self.raised = _select_styled(document, "sup", r"vertical-align: *super")
        self.lead_ins = {node.mem_id for node in document.css(_LEAD_IN)}
        self.navigation = {
            n.mem_id for n in document.css("nav, footer, #footer, [role=navigation]")
        }
        marks = {node.mem_id for node in document.css(_FOOTNOTE_MARK)}
        targets: dict[str | None, LexborNode | None] = {}
        self.footnotes: dict[int, LexborNode] = {}
        # In reverse, so that a note's link back to its mark finds no target.
        for node in reversed(document.css("[id], a")):
            target = targets.get(node.attrs.sget("href")[1:]) if node.mem_id in marks else None
            if target is not None and target.tag != "body":
                self.footnotes[node.mem_id] = target
            targets[node.id or node.attrs.get("name")] = node.parent if node.tag == "a" else node
        self.footnote_bodies = {node.mem_id for node in self.footnotes.values()}
        self.open_footnotes: set[int] = set()

    def convert_children(self, parent: LexborNode, depth: int) -> list[Block]:
        blocks: list[Block] = []
        run: list[LexborNode] = []
        number = _get_integer(parent, "start", 1) - 1
        for node in parent.iter(include_text=True):
            if node.is_text_node or (
                _INLINE_TAGS.fullmatch(node.tag or "")
                and not (node.is_element_node and node.css_first("p, li, div, table, h1, h2, h3"))
            ):
                run.append(node)
                continue
            blocks += self._convert_run(run, depth)
            run = []
            if node.tag == "li":
                # Markdown numbers every item "1." or gives each its own number.
                number = max(number + 1, _get_integer(node, "value", 0))
                ordinal = format_ordinal(number, parent.attrs.get("type") or "1")
                blocks += self._convert(node, depth, f"{ordinal}." if parent.tag == "ol" else "-")
            else:
                blocks += self._convert(node, depth + 2 * (parent.tag in ("ul", "ol")))
        return blocks + self._convert_run(run, depth)

    def _is_skipped(self, node: LexborNode) -> bool:
        if line := node.is_element_node and node.attrs.get("data-source-line"):
            self.source, self.has_lines = f"{self.parsed.label}:{line}", True
        if node.mem_id in self.struck:
            self.parsed.left_out["struck text"].append(self.source)
        elif node.mem_id in self.navigation:
            self.parsed.left_out["navigation or footer"].append(self.source)
        elif node.is_comment_node:
            self.parsed.left_out["comment"].append(self.source)
        else:
            return node.tag in _IGNORED_TAGS or node.mem_id in self.footnote_bodies
        return True

    def _convert(self, node: LexborNode, depth: int, marker: str = "") -> list[Block]:
        if self._is_skipped(node):
            return []
        tag, classes = node.tag or "", node.attrs.get("class") or ""
        if level := _LIST_LEVEL.search(classes):
            depth += 2 * int(level[1])
        if tag == "pre":
            if (code := node.css_first("code")) and self._is_skipped(code):
                return []
            return [Block("code", node.text().rstrip(), self.source, depth + 1)]
        if (
            tag == "table"
            and len(node.css("td, th")) > 1
            and not node.css("td table, td h1, td h2")
        ):
            return self._convert_table(node, depth)
        is_nested = (
            tag in ("blockquote", "dd", "details", "fieldset") or "admonition" in classes.split()
        )
        blocks = self.convert_children(node, depth + (2 if marker else is_nested))
        if not blocks:
            return []
        first = blocks[0]
        if marker and first.depth == depth + 2:
            first.kind, first.depth, first.marker = "item", depth + 1, marker
        elif node.mem_id in self.lead_ins:
            first.kind, first.depth = "paragraph", max(depth - (tag != "dt"), 0)
            first.text += ":" * first.is_label
        elif tag == "button" and not (node.attrs.get("aria-expanded") or " " in first.text):
            self.parsed.left_out["button"].append(self.source)
            return []
        elif tag == "button" or re.fullmatch("h[1-6]", tag):  # A button titles an accordion panel.
            level_number = 7 if tag == "button" else 0 if classes == "title" else int(tag[1])
            text = clean_text(" ".join(block.text for block in blocks))
            if not self.has_lines:
                self.source = f"{self.parsed.label}:{text[:60]}"
            return [Block("heading", text, self.source, level_number)]
        elif tag == "p" and len(blocks) == 1 and not depth and first.is_label:
            is_rule = len(first.text.split()) > 2 and RULE_WORD.search(first.text)
            if not is_rule and self._is_bold(node):
                first.kind, first.depth = "heading", 8 + bool(re.match(r"\d+\.\d", first.text))
        return blocks

    def _is_bold(self, node: LexborNode) -> bool:
        if node.is_text_node:
            return not node.text().strip()
        return node.mem_id in self.bold or all(map(self._is_bold, node.iter(include_text=True)))

    def _convert_run(self, run: list[LexborNode], depth: int) -> list[Block]:
        template = Block("paragraph", "", "", depth)
        text = "".join(piece for node in run for piece in self._iter_text(node, template))
        if not text.strip():
            return []
        images = [clean_text(node.attrs.sget("alt")) for node in run if node.tag == "img"]
        if not depth and images == [clean_text(text)]:
            self.parsed.left_out["image"].append(self.source)
            return []
        blocks: list[Block] = []
        for line in map(clean_text, _ITEM_BREAK.sub(_LINE_BREAK, text).split(_LINE_BREAK)):
            if blocks and line and not MARKER.match(line):
                blocks[-1].text += f"\n{line}"
            elif line:
                blocks.append(Block("paragraph", line, self.source, depth))
                blocks[-1].linked_text, blocks[-1].anchors = template.linked_text, template.anchors
        return blocks

    def _iter_text(self, node: LexborNode, block: Block) -> Iterator[str]:
        if node.is_text_node:
            yield node.text()
        elif self._is_skipped(node):
            return
        elif node.tag in ("br", "img"):
            yield _LINE_BREAK if node.tag == "br" else f" {node.attrs.get('alt') or ''} "
        elif (note := self.footnotes.get(node.mem_id)) is not None:
            if note.mem_id not in self.open_footnotes:
                self.open_footnotes.add(note.mem_id)
                source = self.source
                text = self._flatten(note)
                self.source = source
                self.open_footnotes.remove(note.mem_id)
                yield f" ({text})"
        else:
            children = node.iter(include_text=True)
            text = "".join(piece for child in children for piece in self._iter_text(child, block))
            href = node.attrs.get("href") or ""
            if href.startswith("#") and re.fullmatch(r"\W*|\[\d+\]", text):
                return  # A permalink, or a footnote's link back to its mark.
            if href:
                block.linked_text += f" {text}"
                block.anchors += [href[1:]] * href.startswith("#")
            is_exponent = node.mem_id in self.raised and re.match(r"(?!st|nd|rd|th)[-\w]", text)
            yield f"^{text}" if is_exponent else text

    def _flatten(self, node: LexborNode) -> str:
        blocks = self.convert_children(node, 1)
        return clean_text(" ".join(f"{block.marker} {block.text}" for block in blocks))

    def _convert_table(self, table: LexborNode, depth: int) -> list[Block]:
        blocks = [block for node in table.css("caption") for block in self._convert(node, depth)]
        rows: list[tuple[str, list[str]]] = []
        is_header: list[bool] = []
        spans: dict[int, tuple[str, int]] = {}
        for row in table.css("tr"):
            is_skipped, source = self._is_skipped(row), self.source
            cells = [cell for cell in row.iter() if cell.tag in ("td", "th")]
            spans = {column: (text, n - 1) for column, (text, n) in spans.items() if n > 1}
            column = 0
            for cell in cells:
                text = "" if is_skipped or self._is_skipped(cell) else self._flatten(cell)
                for _ in range(min(_get_integer(cell, "colspan", 1) or 1, _MAX_SPAN)):
                    while column in spans:
                        column += 1
                    spans[column] = text, _get_integer(cell, "rowspan", 1) or 10**9
            texts = [spans.get(index, ("", 0))[0] for index in range(max(spans, default=-1) + 1)]
            if any(texts):
                rows.append((source, texts))
                is_bold = all(map(self._is_bold, cells)) and all(map(is_label, texts))
                is_header.append((is_bold and len(rows) == 1) or all(c.tag == "th" for c in cells))
        return blocks + convert_table(rows, len(list(takewhile(bool, is_header))), depth)
