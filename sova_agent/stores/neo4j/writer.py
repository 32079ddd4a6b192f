"""Writes a pack to Neo4j as a new version, then switches the head to it atomically."""

import secrets
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from itertools import batched
from typing import Any

import numpy as np
from neo4j import AsyncTransaction
from neo4j.exceptions import Neo4jError

from sova_agent.errors import PackError
from sova_agent.pack import Pack
from sova_agent.stores.graph_index import GraphIndex
from sova_agent.stores.neo4j.connection import Connection
from sova_agent.stores.neo4j.reader import Reader
from sova_agent.stores.neo4j.schema import (
    RELATIONS,
    SCHEMA,
    STRUCTURE,
    encode_vector,
    get_version_label,
    require_schema,
    to_properties,
)

_BATCH_SIZE = 1000
_INDEX_TIMEOUT_SECONDS = 24 * 3600
_SHARED_INDEXES = {
    "sova_pack": "INDEX sova_pack IF NOT EXISTS FOR (n:SovaPack) ON (n.version)",
    **{
        f"sova_{kind.lower()}": f"INDEX sova_{kind.lower()} IF NOT EXISTS "
        f"FOR (n:Sova{kind}) ON (n.version, n.id)"
        for kind in ("Principle", "Entity", "Community")
    },
    # Last, so that the other indexes exist once a head can be locked.
    "sova_head": "CONSTRAINT sova_head IF NOT EXISTS FOR (n:SovaHead) REQUIRE n.name IS UNIQUE",
}


