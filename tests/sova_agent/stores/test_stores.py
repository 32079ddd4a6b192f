"""The contract of `BaseStore`, tested on each built-in store."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from sova_agent.errors import PackError
from sova_agent.pack import Relation
from sova_agent.stores.base import FAN_OUT, NEAREST_COUNT, TRAVERSED_RELATIONS
from tests.sova_agent.stores.packs import (
    EMBEDDER,
    create_queries,
    is_same_pack,
    make_pack,
    normalize,
)


def search_exhaustively(pack, query):
    """A reference implementation of `search`: each principle with its two vector arrays."""
    keys = [("principle", p.id) for p in pack.principles]
    keys += [("principle", p.id) for p in pack.principles for _ in p.indexed_texts]
    keys += [("entity", e.id) for e in pack.entities]
    vectors = normalize(pack.vectors)
    edges = [r for r in pack.relations if r.kind in TRAVERSED_RELATIONS]
    edges.sort(key=lambda r: (-r.weight, r.source))
    always_ids = {p.id for p in pack.manifest.always}
    reachable = []
    for kind, id in keys:
        sources = [r.source for r in edges if r.target == id] if kind == "entity" else [id]
        reachable.append([s for s in dict.fromkeys(sources) if s not in always_ids][:FAN_OUT])
    expected_ids = set()
    for order in np.argsort(-query @ vectors.T):
        expected_ids.update(*[reachable[row] for row in order if reachable[row]][:NEAREST_COUNT])
    for p in pack.principles:
        if p.id in expected_ids:
            situations = [
                ("entity", r.target) for r in edges if (r.source, r.kind) == (p.id, "applies_in")
            ]
            own_rows = [key == ("principle", p.id) for key in keys]
            yield p, vectors[own_rows], vectors[[key in situations for key in keys]]


@pytest.mark.parametrize(("size", "query_count"), [(1, 2), (60, 2), (60, 200)])
def test_search_equals_an_exhaustive_search(store, size, query_count):
    store.save(pack := make_pack(size))
    query = create_queries(query_count)
    reports = {c.id: c.model_dump(exclude={"principles"}) for c in pack.communities}
    for match, (principle, vectors, situation_vectors) in zip(
        store.search(query, EMBEDDER), search_exhaustively(pack, query), strict=True
    ):
        assert match.principle == principle
        assert match.community.model_dump() == reports[principle.community]
        np.testing.assert_allclose(match.vectors, vectors, atol=1e-5, strict=True)
        np.testing.assert_allclose(
            match.situation_vectors, situation_vectors, atol=1e-5, strict=True
        )


def test_included_principles_are_returned_at_any_distance(store):
    store.save(pack := make_pack(200))
    query = -pack.vectors[[4]]
    nearest_ids = {m.principle.id for m in store.search(query, EMBEDDER)}
    matches = store.search(query, EMBEDDER, include=["4", "4", "1", "missing", *nearest_ids])
    assert len(matches) == len(nearest_ids) + 2
    assert {m.principle.id for m in matches} - nearest_ids == {"1", "4"}


def test_always_principles_do_not_displace_others(store):
    pack, query = make_pack(260), create_queries(1)
    for row, principle in enumerate(pack.principles[:200]):
        principle.always = True
        pack.vectors[row] = query[0]
    pack.manifest.always = pack.principles[:200]
    store.save(pack)
    expected = [principle for principle, *_ in search_exhaustively(pack, query)]
    assert len(expected) > 10
    assert [match.principle for match in store.search(query, EMBEDDER)] == expected


def test_pack_of_only_always_principles_has_no_matches(store):
    pack = make_pack(1)
    pack.principles[0].always = True
    store.save(pack)
    assert store.search(create_queries(), EMBEDDER) == []


def test_get_principles_returns_existing_ids_in_source_order(store):
    store.save(pack := make_pack())
    expected = [pack.principles[row] for row in (1, 3, 20)]
    assert store.get_principles(["20", "3", "missing", "1", "3"]) == expected
    assert asyncio.run(store.aget_principles(["3", "20", "1"])) == expected
    assert (store.get_principles([]), store.get_principles()) == ([], pack.principles)


def test_load_returns_the_saved_pack(store):
    store.save(pack := make_pack())
    assert store.get_manifest() == pack.manifest
    assert is_same_pack(store.load(), pack)


def test_top_communities_are_sorted_by_rating_size_and_id(store):
    store.save(make_pack())
    top = store.get_top_communities(limit=4, members=2)
    assert [(report.id, [p.id for p in first]) for report, first in top] == [
        ("3", ["57", "51"]),
        ("5", ["59", "53"]),
        ("top", ["55", "54"]),
        ("2", ["56", "50"]),
    ]
    assert store.get_top_communities(1, 0) == [(top[0][0], [])]


def test_async_equals_sync_on_successive_event_loops(store):
    store.save(make_pack())

    async def read():
        searches = (store.asearch(create_queries(), EMBEDDER, ["3"]) for _ in range(5))
        return await asyncio.gather(
            store.aget_manifest(), store.aget_top_communities(3, 2), *searches
        )

    found = store.search(create_queries(), EMBEDDER, ["3"])
    for _ in range(2):
        assert asyncio.run(read()) == [
            store.get_manifest(),
            store.get_top_communities(3, 2),
            *[found] * 5,
        ]


def test_another_embedder_is_refused(store):
    store.save(make_pack())
    with pytest.raises(PackError, match="embedded with random and the query with other"):
        store.search(create_queries(dimensions=8), "other")


def test_removed_principle_is_not_returned(store):
    store.save(make_pack(60))
    store.save(smaller := make_pack(5, seed=1))
    assert [
        m.principle for m in store.search(create_queries(), EMBEDDER, ["59", "1"])
    ] == smaller.principles


def test_readers_see_the_old_pack_or_the_new(store):
    versions_to_save = [make_pack(seed=seed) for seed in range(2)]
    expected = [
        [p for p, *_ in search_exhaustively(pack, create_queries())] for pack in versions_to_save
    ]
    store.save(versions_to_save[0])
    with ThreadPoolExecutor() as pool:
        saving = pool.submit(
            lambda: [store.save(versions_to_save[i % 2]) for i in (1, 2, 4, 5, 6, 7)]
        )
        while not saving.done():
            assert [m.principle for m in store.search(create_queries(), EMBEDDER)] in expected
            loaded = store.load()
            assert any(is_same_pack(loaded, pack) for pack in versions_to_save)
        saving.result()
    assert store.get_manifest() == versions_to_save[1].manifest


def test_concurrent_saves_leave_one_whole_pack(store):
    versions_to_save = [make_pack(seed=seed) for seed in range(3)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(store.save, versions_to_save))
    assert sum(is_same_pack(store.load(), pack) for pack in versions_to_save) == 1


@pytest.mark.parametrize(
    ("part", "corrupt", "reason"),
    [
        ("communities", lambda rows: rows[:-1], "community '5' is missing"),
        ("principles", lambda rows: [*rows, rows[2]], "principle '2' is duplicated"),
        ("relations", lambda _: [Relation(source="59", target="0", kind="serves")], "entity '59'"),
        ("vectors", lambda rows: rows[1:], "shape"),
        ("vectors", lambda rows: rows * np.nan, "unit length"),
    ],
)
def test_invalid_pack_is_refused_and_the_old_pack_is_kept(store, part, corrupt, reason):
    store.save(pack := make_pack())
    with pytest.raises(PackError, match=reason):
        store.save(replace(pack, **{part: corrupt(getattr(pack, part))}))
    assert is_same_pack(store.load(), pack)
