"""Adapts a user's implementation of `Store` to `BaseStore`."""

from collections.abc import Sequence

from sova_agent.errors import PackError
from sova_agent.pack import Manifest, Pack, Principle, Vectors
from sova_agent.stores.base import BaseStore, Match, Store, TopCommunities


class StoreAdapter(BaseStore):
    """Delegates the methods of `Store`. The other methods raise `PackError`."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def get_manifest(self) -> Manifest:
        return self._store.get_manifest()

    def search(self, query: Vectors, embedder: str, include: Sequence[str] = ()) -> list[Match]:
        return self._store.search(query, embedder, include)

    def get_principles(self, ids: Sequence[str] | None = None) -> list[Principle]:
        return self._store.get_principles(ids)

    def get_top_communities(self, limit: int, members: int) -> TopCommunities:
        raise self._create_error("get_top_communities")

    def load(self) -> Pack:
        raise self._create_error("load")

    def save(self, pack: Pack) -> None:
        raise self._create_error("save")

    def require_writable(self) -> None:
        raise self._create_error("save")

    def _create_error(self, method: str) -> PackError:
        return PackError(
            f"This operation needs `{method}`, which the `Store` protocol lacks. Make "
            f"{type(self._store).__name__} a subclass of `sova_agent.stores.BaseStore`."
        )
