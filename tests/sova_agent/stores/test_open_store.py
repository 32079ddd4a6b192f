import asyncio
from pathlib import Path

import pytest

import kg_builder
from sova_agent import create_sova
from sova_agent.errors import PackError
from sova_agent.pack import FORMAT_VERSION, Check
from sova_agent.stores import DirectoryStore, open_store
from tests.sova_agent.stores.packs import STORED, is_same_pack, make_pack


class MinimalStore:
    """Implements the `Store` protocol and nothing else."""

    def __init__(self, path):
        self.directory = DirectoryStore(path)

    def get_manifest(self):
        return self.directory.get_manifest()

    def search(self, query, embedder, include=()):
        return self.directory.search(query, embedder, include)

    def get_principles(self, ids=None):
        return self.directory.get_principles(ids)


def test_minimal_store_serves_an_agent_sync_and_async(desk):
    graph = create_sova(pack=MinimalStore(desk), mode="fast", answer=False)
    request = {"messages": [("user", "My kettle arrived broken. Can I have a refund?")]}
    for result in (graph.invoke(request), asyncio.run(graph.ainvoke(request))):
        assert result["guidance"]["principles"][0]["id"] == "refunds"


def test_minimal_store_is_refused_as_a_build_destination(desk):
    with pytest.raises(PackError, match=r"needs `save`.*MinimalStore a subclass of .*BaseStore"):
        kg_builder.build("maslow", MinimalStore(desk), quick=True)


def test_object_that_is_not_a_store_is_refused():
    with pytest.raises(PackError, match=r"pack is a dict.*get_manifest, search and get_principles"):
        open_store({})


def test_pack_directory_with_a_built_in_name_is_ambiguous(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("maslow").mkdir()
    built_in = open_store("maslow")
    DirectoryStore("maslow").save(make_pack())
    with pytest.raises(PackError, match=r"'maslow' is ambiguous.*'\./maslow'"):
        open_store("maslow")
    for pack in ("./maslow", Path("maslow")):
        assert open_store(pack).get_manifest().name == "edition-0"
    monkeypatch.chdir(built_in.path.parent)
    assert open_store("maslow") is built_in


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_stored_pack_opens_and_keeps_its_digest_when_copied(version, tmp_path):
    store = open_store(STORED / f"pack-{version}")
    pack = store.load()
    assert pack.manifest.format_version == version
    assert store.search(pack.vectors[:1], pack.manifest.embedder)[0].principle.id == "refunds"
    DirectoryStore(tmp_path).save(pack)
    assert is_same_pack(DirectoryStore(tmp_path).load(), pack)


def test_stored_format_3_pack_keeps_its_fields():
    pack = open_store(STORED / "pack-3").load()
    refunds, clearance, returns, _, _ = pack.principles
    assert (refunds.check, refunds.on_violation) == (Check(after_tools=["get_order"]), "block")
    assert (refunds.exceptions, clearance.exception_to) == (["clearance"], ["refunds"])
    assert (returns.cites, returns.parts[0][:8]) == (["refunds"], "Returns:")
    assert (pack.manifest.enforced, pack.manifest.unconditional) == (["refunds"], ["no-emoji"])
    assert "Desk > Refunds" in {community.section for community in pack.communities}
