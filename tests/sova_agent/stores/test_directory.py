import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from sova_agent.errors import PackError
from sova_agent.stores import DirectoryStore
from sova_agent.stores.directory import files
from sova_agent.stores.directory.store import _remove
from sova_agent.stores.directory.vector_index import MAX_EXACT_VECTORS, VectorIndex
from tests.sova_agent.stores.packs import (
    EMBEDDER,
    create_queries,
    is_same_pack,
    make_pack,
    normalize,
)

PACK = make_pack()
DATA = f"data-{PACK.manifest.digest}"


@pytest.fixture(params=["small", "large"])
def path(request, tmp_path, monkeypatch):
    """A saved pack, without `links.npz` and with it."""
    if request.param == "large":
        monkeypatch.setattr(files, "MAX_PARSED_PRINCIPLES", 0)
    DirectoryStore(tmp_path / "pack").save(PACK)
    return tmp_path / "pack"


def read_tree(path):
    return {file: file.is_file() and file.read_bytes() for file in path.rglob("*")}


def test_open_store_reloads_a_rebuilt_pack(path):
    store = DirectoryStore(path)
    assert store.get_manifest().name == "edition-0"
    DirectoryStore(path).save(new := make_pack(seed=1))
    assert "edition 1" in store.search(create_queries(), EMBEDDER)[0].principle.text
    assert {p.name for p in path.iterdir()} == {"manifest.json", f"data-{new.manifest.digest}"}


def test_read_is_retried_when_a_save_deletes_its_files(path, monkeypatch):
    read_bytes = Path.read_bytes

    def save_first(file):
        monkeypatch.setattr(Path, "read_bytes", read_bytes)
        DirectoryStore(path).save(make_pack(seed=1))
        return read_bytes(file)

    monkeypatch.setattr(Path, "read_bytes", save_first)
    assert DirectoryStore(path).get_manifest().name == "edition-1"


def test_a_large_pack_opens_unparsed_with_the_same_results(tmp_path, monkeypatch):
    DirectoryStore(tmp_path).save(make_pack(files.MAX_PARSED_PRINCIPLES + 1))
    with monkeypatch.context() as patch:
        patch.delattr(files.PackFiles, "_parse_pack")
        found = DirectoryStore(tmp_path).search(create_queries(), EMBEDDER, ["7"])
    next(tmp_path.glob("data-*/links.npz")).unlink()
    assert DirectoryStore(tmp_path).search(create_queries(), EMBEDDER, ["7"]) == found


@pytest.mark.parametrize("query_count", [1, 200])
def test_large_index_never_returns_excluded_rows(query_count):
    vectors = normalize(np.random.default_rng(0).normal(size=(2 * MAX_EXACT_VECTORS, 32)))
    index = VectorIndex(vectors, excluded=np.arange(0, len(vectors), 2))
    rows = index.find(vectors[:query_count], 24)
    assert len(rows) >= 24 and (rows % 2 == 1).all()
    assert set(range(1, query_count, 2)) <= set(rows)


@pytest.mark.parametrize("dimensions", [100, 384])
def test_approximate_search_recall(dimensions):
    rng = np.random.default_rng(0)
    # As embeddings do, these share an offset and vary in fewer directions than they have.
    rows = rng.normal(size=(2 * MAX_EXACT_VECTORS, 48)) @ rng.normal(size=(48, dimensions))
    query_vectors, vectors = np.split(normalize(rows + 2), [20])
    nearest = VectorIndex(vectors.copy(), np.empty(0, dtype=np.int64))
    kept = [
        np.isin(np.argsort(-vectors @ q)[:24], nearest.find(q[None], 24)) for q in query_vectors
    ]
    assert np.mean(kept) > 0.98


@pytest.mark.parametrize(
    ("name", "corrupt", "reason"),
    [
        (f"{DATA}/communities.jsonl", lambda b: b.partition(b"\n")[2], "'top' is missing"),
        (f"{DATA}/principles.jsonl", lambda b: b.replace(b"Rule 7", b"Rule X"), "its digest"),
        (f"{DATA}/relations.jsonl", lambda b: b[:-9], "relations.jsonl: Invalid JSON"),
        (f"{DATA}/vectors.npy", lambda b: b[:-9], "damaged"),
        (f"{DATA}/vectors.npy", lambda b: b"", "damaged"),
        (f"{DATA}/vectors.npy", lambda b: b[:-32] + bytes(32), "unit length"),
        ("manifest.json", lambda b: b.replace(DATA[5:].encode(), b"/../.."), "hexadecimal"),
        ("manifest.json", lambda b: b.replace(DATA[5:].encode(), b"0" * 16), "is missing"),
        ("manifest.json", lambda b: b.replace(b"edition-0", b"renamed"), "its digest"),
        ("manifest.json", lambda b: b[:40], "manifest .* is damaged"),
    ],
)
def test_damage_is_reported_and_save_repairs_it(path, name, corrupt, reason):
    (path / name).write_bytes(corrupt((path / name).read_bytes()))
    with pytest.raises(PackError, match=reason) as raised:
        DirectoryStore(path).get_manifest()
    assert str(path) in str(raised.value)
    DirectoryStore(path).save(PACK)
    assert is_same_pack(DirectoryStore(path).load(), PACK)


@pytest.mark.parametrize("name", ["manifest.json", DATA, f"{DATA}/vectors.npy"])
def test_symlink_out_of_the_pack_is_refused(path, name):
    (path / name).symlink_to(shutil.move(path / name, path.parent / "outside"))
    with pytest.raises(PackError, match=f"points outside itself \\({name}"):
        DirectoryStore(path).get_manifest()


@pytest.mark.parametrize("target", ["outside", "outside/vectors.npy", "outside/absent"])
@pytest.mark.parametrize(
    "name", ["manifest.json", DATA, f"{DATA}/vectors.npy", ".new", ".lock", f"data-{'0' * 16}"]
)
def test_save_never_follows_a_symlink(path, name, target):
    (outside := path.parent / "outside").mkdir()
    (outside / "vectors.npy").write_text("mine")
    _remove(path / name)
    (path / name).symlink_to(path.parent / target)
    DirectoryStore(path).save(PACK)
    assert read_tree(outside) == {outside / "vectors.npy": b"mine"}
    assert is_same_pack(DirectoryStore(path).load(), PACK)


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("into", ["pack", "new/deep/pack"])
def test_a_failed_save_changes_nothing(path, monkeypatch, into, step):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = read_tree(path.parent)
    monkeypatch.setattr(os if step == "fsync" else Path, step, raise_disk_full)
    with pytest.raises(PackError, match="No space left"):
        DirectoryStore(path.parent / into).save(make_pack(seed=1))
    assert read_tree(path.parent) == before


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json"])
def test_unrelated_files_are_not_overwritten(tmp_path, name):
    (tmp_path / name).write_text("{}")
    for path in (tmp_path, tmp_path / name):
        with pytest.raises(PackError, match="is not a pack"):
            DirectoryStore(path).save(PACK)
    assert read_tree(tmp_path) == {tmp_path / name: b"{}"}


def test_files_kept_beside_a_pack_survive_a_rebuild(path):
    (path / "README.md").write_text("mine")
    DirectoryStore(path).save(make_pack(seed=1))
    assert (path / "README.md").read_text() == "mine"
