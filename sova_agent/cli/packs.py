"""`sova build` and `sova show`."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.text import Text
from rich.tree import Tree

from sova_agent.cli.options import (
    BaseUrlOption,
    JsonOption,
    ModelOption,
    PackArgument,
    StoreKind,
    StoreOption,
    console,
    create_progress_bar,
    error_console,
    open_pack,
)
from sova_agent.cli.render import print_json, strip_control_characters

if TYPE_CHECKING:
    from sova_agent.pack import Manifest, Pack

_MAX_LISTED_PRINCIPLES = 300
"""Past this many principles, `show` lists only the top-level communities."""
_MAX_LISTED_UNCONDITIONAL = 20
_MAX_EXCERPT_LENGTH = 80


def build(
    sources: Annotated[
        list[str], typer.Argument(help="Seed files, directories or built-in names.")
    ],
    destination: Annotated[
        str, typer.Option("--out", help="A directory, or a name with --store neo4j.")
    ],
    quick: Annotated[bool, typer.Option("--quick", help="Call no model.")] = False,
    column: Annotated[str | None, typer.Option(help="A table's column of rules.")] = None,
    name: Annotated[str | None, typer.Option(help="The pack's name.")] = None,
    embedder: Annotated[
        str | None, typer.Option(help="A fastembed model. Default: one for their language.")
    ] = None,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    store: StoreOption = StoreKind.DIRECTORY,
) -> None:
    """Turn seed files into a pack."""
    import kg_builder
    from sova_agent.models import resolve_model

    bar = create_progress_bar()
    tasks: dict[str, Any] = {}

    def on_progress(event: dict[str, Any]) -> None:
        for note in event.get("notes", []):
            error_console.print(strip_control_characters(note), soft_wrap=True)
        if event.get("total"):
            bar.start()
            tasks[event["step"]] = bar.add_task(event["step"], total=event["total"])
        if "advance" in event:
            bar.advance(tasks[event["step"]], event["advance"])

    try:
        pack = kg_builder.build(
            sources,
            open_pack(destination, store) if store is StoreKind.NEO4J else destination,
            model=None if quick else resolve_model(model, base_url),
            quick=quick,
            name=name,
            column=column,
            embedder=embedder,
            on_progress=on_progress,
        )
    except KeyboardInterrupt:
        error_console.print("Stopped. Finished calls are kept: run the same command to resume.")
        raise
    finally:
        if tasks:
            bar.stop()
    console.print(
        strip_control_characters(f"Built {destination}: {_format_counts(pack.manifest)}."),
        soft_wrap=True,
    )
    for line in (_describe_inlining(pack.manifest), *_describe_unconditional(pack)):
        console.print(strip_control_characters(line), soft_wrap=True)


def show(
    pack: PackArgument,
    json: JsonOption = False,
    html: Annotated[Path | None, typer.Option(help="Write the graph as one page.")] = None,
    store: StoreOption = StoreKind.DIRECTORY,
) -> None:
    """Show what a pack holds."""
    loaded = open_pack(pack, store).load()
    if html:
        from kg_builder.viewer import render_page

        html.write_text(render_page(loaded), encoding="utf-8")
        error_console.print(strip_control_characters(f"Wrote {html}."))
    if json:
        table_names = ("principles", "communities")
        rows = {name: [row.model_dump() for row in loaded.tables[name]] for name in table_names}
        print_json({"manifest": loaded.manifest.model_dump(), **rows})
    elif not html:
        console.print(_create_tree(loaded))


def _format_counts(manifest: Manifest) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in manifest.counts.items())


def _describe_inlining(manifest: Manifest) -> str:
    from sova_agent.resident import MAX_INLINE_BUDGET, UNKNOWN_WINDOW_INLINE_BUDGET

    tokens = manifest.inline_tokens
    if not tokens:
        return "Nothing is inlined: every principle has `inline: false` or `always`."
    size = f"Size: about {tokens:,} tokens."
    if tokens > MAX_INLINE_BUDGET:
        return (
            f"{size} Not inlined by default (the limit is {MAX_INLINE_BUDGET:,}): principles are "
            f"sent as they match. inline_budget={tokens} inlines all of them."
        )
    window = f"the model's context window is at least {4 * tokens:,} tokens"
    if tokens > UNKNOWN_WINDOW_INLINE_BUDGET:
        return (
            f"{size} Inlined by default if {window}. If it is unknown, set inline_budget={tokens}."
        )
    return f"{size} Inlined by default if {window}, or is unknown."


def _describe_unconditional(pack: Pack) -> list[str]:
    ids = set(pack.manifest.unconditional)
    if not ids:
        return ["Unconditional principles: none."] if pack.manifest.inline_tokens else []
    lines = [
        f"  {textwrap.shorten(p.body, _MAX_EXCERPT_LENGTH, placeholder='...')} ({p.source})"
        for p in pack.principles
        if p.id in ids
    ]
    heading = f"Unconditional principles, which come first if the pack is not inlined: {len(ids):,}"
    if len(lines) > _MAX_LISTED_UNCONDITIONAL:
        lines[_MAX_LISTED_UNCONDITIONAL:] = ["  `sova show --json` lists the rest."]
    return [heading, *lines]


def _create_tree(pack: Pack) -> Tree:
    manifest = pack.manifest
    lines = [
        manifest.description,
        _format_counts(manifest),
        f"Built with {manifest.model or 'no model'}",
    ]
    if manifest.priorities:
        lines.append(f"Priorities: {' > '.join(manifest.priorities)}")
    is_complete = len(pack.principles) <= _MAX_LISTED_PRINCIPLES
    if not is_complete:
        lines.append("This is the top level. --html and --json show everything.")
    description = "".join(f"\n{strip_control_characters(line)}" for line in lines if line)
    root = Tree(
        Text.assemble((strip_control_characters(manifest.name), "bold"), description),
        guide_style="dim",
    )
    branches: dict[str | None, Tree] = {None: root}
    for c in sorted(pack.communities, key=lambda c: (c.level, -c.size, c.id)):
        if is_complete or c.level == 0:
            label = Text.assemble(
                (strip_control_characters(c.title), "bold"),
                f" ({c.size:,})\n",
                (strip_control_characters(c.rule), "dim"),
            )
            branches[c.id] = branches[c.parent].add(label)
    for p in pack.principles if is_complete else []:
        branches[p.community].add(
            Text.assemble(
                strip_control_characters(p.text),
                (f" ({strip_control_characters(p.source)})", "cyan"),
            )
        )
    return root
