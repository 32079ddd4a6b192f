"""Reads a pack from Neo4j, caching the manifest and the matches of the served version."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from cachetools import LRUCache
from neo4j.exceptions import Neo4jError, ServiceUnavailable, SessionExpired
from pydantic import BaseModel, ValidationError

from sova_agent.embeddings.base import normalize_rows
from sova_agent.errors import PackError
from sova_agent.pack import Community, Entity, Manifest, Pack, Principle, Relation, Report, Vectors
from sova_agent.stores.base import Match, TopCommunities, require_embedder
from sova_agent.stores.graph_index import verify_pack
from sova_agent.stores.neo4j import queries
from sova_agent.stores.neo4j.connection import Connection
from sova_agent.stores.neo4j.schema import (
    RELATIONS,
    decode_vector,
    from_properties,
    get_version_label,
    require_schema,
)

MAX_CACHED_MATCHES = 4096
_MAX_ATTEMPTS = 4


class VersionChangedError(Exception):
    """A push replaced the version that was being read."""


@dataclass(frozen=True)
class _VersionCache:
    """A version is immutable, so its entries never expire."""

    version: str
    manifest: Manifest
    matches: LRUCache[str, Match] = field(default_factory=lambda: LRUCache(MAX_CACHED_MATCHES))


class Reader:
    """Implements the read methods of `BaseStore`, on the connection's event loop only."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection = connection
        self._name = name
        self._cache: _VersionCache | None = None

    async def get_manifest(self) -> Manifest:
        cache, _ = await self._retry(lambda: self._run_query(queries.MANIFEST))
        return cache.manifest

    async def search(self, query: Vectors, embedder: str, include: Sequence[str]) -> list[Match]:
        return await self._retry(lambda: self._search(query, embedder, include))

    async def get_principles(self, ids: Sequence[str] | None) -> list[Principle]:
        cypher = queries.ALL_PRINCIPLES if ids is None else queries.PRINCIPLES_BY_ID
        _, rows = await self._retry(lambda: self._run_query(cypher, ids=list(set(ids or ()))))
        return [self._parse(Principle, row) for row in rows]

    async def get_top_communities(self, limit: int, members: int) -> TopCommunities:
        _, rows = await self._retry(
            lambda: self._run_query(queries.TOP_COMMUNITIES, limit=limit, members=members)
        )
        return [
            (self._parse(Report, report), [self._parse(Principle, row) for row in principles])
            for report, principles in rows
        ]

    async def load(self) -> Pack:
        self._cache = None  # so that the stored manifest is verified too
        pack = await self._retry(self._load)
        try:
            verify_pack(pack)
        except ValueError as error:
            raise self._create_damage_error(str(error)) from error
        return pack

    async def _search(self, query: Vectors, embedder: str, include: Sequence[str]) -> list[Match]:
        cache, ids = await self._run_query(
            queries.SEARCH, query=query.tolist(), embedder=embedder, include=list(include)
        )
        require_embedder(cache.manifest, embedder)
        matches = {id: cache.matches[id] for id in ids if id in cache.matches}
        if missing := [id for id in ids if id not in matches]:
            current, rows = await self._run_query(queries.MATCHES, ids=missing)
            if current.version != cache.version:
                raise VersionChangedError
            if len(rows) != len(missing):
                raise self._create_damage_error("a principle is not in exactly one community")
            for row in rows:
                match = self._parse_match(cache.manifest, *row)
                matches[match.principle.id] = cache.matches[match.principle.id] = match
        return [matches[id] for id in ids]

    def _parse_match(
        self,
        manifest: Manifest,
        properties: dict[str, Any],
        report: dict[str, Any],
        own_vectors: list[Any],
        situation_vectors: list[Any],
    ) -> Match:
        principle = self._parse(Principle, properties)
        encoded, count = [*own_vectors, *situation_vectors], 1 + len(principle.indexed_texts)
        rows = [decode_vector(value or []) for value in encoded]
        if len(own_vectors) != count or any(len(row) != manifest.dimensions for row in rows):
            raise self._create_damage_error(f"a vector of {principle.id!r} is missing")
        vectors = normalize_rows(rows)
        vectors.flags.writeable = False  # shared between threads through the cache
        return Match(principle, self._parse(Report, report), vectors[:count], vectors[count:])

    async def _load(self) -> Pack:
        cache, _ = await self._run_query(queries.MANIFEST)
        label = get_version_label(cache.version)

        async def fetch_rows(cypher: str) -> list[dict[str, Any]]:
            return [record[0] for record in await self._connection.run(cypher)]

        async def fetch_nodes(model: type[BaseModel]) -> list[dict[str, Any]]:
            return await fetch_rows(
                f"MATCH (n:{label}:Sova{model.__name__}) "
                f"RETURN {queries.project_fields('n', model)} AS fields ORDER BY n.row"
            )

        principles = await fetch_nodes(Principle)
        entities = await fetch_nodes(Entity)
        communities = await fetch_nodes(Community)
        relations = await fetch_rows(
            f"MATCH (a:{label})-[r:{RELATIONS}]->(b:{label}) "
            "RETURN r {.*, source: a.id, target: b.id, kind: toLower(type(r))} ORDER BY r.row"
        )
        async with self._connection.open_session(write=False) as session:
            # Streamed, because schema 1's lists of Python floats take eight times the memory.
            result = await session.run(
                f"MATCH (n:{label}) WITH n.row AS row, {queries.project_vector('n')} AS vector "
                "WHERE vector IS NOT NULL RETURN row, vector"
            )
            vectors = {row: decode_vector(vector) async for row, vector in result}
        if (await self._run_query(queries.MANIFEST))[0].version != cache.version:
            raise VersionChangedError
        return Pack(
            cache.manifest,
            [self._parse(Principle, row) for row in principles],
            [self._parse(Entity, row) for row in entities],
            [self._parse(Relation, row) for row in relations],
            [self._parse(Community, row) for row in communities],
            np.array([vectors[row] for row in sorted(vectors)], dtype=np.float32),
        )

    async def _run_query(
        self, cypher: str, /, **parameters: Any
    ) -> tuple[_VersionCache, list[Any]]:
        cache = self._cache  # another task may replace it during the query
        records = await self._connection.run(
            cypher, name=self._name, cached_version=cache.version if cache else "", **parameters
        )
        if not records:
            raise await self._create_missing_error()
        version, schema, manifest, rows, is_unchanged = records[0]
        if not is_unchanged:
            raise VersionChangedError
        require_schema(self._name, schema)
        if manifest is None:
            raise self._create_damage_error("its SovaPack node is missing")
        if cache is None or cache.version != version:
            parsed = Manifest.read(manifest, f"'{self._name}' in Neo4j")
            cache = self._cache = _VersionCache(version, parsed)
        return cache, rows

    async def _retry[T](self, read: Callable[[], Awaitable[T]]) -> T:
        """Retry `read`: a push can delete its nodes or index, and a restart ends its connection."""
        for attempt in range(1, _MAX_ATTEMPTS + 1):
            try:
                return await read()
            except VersionChangedError:
                continue
            except ServiceUnavailable, SessionExpired:
                if attempt > 1:
                    raise
            except Neo4jError as error:
                is_denied = ".Security." in error.code  # a retry could lock the account
                if is_denied or attempt == _MAX_ATTEMPTS:
                    if "no such vector schema index" in error.message:
                        raise self._create_damage_error("its vector index is missing") from error
                    raise
        raise PackError(
            f"The pack '{self._name}' was replaced during each of {_MAX_ATTEMPTS} reads. Try again."
        )

    def _parse[Row: BaseModel](self, model: type[Row], properties: dict[str, Any]) -> Row:
        try:
            return from_properties(model, properties)
        except ValidationError as error:
            problem = error.errors()[0]
            reason = f"{model.__name__} {problem['loc'][0]}: {problem['msg']}"
            raise self._create_damage_error(reason) from error
        except ValueError as error:
            raise self._create_damage_error("a principle's check is not JSON") from error

    async def _create_missing_error(self) -> PackError:
        heads = await self._connection.run("MATCH (h:SovaHead) RETURN h.name ORDER BY h.name")
        names = ", ".join(repr(head[0]) for head in heads) or "none"
        return PackError(
            f"Neo4j at {self._connection.settings.uri} has no pack '{self._name}'. It has {names}. "
            "Add one with `sova push`."
        )

    def _create_damage_error(self, reason: str) -> PackError:
        return PackError(f"The pack '{self._name}' in Neo4j is damaged ({reason}). Push it again.")
