"""Stores serve a pack from a directory, from Neo4j (`sova_agent.stores.neo4j`) or from your own."""

from functools import cache
from pathlib import Path

from sova_agent.errors import PackError
from sova_agent.stores.adapter import StoreAdapter
from sova_agent.stores.base import BaseStore, Match, Store
from sova_agent.stores.directory import DirectoryStore

__all__ = ["BUILT_IN", "BaseStore", "DirectoryStore", "Match", "PackLike", "Store", "open_store"]

type PackLike = str | Path | Store
BUILT_IN = ("everyday", "maslow", "plutchik", "aristotle")


def open_store(pack: PackLike) -> BaseStore:
    """Resolve a pack to its store.

    Args:
        pack: A built-in name, a directory or a store. A `Path` is always a directory.

    Returns:
        The store. A pack's files are not read until it is used.

    Raises:
        PackError: If there is no such pack, or if `pack` is both a built-in name and a pack in the
            working directory.
    """
    if isinstance(pack, Store):
        return pack if isinstance(pack, BaseStore) else StoreAdapter(pack)
    if not isinstance(pack, str | Path):
        raise PackError(
            f"pack is a {type(pack).__name__}. Pass a name, a path, or a `Store`: an object with "
            "get_manifest, search and get_principles."
        )
    if isinstance(pack, str) and pack in BUILT_IN:
        store = _open_built_in(pack)
        if Path(pack, "manifest.json").is_file() and not store.path.samefile(pack):
            raise PackError(
                f"'{pack}' is ambiguous: it names a built-in pack and a pack in the working "
                f"directory. Write './{pack}' for the directory, or rename the directory to use "
                "the built-in pack."
            )
        return store
    path = Path(pack).expanduser()
    if path.is_file():
        raise PackError(f"{pack} is a file, not a pack. Build it: sova build {pack} --out DIR")
    if not path.is_dir():
        raise PackError(
            f"There is no pack '{pack}'. Name a directory made by `sova build`, or one of "
            f"{', '.join(BUILT_IN)}."
        )
    return DirectoryStore(path)


@cache
def _open_built_in(name: str) -> DirectoryStore:
    return DirectoryStore(Path(__file__).parent.parent / "packs" / name)
