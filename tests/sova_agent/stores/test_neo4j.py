import base64
import json
import secrets
import socket
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from neo4j import AsyncSession

from sova_agent.cli.neo4j import pull, push
from sova_agent.errors import InputError, PackError, StoreError
from sova_agent.pack import Manifest
from sova_agent.stores import DirectoryStore
from sova_agent.stores.neo4j import Neo4jStore, connection, reader, writer
from sova_agent.stores.neo4j.schema import SCHEMA
from tests.sova_agent.stores.packs import EMBEDDER, STORED, create_queries, is_same_pack, make_pack

PACK = make_pack()
MATCH_PRINCIPLE = (
    "MATCH (head:SovaHead {name: $name}) MATCH (p:SovaPrinciple {version: head.version, id: '0'})"
)
EXIT_BEFORE_SWITCH_SCRIPT = """
import os, sys
from sova_agent.stores.neo4j import Neo4jStore, writer
from tests.sova_agent.stores.packs import make_pack

write = writer._VersionWriter.write
async def write_and_die(*arguments):
    await write(*arguments)
    os._exit(9)
writer._VersionWriter.write = write_and_die
Neo4jStore(sys.argv[1]).save(make_pack(seed=1))
"""


@pytest.fixture
def store(new_store):
    (store := new_store()).save(PACK)
    return store


@pytest.fixture
def versions(cypher):
    return lambda store: cypher("MATCH (p:SovaPack {name: $n}) RETURN p.version", n=store.name)


def search_ids(store, query):
    return {match.principle.id for match in store.search(query, EMBEDDER)}


def find_version_objects(cypher, version):
    nodes = cypher(f"MATCH (n:Sova_{version}) RETURN 1")
    return nodes + cypher("SHOW INDEXES WHERE name = $name", name=f"Sova_{version}")


def test_pushing_twice_changes_nothing(store, versions):
    before = versions(store)
    store.save(PACK)
    assert versions(store) == before


def test_replace_and_delete_remove_all_nodes_and_indexes(store, versions, cypher):
    [first] = versions(store)
    store.save(make_pack(seed=1, dimensions=8))
    [second] = versions(store)
    assert find_version_objects(cypher, second) and not find_version_objects(cypher, first)
    store.delete()
    assert not find_version_objects(cypher, second)
    assert not cypher("MATCH (h:SovaHead {name: $name}) RETURN 1", name=store.name)


def test_large_pack_does_not_affect_the_results_of_a_small_one(store, new_store, tmp_path):
    alone = search_ids(store, create_queries())
    large, exact = new_store(" `'\"$) large"), DirectoryStore(tmp_path)
    for each in (large, exact):
        each.save(make_pack(1500, seed=1))
    assert search_ids(store, create_queries()) == alone
    expected_ids = search_ids(exact, create_queries(10))
    assert len(expected_ids & search_ids(large, create_queries(10))) >= 0.95 * len(expected_ids)


def test_killed_push_keeps_the_old_pack_and_its_version_is_deleted(store, versions, cypher):
    before = versions(store)
    command = [sys.executable, "-c", EXIT_BEFORE_SWITCH_SCRIPT, store.name]
    assert subprocess.run(command, cwd=Path(__file__).parents[3], timeout=120).returncode == 9
    [abandoned] = {*versions(store)} - {*before}
    assert is_same_pack(store.load(), PACK)
    store.save(PACK)
    assert versions(store) == before and not find_version_objects(cypher, abandoned)


def test_concurrent_pushes_from_separate_stores_leave_one_version(new_store, versions):
    store, other = new_store(), new_store()
    with Neo4jStore(store.name) as twin, ThreadPoolExecutor() as pool:
        list(pool.map(lambda s, i: s.save(make_pack(seed=i)), [store, twin, other], range(3)))
    assert len(versions(store)) == 1
    assert store.load().manifest.name in ("edition-0", "edition-1")
    assert other.load().manifest.name == "edition-2"


def test_user_nodes_and_relationships_are_preserved(store, cypher):
    mark = secrets.token_hex(8)
    mine = "MATCH (mine:Principle {test_mark: $mark})-[:SUPPORTS]->(p)"
    try:
        create = "CREATE (:Principle {id: '0', test_mark: $mark})-[:SUPPORTS]->(p)"
        cypher(f"{MATCH_PRINCIPLE} {create}", name=store.name, mark=mark)
        assert is_same_pack(store.load(), PACK)
        store.save(make_pack(seed=1))
        store.delete()
        kept = cypher(f"{mine} RETURN [mine.id, labels(p), p.text]", mark=mark)
        assert kept == [["0", ["SovaRetired"], PACK.principles[0].text]]
    finally:
        cypher(f"{mine} DETACH DELETE mine, p", mark=mark)


