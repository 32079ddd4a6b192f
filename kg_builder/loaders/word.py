"""Convert a Word file to blocks, through HTML."""

import io
import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring
from zipfile import ZipFile

import mammoth

from kg_builder.loaders.blocks import Block
from kg_builder.loaders.html import format_ordinal, parse_html
from kg_builder.loaders.source import ParsedSource

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_FORMATS = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}
_STYLE_MAP = "\n".join(
    ["p[style-name='Title'] => h1.title:fresh"]
    + [
        f"p[style-name='List {kind}{suffix}'] => {'ul|ol > li > ' * level}ul > li:fresh"
        for kind in ("Bullet", "Number")
        for level, suffix in enumerate(["", " 2", " 3", " 4", " 5"])
    ]
)


def parse_word(path: Path, parsed: ParsedSource) -> list[Block]:
    """Convert the `.docx` file at `path` to blocks, and record omissions in `parsed`."""
    with ZipFile(path) as archive:
        files = {n: archive.read(n) for n in archive.namelist() if n.endswith((".xml", ".rels"))}
    if "word/document.xml" in files:
        document, styles, numbering = (
            fromstring(files.get(f"word/{name}.xml", b"<empty/>"))
            for name in ("document", "styles", "numbering")
        )
        _insert_numbers(document, styles, numbering)
        for element in document.iter(f"{_W}dstrike"):
            element.tag = f"{_W}strike"
        files["word/document.xml"] = tostring(document)
    with ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    image = mammoth.html.element
    result = mammoth.convert_to_html(
        buffer,
        style_map=_STYLE_MAP,
        convert_image=lambda picture: [image("img", {"alt": picture.alt_text or ""})],
    )
    return parse_html(re.sub("<(/?)ol>", r"<\1ul>", result.value), parsed)


def _get_value(element: Element | None, *tags: str) -> str:
    child = None if element is None else element.find("/".join(_W + tag for tag in tags))
    return "" if child is None else child.get(f"{_W}val", "")


def _insert_numbers(document: Element, styles: Element, numbering: Element) -> None:
    """Write automatic numbers such as "4.1" into the text. Mammoth drops them."""
    style_by_id = {style.get(f"{_W}styleId"): style for style in styles}
    lists = {e.get(f"{_W}numId"): e for e in numbering.findall(f"{_W}num")}
    levels = {
        (definition.get(f"{_W}abstractNumId"), int(level.get(f"{_W}ilvl", 0))): level
        for definition in numbering.findall(f"{_W}abstractNum")
        for level in definition.findall(f"{_W}lvl")
    }
    counters: dict[str, dict[int, int]] = {}
    for paragraph in document.iter(f"{_W}p"):
        style = style_by_id.get(_get_value(paragraph, "pPr", "pStyle"))
        owners = paragraph, style, style_by_id.get(_get_value(style, "basedOn"))
        list_id, level_text = (
            next(filter(None, (_get_value(owner, "pPr", "numPr", tag) for owner in owners)), "0")
            for tag in ("numId", "ilvl")
        )
        definition, index = _get_value(lists.get(list_id), "abstractNumId"), int(level_text)
        level = levels.get((definition, index))
        if level is None or _get_value(level, "numFmt") in ("bullet", "none"):
            continue
        counts = counters[definition] = {
            key: count for key, count in counters.get(definition, {}).items() if key <= index
        }
        counts[index] = counts.get(index, int(_get_value(level, "start") or 1) - 1) + 1
        for override in lists[list_id].findall(f"{_W}lvlOverride[@{_W}ilvl='{index}']"):
            counts[index] = int(_get_value(override, "startOverride") or counts[index])
            lists[list_id].remove(override)  # A restart applies to the first item only.
        label = _get_value(level, "lvlText") or f"%{index + 1}."
        for key in range(index + 1):
            number_format = _FORMATS.get(_get_value(levels.get((definition, key)), "numFmt"), "1")
            label = label.replace(f"%{key + 1}", format_ordinal(counts.get(key, 1), number_format))
        if "".join(paragraph.itertext()).strip():
            paragraph.insert(0, run := Element(f"{_W}r"))
            SubElement(run, f"{_W}t").text = f"{label}{'.' * label.isalnum()} "
