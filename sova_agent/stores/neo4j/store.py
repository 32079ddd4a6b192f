"""`Neo4jStore`, which runs the reader's and the writer's coroutines on the connection."""

import weakref
from collections.abc import Sequence
from typing import Any, Self

from sova_agent.errors import InputError
from sova_agent.pack import Manifest, Pack, Principle, Vectors
from sova_agent.stores.base import BaseStore, Match, TopCommunities
from sova_agent.stores.graph_index import prepare_pack
from sova_agent.stores.neo4j.connection import Connection, Neo4jSettings
from sova_agent.stores.neo4j.reader import Reader
from sova_agent.stores.neo4j.writer import Writer

_MAX_NAME_LENGTH = 200


class Neo4jStore(BaseStore):
    """The pack called `name` in a Neo4j database. Connects when first used.

    One store serves any number of threads and event loops. Its methods raise `StoreError` if the
    server is unreachable or refuses a request.

    Args:
        name: The pack's name in the database.
        uri: Default: `NEO4J_URI`, then `bolt://localhost:7687`.
        username: Default: `NEO4J_USERNAME`, then `neo4j`.
        password: Default: `NEO4J_PASSWORD`.
        database: Default: `NEO4J_DATABASE`, then the user's home database.

    Raises:
        InputError: If `name` is empty, unprintable or longer than 200 characters.
        StoreError: If `uri` contains credentials.
    """

    def __init__(
        self,
        name: str,
        *,
        uri: str | None = None,
        username: str | None = None,
        password: str | None = None,
        database: str | None = None,
    ) -> None:
        if not (name.strip() and name.isprintable() and len(name) <= _MAX_NAME_LENGTH):
            raise InputError(
                f"A pack's name in Neo4j is 1 to {_MAX_NAME_LENGTH} printable characters."
            )
        arguments: dict[str, Any] = {
            "uri": uri,
            "username": username,
            "password": password,
            "database": database,
        }
        settings = Neo4jSettings(**{k: v for k, v in arguments.items() if v is not None})
        self.name = name
        self._connection = Connection(settings)
        self._reader = Reader(self._connection, name)
        self._writer = Writer(self._connection, name)
        weakref.finalize(self, self._connection.close_nowait)

    @property
    def uri(self) -> str:
        return self._connection.settings.uri

    def __repr__(self) -> str:
        return f"Neo4jStore({self.name!r}, uri={self.uri!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def get_manifest(self) -> Manifest:
        return self._connection.wait(self._reader.get_manifest())

    def search(self, query: Vectors, embedder: str, include: Sequence[str] = ()) -> list[Match]:
        return self._connection.wait(self._reader.search(query, embedder, include))

    def get_top_communities(self, limit: int, members: int) -> TopCommunities:
        return self._connection.wait(self._reader.get_top_communities(limit, members))

    def get_principles(self, ids: Sequence[str] | None = None) -> list[Principle]:
        return self._connection.wait(self._reader.get_principles(ids))

    def load(self) -> Pack:
        return self._connection.wait(self._reader.load())

    def save(self, pack: Pack) -> None:
        self._connection.wait(self._writer.save(*prepare_pack(pack)))

    def delete(self) -> None:
        """Remove the pack from the database, if it is there."""
        self._connection.wait(self._writer.delete())

    def require_writable(self) -> None:
        """Create the shared indexes, which fails early if the server cannot be used."""
        self._connection.wait(self._writer.prepare_database())

    def close(self) -> None:
        """Close the connections. Using the store again opens new ones."""
        self._connection.wait(self._connection.close())

    async def aget_manifest(self) -> Manifest:
        return await self._connection.await_result(self._reader.get_manifest())

    async def asearch(
        self, query: Vectors, embedder: str, include: Sequence[str] = ()
    ) -> list[Match]:
        return await self._connection.await_result(self._reader.search(query, embedder, include))

    async def aget_principles(self, ids: Sequence[str] | None = None) -> list[Principle]:
        return await self._connection.await_result(self._reader.get_principles(ids))

    async def aget_top_communities(self, limit: int, members: int) -> TopCommunities:
        return await self._connection.await_result(self._reader.get_top_communities(limit, members))