def test_relations_distinguish_a_principle_and_an_entity_with_one_id(store, cypher):
    starts = cypher(
        "MATCH (head:SovaHead {name: $name}) "
        "MATCH (a)-[r:RELATED_TO|SUPPORTS]->(e:SovaEntity {version: head.version}) "
        "RETURN DISTINCT [type(r), a:SovaPrinciple, a:SovaEntity]",
        name=store.name,
    )
    assert sorted(starts) == [["RELATED_TO", False, True], ["SUPPORTS", True, False]]


@pytest.mark.parametrize(
    "corrupt",
    [
        "SET p.text = 'edited'",
        "REMOVE p.text",
        "REMOVE p.vector, p.packed_vector",
        "DETACH DELETE p",
    ],
)
def test_damage_is_reported_and_push_repairs_it(store, cypher, corrupt):
    cypher(f"{MATCH_PRINCIPLE} {corrupt}", name=store.name)
    with pytest.raises(PackError, match=r"is damaged .* Push it again"):
        store.load()
    store.save(PACK)
    assert is_same_pack(store.load(), PACK)


def test_dropped_index_is_reported_and_push_repairs_it(store, cypher, versions):
    before = search_ids(store, create_queries())
    cypher(f"DROP INDEX Sova_{versions(store)[0]}")
    with pytest.raises(PackError, match="vector index is missing"):
        search_ids(store, create_queries())
    store.save(PACK)
    assert search_ids(store, create_queries()) == before


def test_a_newer_schema_is_neither_read_nor_overwritten(store, cypher):
    shift = "MATCH (h:SovaHead {name: $name}) SET h.schema = h.schema + $by"
    cypher(shift, name=store.name, by=1)
    try:
        for use in (store.get_manifest, lambda: store.save(PACK)):
            with pytest.raises(StoreError, match="Upgrade sova-agent"):
                use()
    finally:
        cypher(shift, name=store.name, by=-1)


def test_repeated_search_is_one_query_and_parses_no_manifest(store, monkeypatch):
    expected = store.search(create_queries(), EMBEDDER, ["3"])
    sent, run = [], AsyncSession.run
    monkeypatch.setattr(AsyncSession, "run", lambda *args: sent.append(args) or run(*args))
    monkeypatch.setattr(Manifest, "read", None)
    assert store.search(create_queries(), EMBEDDER, ["3"]) == expected
    assert len(sent) == 1


def test_cache_is_replaced_after_a_push_from_another_store(store):
    store.search(create_queries(), EMBEDDER, ["3"])
    with Neo4jStore(store.name) as other:
        other.save(new := make_pack(seed=1))
    assert all("edition 1" in m.principle.text for m in store.search(create_queries(), EMBEDDER))
    assert store.get_manifest() == new.manifest


def test_search_is_complete_when_the_cache_is_smaller_than_its_result(store, monkeypatch):
    monkeypatch.setattr(reader, "MAX_CACHED_MATCHES", 2)
    for _ in range(2):
        assert len(search_ids(store, create_queries(200))) == len(PACK.principles) - 1


def test_push_restores_a_vector_that_was_removed_from_the_index(store, cypher):
    cypher(f"{MATCH_PRINCIPLE} REMOVE p.vector", name=store.name)
    store.save(PACK)
    assert cypher(f"{MATCH_PRINCIPLE} RETURN size(p.vector)", name=store.name) == [16]


def test_a_closed_store_connects_again(store):
    store.close()
    assert store.get_manifest() == PACK.manifest


def test_missing_pack_error_lists_existing_packs(store, new_store):
    with pytest.raises(PackError, match=f"has no pack .* It has .*{store.name}.*sova push"):
        new_store().get_manifest()


def test_a_refused_password_is_never_shown(new_store):
    # An unknown user, so that no real account comes closer to being locked.
    password, user = secrets.token_hex(8), secrets.token_hex(8)
    with (
        Neo4jStore("any", username=user, password=password) as store,
        pytest.raises(StoreError, match=r"refused the password .* NEO4J_PASSWORD") as raised,
    ):
        store.get_manifest()
    shown = "".join(traceback.format_exception(raised.value))
    assert password not in shown + repr(store) + repr(vars(store._connection))


def test_missing_database_is_reported(new_store):
    with (
        Neo4jStore("any", database="sova-absent") as store,
        pytest.raises(StoreError, match="no database 'sova-absent'"),
    ):
        store.get_manifest()


