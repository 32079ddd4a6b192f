"""The packs that a run's context may choose from."""

import re
import threading
from collections.abc import Callable, Mapping

from cachetools import LRUCache

from sova_agent.errors import PackError
from sova_agent.stores import BUILT_IN, BaseStore, PackLike, open_store

type PackSource = Mapping[str, PackLike] | Callable[[str], PackLike | None]
MAX_CACHED_PACKS = 64
_PACK_NAME = re.compile(r"\w[\w .@-]{0,127}")


class PackRegistry:
    """Opens a mapping's packs at once, and a function's on demand."""

    def __init__(self, default: PackLike, packs: PackSource | None) -> None:
        self.default = open_store(default)
        self.loader = packs if callable(packs) else None
        self.named: dict[str, BaseStore] = {}
        if packs is not None and not callable(packs):
            self.named = {name: open_store(pack) for name, pack in packs.items()}
        if isinstance(default, str) and default in BUILT_IN and not self.loader:
            self.named = {default: self.default} | self.named
        self._cache: LRUCache[str, BaseStore] = LRUCache(MAX_CACHED_PACKS)
        self._lock = threading.Lock()

    def get_store(self, name: str | None) -> BaseStore:
        """Return the store of pack `name`, or the default one for None.

        Raises:
            PackError: If `name` is not registered, could be a path, or fails to load.
        """
        if name is None:
            return self.default
        if name in self.named:
            return self.named[name]
        if not self.loader:
            raise PackError(
                f"The pack '{name}' is not among those registered with `packs=` "
                f"({', '.join(self.named) or 'none'})."
            )
        if not _PACK_NAME.fullmatch(name) or ".." in name:
            raise PackError(
                f"The pack name {name[:130]!r} is invalid. It has up to 128 letters, digits, "
                "spaces and `_ . @ -`, starts with a letter or digit, and has no '..'."
            )
        with self._lock:
            store = self._cache.get(name)
        if store is None:
            try:
                pack = self.loader(name)
            except LookupError:
                pack = None
            if pack is None:
                raise PackError(f"The `packs=` function has no pack '{name}'.")
            store = open_store(pack)
            with self._lock:
                self._cache[name] = store
        return store