class Writer:
    """Implements the write methods of `Neo4jStore`, on the connection's event loop only."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection = connection
        self._name = name

    async def save(self, pack: Pack, graph: GraphIndex) -> None:
        await self.prepare_database()
        async with self._lock_head() as (lock, served):
            if served and await self._is_current(served, pack):
                return
            version = _VersionWriter(self._connection, secrets.token_hex(8))
            await version.write(self._name, pack, graph)
            # In the lock's own transaction: a push that has lost the lock cannot switch.
            await lock.run(
                "MATCH (head:SovaHead {name: $name}) "
                "SET head.version = $version, head.schema = $schema",
                name=self._name,
                version=version.id,
                schema=SCHEMA,
            )
            await lock.commit()
        await self._delete_stale_versions()

    async def delete(self) -> None:
        await self.prepare_database()
        async with self._lock_head() as (lock, _):
            await lock.run("MATCH (head:SovaHead {name: $name}) DELETE head", name=self._name)
            await lock.commit()
        await self._delete_stale_versions()

    async def _delete_stale_versions(self) -> None:
        async with self._lock_head():
            pass

    @asynccontextmanager
    async def _lock_head(self) -> AsyncIterator[tuple[AsyncTransaction, str | None]]:
        """Yield a transaction that holds the head's write lock, and the version served.

        Other pushes of this name wait, readers do not, and the server releases the lock if this
        process exits. So any other version is stale, and is deleted first. The yielded version is
        None if its schema is older than `SCHEMA`.
        """
        async with self._connection.open_session(write=True) as session:
            lock = await session.begin_transaction()  # closing the session rolls it back
            result = await lock.run(
                "MERGE (head:SovaHead {name: $name}) "
                "SET head.schema = coalesce(head.schema, $schema) "
                "RETURN head.schema, head.version, "
                "COLLECT { MATCH (pack:SovaPack {name: $name}) RETURN pack.version }",
                name=self._name,
                schema=SCHEMA,
            )
            schema, served, versions = await result.single(strict=True)
            require_schema(self._name, schema)
            for version in versions:
                if version != served:
                    await _VersionWriter(self._connection, version).delete()
            yield lock, served if schema == SCHEMA else None

    async def _is_current(self, version: str, pack: Pack) -> bool:
        """Compare content as well as digests, so that a push repairs a damaged pack."""
        reader = Reader(self._connection, self._name)
        try:
            return (
                (await reader.get_manifest()).digest == pack.manifest.digest
                and await _VersionWriter(self._connection, version).is_intact()
                and np.array_equal((await reader.load()).vectors, pack.vectors)
            )
        except PackError:
            return False

    async def prepare_database(self) -> None:
        for name, definition in _SHARED_INDEXES.items():
            # Even a CREATE with nothing to do would queue behind a push, and block readers.
            while not await self._connection.run("SHOW INDEXES WHERE name = $name", name=name):
                try:
                    await self._connection.run(f"CREATE {definition}", write=True)
                    break
                except Neo4jError as error:
                    if not (error.is_retryable() or error.code.endswith("AlreadyExists")):
                        raise  # anything but a race with another first push


class _VersionWriter:
    def __init__(self, connection: Connection, id: str) -> None:
        self.id = id
        self._label = get_version_label(id)
        self._connection = connection

    async def write(self, name: str, pack: Pack, graph: GraphIndex) -> None:
        manifest = pack.manifest
        # First, so that a killed push can be found and deleted.
        await self._run(
            f"CREATE (pack:SovaPack:{self._label}) SET pack = $fields, pack.version = $version",
            fields={
                "name": name,
                "description": manifest.description,
                "embedder": manifest.embedder,
                "manifest": manifest.model_dump_json(),
            },
        )
        await self._write_nodes(pack, graph)
        await self._write_relationships(pack, graph)
        await self._run(
            f"CREATE VECTOR INDEX {self._label} FOR (n:{self._label}) ON n.vector "
            "OPTIONS {indexConfig: $config}",
            config={
                "vector.dimensions": manifest.dimensions,
                "vector.similarity_function": "cosine",
                "vector.quantization.enabled": False,
                "vector.hnsw.m": 16,
                "vector.hnsw.ef_construction": 200,
            },
        )
        await self._run(
            "CALL db.awaitIndex($index, $seconds)",
            index=self._label,
            seconds=_INDEX_TIMEOUT_SECONDS,
        )
        await self._run(
            "MATCH (pack:SovaPack {version: $version}) "
            f"SET pack.relationships = {self._relationship_count}, "
            f"pack.indexed = {self._indexed_count}"
        )

    async def is_intact(self) -> bool:
        """Whether the index, vectors and relationships that `Reader.load` does not read exist."""
        online = await self._run(
            "SHOW INDEXES WHERE name = $index AND state = 'ONLINE'", index=self._label
        )
        linked = await self._run(
            "MATCH (pack:SovaPack {version: $version}) "
            f"WHERE pack.relationships = {self._relationship_count} "
            f"AND pack.indexed = {self._indexed_count} RETURN 1"
        )
        return bool(online and linked)

    async def delete(self) -> None:
        """Delete the version. A node with a relationship of the user's becomes `SovaRetired`."""
        label, batches = self._label, f"IN TRANSACTIONS OF {_BATCH_SIZE} ROWS"
        await self._run(f"DROP INDEX {label} IF EXISTS")
        await self._run(
            f"MATCH (:{label})-[r:{RELATIONS}|{STRUCTURE}]->(:{label}) "
            f"CALL (r) {{ DELETE r }} {batches}"
        )
        for condition in (
            "NOT n:SovaPack",
            "n:SovaPack",
        ):  # the pack last, so that a retry finds it
            await self._run(
                f"MATCH (n:{label}) WHERE {condition} AND NOT EXISTS {{ (n)--() }} "
                f"CALL (n) {{ DELETE n }} {batches}"
            )
            await self._run(
                f"MATCH (n:{label}) WHERE {condition} SET n:SovaRetired "
                "REMOVE n.vector, n.packed_vector, "
                f"n:{label}:SovaPack:SovaPrinciple:SovaExample:SovaPassage:SovaEntity:SovaCommunity"
            )

    @property
    def _relationship_count(self) -> str:
        return f"COUNT {{ (:{self._label})-[:{STRUCTURE}]->(:{self._label}) }}"

    @property
    def _indexed_count(self) -> str:
        return f"COUNT {{ (n:{self._label}) WHERE n.vector IS NOT NULL }}"

    async def _write_nodes(self, pack: Pack, graph: GraphIndex) -> None:
        excluded_rows = set(graph.excluded.tolist())

        def create_clause(kind: str) -> str:
            return (
                f"CREATE (n:{kind}:{self._label}) "
                "SET n = item.fields, n.row = item.row, n.version = $version"
            )

        # Only nodes with `vector` are indexed. A plain SET would store it as float64.
        set_vector = (
            "WITH n, item WHERE item.vector IS NOT NULL "
            "CALL db.create.setNodeVectorProperty(n, 'vector', item.vector)"
        )

        def create_item(row: int, fields: dict[str, Any], owner: str = "") -> dict[str, Any]:
            vector = pack.vectors[row]
            return {
                "row": row,
                "fields": {**fields, "packed_vector": encode_vector(vector)},
                "vector": None if row in excluded_rows else vector.tolist(),
                "owner": owner,
            }

        def iter_text_items(*, examples: bool) -> Iterator[dict[str, Any]]:
            for index, principle in enumerate(pack.principles):
                first_row = graph.get_text_rows(index).start
                for offset, text in enumerate(principle.indexed_texts):
                    if (offset < len(principle.examples)) == examples:
                        yield create_item(first_row + offset, {"text": text}, principle.id)

        await self._run_in_batches(
            f"{create_clause('SovaPrinciple')} {set_vector}",
            (create_item(row, to_properties(p)) for row, p in enumerate(pack.principles)),
        )
        for kind in ("Example", "Passage"):
            await self._run_in_batches(
                f"{_match_node('p', 'SovaPrinciple', 'item.owner')} {create_clause(f'Sova{kind}')} "
                f"CREATE (p)-[:HAS_{kind.upper()}]->(n) {set_vector}",
                iter_text_items(examples=kind == "Example"),
            )
        entities = enumerate(pack.entities, graph.first_entity_row)
        await self._run_in_batches(
            f"{create_clause('SovaEntity')} {set_vector}",
            (create_item(row, to_properties(entity)) for row, entity in entities),
        )
        await self._run_in_batches(
            create_clause("SovaCommunity"),
            ({"row": row, "fields": to_properties(c)} for row, c in enumerate(pack.communities)),
        )

    async def _write_relationships(self, pack: Pack, graph: GraphIndex) -> None:
        async def create_relationships(
            start: str, kind: str, end: str, items: Iterable[object]
        ) -> None:
            await self._run_in_batches(
                f"{_match_node('a', f'Sova{start}', 'item[0]')} "
                f"{_match_node('b', f'Sova{end}', 'item[1]')} "
                f"CREATE (a)-[r:{kind}]->(b) SET r = coalesce(item[2], {{}})",
                items,
            )

        for kind, from_principle in sorted({(r.kind, r.from_principle) for r in pack.relations}):
            edges = (
                (r.source, r.target, {"row": row, "weight": r.weight})
                for row, r in enumerate(pack.relations)
                if r.kind == kind
            )
            await create_relationships(
                "Principle" if from_principle else "Entity", kind.upper(), "Entity", edges
            )
        # A value can have 50,000 edges, so the few that a search follows are chosen now.
        entity_principles = (
            (entity.id, pack.principles[row].id)
            for vector, entity in enumerate(pack.entities, graph.first_entity_row)
            for row in graph.get_principle_rows(vector)
        )
        await create_relationships("Entity", "LEADS_TO", "Principle", entity_principles)
        members = ((p.id, p.community) for p in pack.principles)
        await create_relationships("Principle", "IN_COMMUNITY", "Community", members)
        parents = ((c.id, c.parent) for c in pack.communities if c.parent is not None)
        await create_relationships("Community", "PART_OF", "Community", parents)
        await self._run_in_batches(
            f"{_match_node('c', 'SovaCommunity', 'item')} CREATE (pack)-[:HAS_COMMUNITY]->(c)",
            (pack.communities[row].id for row in graph.top),
        )

    async def _run_in_batches(self, cypher: str, items: Iterable[object]) -> None:
        """Run `cypher` for each `item`, in transactions of `_BATCH_SIZE` items."""
        for batch in batched(items, _BATCH_SIZE, strict=False):
            await self._run(
                f"MATCH (pack:SovaPack {{version: $version}}) UNWIND $items AS item {cypher}",
                items=batch,
            )

    async def _run(self, cypher: str, **parameters: Any) -> list[Any]:
        return await self._connection.run(cypher, write=True, version=self.id, **parameters)


def _match_node(node: str, kind: str, id: str) -> str:
    # The index hint is needed because the planner's statistics predate this push.
    return (
        f"MATCH ({node}:{kind} {{version: $version, id: {id}}}) "
        f"USING INDEX {node}:{kind}(version, id)"
    )