@pytest.mark.parametrize("scheme", ["bolt", "neo4j"])
def test_unreachable_server_is_reported(scheme):
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        uri = f"{scheme}://127.0.0.1:{unused_socket.getsockname()[1]}"
        with Neo4jStore("any", uri=uri) as store:
            for use in (store.get_manifest, store.require_writable, lambda: store.save(PACK)):
                with pytest.raises(StoreError, match=f"Cannot reach Neo4j at {uri}.*NEO4J_URI"):
                    use()


@pytest.mark.parametrize("uri", ["http://127.0.0.1:0", "nonsense", "bolt://me:secret@127.0.0.1:0"])
def test_a_bad_address_is_refused(uri):
    with pytest.raises(StoreError, match="NEO4J_") as raised:
        Neo4jStore("any", uri=uri).get_manifest()
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("name", ["", " ", "a\x1b[2J", "x" * 201])
def test_a_bad_name_is_refused(name):
    with pytest.raises(InputError, match="printable"):
        Neo4jStore(name)


def test_push_then_pull_gives_the_same_files(new_store, tmp_path, capsys):
    name = new_store().name
    DirectoryStore(tmp_path / "a").save(PACK)
    push(str(tmp_path / "a"), name=name)
    pull(name, out=tmp_path / "b")
    a, b = ({f.name: f.read_bytes() for f in (tmp_path / x).rglob("*.*")} for x in "ab")
    assert a == b and len(a) == 6
    assert f"Neo4j serves '{name}'" in capsys.readouterr().out


def test_server_killed_during_push_keeps_the_old_pack_and_reads_retry(
    store, temporary_server, monkeypatch
):
    before, write = search_ids(store, create_queries()), writer._VersionWriter.write

    async def kill_and_write(*arguments):
        temporary_server.kill()
        await write(*arguments)

    monkeypatch.setattr(connection, "RESTART_TIMEOUT_SECONDS", 0)
    with monkeypatch.context() as patch, pytest.raises(StoreError, match="Cannot reach Neo4j"):
        patch.setattr(writer._VersionWriter, "write", kill_and_write)
        store.save(make_pack(seed=1))
    monkeypatch.setattr(connection, "RESTART_TIMEOUT_SECONDS", 300)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(search_ids, store, create_queries())
        temporary_server.start()
        assert waiting.result() == before
    store.save(new := make_pack(seed=1))
    assert store.get_manifest().digest == new.with_digest().manifest.digest


@pytest.mark.parametrize(("schema", "pack_name"), [(1, "pack-1"), (2, "pack-3")])
def test_stored_graph_equals_its_pack_and_can_be_replaced(new_store, cypher, schema, pack_name):
    """A sample is every node, relationship and index that one push wrote. Never rewrite one."""
    store, sample = new_store(), (STORED / f"neo4j-{schema}.json").read_text()
    graph = json.loads(sample.replace("NAME", store.name))
    element_ids = []
    for labels, properties in graph["nodes"]:
        if "packed_vector" in properties:
            properties["packed_vector"] = base64.b64decode(properties["packed_vector"])
        create = f"CREATE (n:{':'.join(labels)}) SET n = $p RETURN elementId(n)"
        element_ids += cypher(create, p=properties)
    for start, kind, properties, end in graph["relationships"]:
        match = "MATCH (a), (b) WHERE elementId(a) = $a AND elementId(b) = $b"
        ends = {"a": element_ids[start], "b": element_ids[end]}
        cypher(f"{match} CREATE (a)-[r:{kind}]->(b) SET r = $p", p=properties, **ends)
    store.require_writable()
    for statement in (*graph["indexes"], "CALL db.awaitIndexes(120)"):
        cypher(statement)

    directory = DirectoryStore(STORED / pack_name)
    pack = directory.load()
    assert is_same_pack(store.load(), pack)
    assert store.get_principles() == pack.principles
    actual, expected = (
        s.search(pack.vectors[:1], pack.manifest.embedder) for s in (store, directory)
    )
    assert actual == expected != []
    for match, expected_match in zip(actual, expected, strict=True):
        for name in ("vectors", "situation_vectors"):
            np.testing.assert_allclose(
                getattr(match, name), getattr(expected_match, name), atol=1e-5
            )
    store.save(pack)
    assert cypher("MATCH (h:SovaHead {name: $name}) RETURN h.schema", name=store.name) == [SCHEMA]
    assert is_same_pack(store.load(), pack)
