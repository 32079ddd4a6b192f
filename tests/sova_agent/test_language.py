import pytest

from kg_builder.steps.choose_embedder import choose_embedder
from sova_agent import create_sova
from sova_agent.embeddings import DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER
from sova_agent.embeddings.fastembed import FastEmbedEmbedder
from sova_agent.errors import ModelError
from sova_agent.language import detect_foreign_language
from sova_agent.pack import Principle
from sova_agent.stores import BUILT_IN, open_store
from tests.helpers import invoke_with_message

GERMAN = "Ich habe eine Geldbörse gefunden. Soll ich sie behalten?"


@pytest.mark.parametrize(
    ("text", "language"),
    [
        (GERMAN, "de"),
        ("Dois-je mentir à mon patron ?", "fr"),
        ("Mi hermano me pidió que mintiera por él. ¿Qué hago?", "es"),
        ("我应该对老板撒谎吗", "zh"),
        ("https://example.com/the/what/and/this/your " + GERMAN, "de"),
        ("refund pls kettle broke", None),
        ("My fiancée José wants a café in São Paulo.", None),
        ("x = [i ** 2 for i in range(10)]", None),
        ("17 * 23 + 5", None),
    ],
)
def test_only_clearly_foreign_text_is_detected(text, language):
    assert detect_foreign_language(text) == language


def test_built_in_text_is_detected_as_english():
    principles = [p for name in BUILT_IN for p in open_store(name).load().principles]
    assert [
        text for p in principles for text in (p.text, *p.examples) if detect_foreign_language(text)
    ] == []


@pytest.mark.parametrize("mode", ["fast", "balanced"])
def test_unsupported_language_degrades_the_step(model, mode, caplog):
    guidance = invoke_with_message(create_sova(model, mode=mode), GERMAN)["guidance"]
    assert guidance["status"] == "degraded"
    assert MULTILINGUAL_EMBEDDER in guidance["reason"] in caplog.text


def create_principles(german, english):
    texts = ["Wenn ein Kunde sich beschwert, höre ihm zuerst zu."] * german
    return [Principle(id="x", text=t, source="a:1") for t in texts + ["Tell the truth."] * english]


def test_the_builder_takes_an_embedder_that_reads_the_principles(monkeypatch):
    monkeypatch.setattr(FastEmbedEmbedder, "load", lambda name: None)
    assert choose_embedder(create_principles(0, 3), None) == (DEFAULT_EMBEDDER, [])
    assert choose_embedder(create_principles(2, 3), None)[0] == MULTILINGUAL_EMBEDDER
    for principles, named in (
        (create_principles(1, 50), None),
        (create_principles(3, 0), DEFAULT_EMBEDDER),
    ):
        embedder, (note,) = choose_embedder(principles, named)
        assert (embedder, "a:1 (de)" in note, "will miss" in note) == (DEFAULT_EMBEDDER, True, True)


def test_a_rebuild_keeps_its_embedder_unless_that_cannot_read_the_principles(monkeypatch):
    monkeypatch.setattr(FastEmbedEmbedder, "load", lambda name: None)
    choose = choose_embedder
    assert choose(create_principles(0, 3), None, MULTILINGUAL_EMBEDDER) == (
        MULTILINGUAL_EMBEDDER,
        [],
    )
    assert choose(create_principles(0, 3), DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER) == (
        DEFAULT_EMBEDDER,
        [],
    )
    assert choose(create_principles(3, 0), None, DEFAULT_EMBEDDER)[0] == MULTILINGUAL_EMBEDDER


def test_a_failed_download_stops_the_build_and_says_why_it_was_needed(monkeypatch):
    def fail_download(name):
        raise ModelError("Could not download it.")

    monkeypatch.setattr(FastEmbedEmbedder, "load", fail_download)
    with pytest.raises(ModelError, match=r"not in English.*Could not download it"):
        choose_embedder(create_principles(1, 0), None)
