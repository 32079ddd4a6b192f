"""The interface of a store, and the base class of the built-in stores."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from sova_agent.errors import PackError
from sova_agent.pack import Manifest, Pack, Principle, Report, Vectors

NEAREST_COUNT = 24
"""How many vectors (of principles, examples, parts and entities) each query row finds."""
FAN_OUT = 4
"""How many principles a found entity leads to: by descending edge weight, then by id."""
TRAVERSED_RELATIONS = ("applies_in", "prescribes", "supports")
"""The relations that lead from an entity back to a principle."""

type TopCommunities = list[tuple[Report, list[Principle]]]


@dataclass(frozen=True)
class Match:
    """A principle that a search found, with the vectors that the run time ranks it by."""

    principle: Principle
    community: Report
    """Its smallest community."""
    vectors: Vectors = field(compare=False)
    """Unit rows: the principle's `embedded_text`, then its `indexed_texts`."""
    situation_vectors: Vectors = field(compare=False)
    """Unit rows of the entities that it `applies_in`. Its shape may be `(0, dimensions)`."""


@runtime_checkable
class Store(Protocol):
    """Serves one pack to an agent. Its methods may block, and are called from several threads."""

    def get_manifest(self) -> Manifest:
        """Return the manifest of the current version. Every step calls this."""
        ...

    def search(self, query: Vectors, embedder: str, include: Sequence[str] = ()) -> list[Match]:
        """Find candidate principles. The run time ranks them.

        Args:
            query: Unit rows. Each is searched separately.
            embedder: The name of the embedder that made `query`.
            include: Ids to return regardless of distance. An unknown id is ignored.

        Returns:
            The principles near any row, and those of `include`, in source order. An `always`
            principle is returned only if `include` names it.

        Raises:
            PackError: If `embedder` is not the pack's.
        """
        ...

    def get_principles(self, ids: Sequence[str] | None = None) -> list[Principle]:
        """Return the principles of `ids` that exist, or all if `ids` is None, in source order."""
        ...


class BaseStore(Store, ABC):
    """A `Store` with async methods, and with those that the builder and the `paper` modes need."""

    @abstractmethod
    def get_top_communities(self, limit: int, members: int) -> TopCommunities:
        """List top-level communities by descending rating, then descending size, then id.

        Args:
            limit: The maximum number of communities.
            members: The maximum number of principles of each.

        Returns:
            Each community's report, with the principles nearest to its centroid.
        """

    @abstractmethod
    def load(self) -> Pack:
        """Return the whole pack. Raises `PackError` if it is missing or damaged."""

    @abstractmethod
    def save(self, pack: Pack) -> None:
        """Replace the pack atomically. Raises `PackError` if `pack` is inconsistent."""

    @abstractmethod
    def require_writable(self) -> None:
        """Raise a `SovaError` if `save` is certain to fail, or would overwrite other data."""

    async def aget_manifest(self) -> Manifest:
        """Async version of `get_manifest`."""
        return await asyncio.to_thread(self.get_manifest)

    async def asearch(
        self, query: Vectors, embedder: str, include: Sequence[str] = ()
    ) -> list[Match]:
        """Async version of `search`."""
        return await asyncio.to_thread(self.search, query, embedder, include)

    async def aget_principles(self, ids: Sequence[str] | None = None) -> list[Principle]:
        """Async version of `get_principles`."""
        return await asyncio.to_thread(self.get_principles, ids)

    async def aget_top_communities(self, limit: int, members: int) -> TopCommunities:
        """Async version of `get_top_communities`."""
        return await asyncio.to_thread(self.get_top_communities, limit, members)


def require_embedder(manifest: Manifest, embedder: str) -> None:
    """Raise `PackError` unless `embedder` is the name that `manifest` records."""
    if embedder != manifest.embedder:
        raise PackError(
            f"The pack '{manifest.name}' was embedded with {manifest.embedder} and the query with "
            f"{embedder}. Use the pack's embedder, or build the pack again."
        )
