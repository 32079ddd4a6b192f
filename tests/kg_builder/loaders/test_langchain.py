from types import SimpleNamespace

from langchain_core.documents import Document

from kg_builder.loaders import read_sources


def test_document_location_omits_directory():
    documents = [
        Document("Be kind.", metadata={"source": "/home/me/a.pdf", "page": 2}),
        Document("Be fair.\nBe brief."),
    ]
    sources = [p.source for p in read_sources(documents).seed.principles]
    assert sources == ["a.pdf:page 3", "document 2:1", "document 2:2"]


def test_graph_document_adds_entities_and_relations():
    grief = SimpleNamespace(id="Grief", type="Event", properties={"description": "a loss"})
    listen = SimpleNamespace(id="listen", type="Behavior", properties={})
    edge = SimpleNamespace(source=grief, target=listen, type="CALLS_FOR")
    text = Document("In grief, stay close.\nPay your debts.")
    seed = read_sources([SimpleNamespace(nodes=[grief], relationships=[edge], source=text)]).seed
    assert [e.text for e in seed.entities] == ["Grief: a loss", "listen"]
    assert [(r.source, r.kind, r.target) for r in seed.relations] == [
        ("situation:Grief", "calls_for", "behaviour:listen"),
        (seed.principles[0].id, "applies_in", "situation:Grief"),
    ]
