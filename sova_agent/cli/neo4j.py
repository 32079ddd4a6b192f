"""`sova push` and `sova pull`."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def push(
    pack: Annotated[str, typer.Argument(help="A built-in name or a pack's directory.")],
    name: Annotated[
        str | None, typer.Option(help="Its name in Neo4j. By default, the pack's own.")
    ] = None,
) -> None:
    """Copy a pack into Neo4j, replacing the one of that name."""
    from sova_agent.stores import open_store
    from sova_agent.stores.neo4j import Neo4jStore

    loaded = open_store(pack).load()
    with Neo4jStore(loaded.manifest.name if name is None else name) as store:
        print(f"Pushing {len(loaded.principles):,} principles to {store.uri}", file=sys.stderr)
        store.save(loaded)
    print(f"Neo4j serves '{store.name}' ({loaded.manifest.digest}).")


def pull(
    name: Annotated[str, typer.Argument(help="The pack's name in Neo4j.")],
    out: Annotated[Path, typer.Option(help="A new or empty directory, or a pack to replace.")],
) -> None:
    """Copy a pack from Neo4j into a directory."""
    from sova_agent.stores import DirectoryStore
    from sova_agent.stores.neo4j import Neo4jStore

    directory = DirectoryStore(out.expanduser())
    directory.require_writable()
    with Neo4jStore(name) as store:
        print(f"Pulling '{name}' from {store.uri}", file=sys.stderr)
        loaded = store.load()
    directory.save(loaded)
    print(f"Wrote {len(loaded.principles):,} principles to {out} ({loaded.manifest.digest}).")
