"""Convert Markdown to blocks, through HTML that carries its line numbers."""

import re
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.footnote import footnote_plugin

from kg_builder.loaders.blocks import Block
from kg_builder.loaders.html import parse_html
from kg_builder.loaders.source import INVISIBLE, MAX_DEPTH, ParsedSource
from sova_agent.errors import SeedError

_FRONT_MATTER = re.compile(r"\A\s*(---|\+\+\+) *\n(?=[\w-]+ *[:=]).*?\n(\1|\.\.\.) *$", re.S | re.M)
# Any other inline tag is a placeholder, as in "write to <manager>".
_INLINE_TAG = re.compile(
    r"</?(a|b|i|u|s|del|ins|strike|em|strong|span|code|kbd|su[bp]|br|img|mark|font|[uo]l|li)[ />]"
    r"|<!--",
    re.I,
)
# Attribute lists, undefined footnote marks, task boxes and the fences of `:::` containers.
_SYNTAX = re.compile(r" *\{:? ?[#.][\w-][^{}]*\}$|\[\^[\w-]+\]|^\[[ xX]\] |^:::+ *\w*")


def parse_markdown(text: str, parsed: ParsedSource) -> list[Block]:
    """Convert `text` to blocks, and record omissions in `parsed`."""
    text = INVISIBLE.sub("", text).replace("\xa0", " ")
    if front_matter := _FRONT_MATTER.match(text):
        parsed.left_out["front matter"].append(f"{parsed.label}:1")
        text = "\n" * front_matter[0].count("\n") + text[front_matter.end() :]
    # The parser silently drops content past maxNesting, so the check below must fail first.
    parser = MarkdownIt("commonmark", {"maxNesting": 3 * MAX_DEPTH})
    parser.enable(["table", "strikethrough"]).use(admon_plugin).use(deflist_plugin)
    environment: dict[str, Any] = {}
    tokens = parser.use(footnote_plugin).parse(text, environment)
    for token in tokens:
        if token.map:
            line = token.map[0] + 1
            if token.level > 2 * MAX_DEPTH:
                raise SeedError(
                    f"{parsed.label}:{line}: this is nested more than {MAX_DEPTH} levels deep."
                )
            token.attrSet("data-source-line", line)
            if token.type == "html_block":
                token.content = f'<span data-source-line="{line}"></span>{token.content}'
        if token.type == "list_item_open" and token.info:
            token.attrSet("value", token.info)
        for child in token.children or []:
            if child.type == "text":
                child.content = re.sub(r"^\[!(\w+)\]", r"\1:", _SYNTAX.sub("", child.content))
            elif child.type == "html_inline" and not _INLINE_TAG.match(child.content):
                child.content = escape(child.content)
    for name, index in environment.get("footnotes", {}).get("refs", {}).items():
        if index < 0:
            parsed.left_out["unreferenced footnote"].append(f"{parsed.label}{name}")
    return parse_html(parser.renderer.render(tokens, parser.options, environment), parsed)
