"""Selects a fastembed model that supports the principles' language."""

from collections.abc import Sequence

from sova_agent.embeddings import DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER, is_english_only
from sova_agent.embeddings.fastembed import FastEmbedEmbedder
from sova_agent.errors import ModelError
from sova_agent.language import detect_foreign_language
from sova_agent.pack import Principle


def choose_embedder(
    principles: Sequence[Principle], requested: str | None, previous: str | None = None
) -> tuple[str, list[str]]:
    """Select and load the embedder.

    Args:
        principles: The principles to embed.
        requested: The model that the user named, which is always used.
        previous: The embedder of the pack being replaced. It is kept if it supports the language.

    Returns:
        The model's name, and notes for the user.

    Raises:
        ModelError: If the model is unknown or cannot be downloaded.
    """
    embedder = requested or previous or DEFAULT_EMBEDDER
    checked = principles if is_english_only(embedder) else []
    notes = []
    if non_english := [
        (p, language) for p in checked if (language := detect_foreign_language(p.text))
    ]:
        first, language = non_english[0]
        finding = (
            f"{len(non_english)} of {len(principles)} principles are not in English, such as "
            f"{first.source} ({language})."
        )
        if requested or len(non_english) < len(principles) / 10:
            advice = f"Build with --embedder {MULTILINGUAL_EMBEDDER}."
            notes = [f"{finding} The English embedder will miss them. {advice}"]
        else:
            embedder, notes = MULTILINGUAL_EMBEDDER, [f"{finding} Using {MULTILINGUAL_EMBEDDER}."]
    try:
        FastEmbedEmbedder(embedder).load()
    except ModelError as error:
        raise ModelError(" ".join([*notes, str(error)])) from error
    return embedder, notes
