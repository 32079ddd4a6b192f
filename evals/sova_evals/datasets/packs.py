"""Builds the packs that suites define, in SoVA's cache directory."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel

from sova_agent.cache import CallCache
from sova_agent.models import get_model_identity
from sova_agent.settings import Settings
from sova_evals.files import write_atomically


@dataclass(frozen=True)
class PackSource:
    """The input of a build. It holds nothing from an evaluation case."""

    name: str
    principles: Sequence[Mapping[str, Any]] = ()
    """Entries in the seed file format."""
    documents: Sequence[str] = ()
    """Markdown documents, which the builder splits into principles."""
    distractors: Path | None = None
    """A seed file of unrelated rules to add."""
    embedder: str | None = None


def build_pack(source: PackSource, model: BaseChatModel | None = None) -> Path:
    """Build a pack. The builder caches its calls and vectors, so only the first build is slow.

    Args:
        source: The principles.
        model: The builder's model, or None for a quick build.

    Returns:
        The pack's directory.

    Raises:
        SeedError: A source is invalid.
    """
    from kg_builder import build

    files = {f"document-{index}.md": text for index, text in enumerate(source.documents, 1)}
    if source.principles:
        lines = (json.dumps(entry, ensure_ascii=False) + "\n" for entry in source.principles)
        files["rules.jsonl"] = "".join(lines)
    distractors = [source.distractors.resolve()] if source.distractors else []
    key = CallCache.compute_key(
        source.name, source.embedder, files, str(distractors), model and get_model_identity(model)
    )
    directory = Settings().cache_dir / "eval-packs" / key[:16]
    for name, text in files.items():
        if not (directory / name).is_file():
            write_atomically(directory / name, text)
    paths = [*(directory / name for name in files), *distractors]
    build(
        paths,
        directory / "pack",
        model=model,
        quick=model is None,
        name=source.name,
        embedder=source.embedder,
    )
    return directory / "pack"
