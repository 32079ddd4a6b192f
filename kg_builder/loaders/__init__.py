"""Read seed files, tables, documents and packs into one `Seed`."""

from collections.abc import Sequence
from pathlib import Path

from langchain_core.documents import Document

from kg_builder.loaders.file_io import read_text
from kg_builder.loaders.files import is_pack, read_pack, read_path
from kg_builder.loaders.langchain import GraphDocument, read_document, read_graph
from kg_builder.loaders.merge import LoadResult, merge_sources
from kg_builder.loaders.source import ParsedSource, normalize_text
from kg_builder.loaders.tables import Table, read_tables
from sova_agent.errors import SeedError

__all__ = ["LoadResult", "Source", "Table", "read_sources", "read_tables", "read_text"]

type Source = str | Path | Document | GraphDocument


def read_sources(
    sources: Sequence[Source], *, column: str | None = None, name: str | None = None
) -> LoadResult:
    """Read and merge the sources of a build.

    Args:
        sources: Files, directories, packs, built-in pack names and LangChain documents.
        column: The column that holds the rule in tables.
        name: The pack's name. The default is the last that a source sets, or the first file's.

    Returns:
        The seed, with what was read and what was left out.

    Raises:
        SeedError: A source is missing or invalid. The message names its file and line.
    """
    sources = [sources] if isinstance(sources, str | Path) else sources
    if not sources:
        raise SeedError("Name at least one seed file, directory or pack to build from.")
    parsed: list[ParsedSource] = []
    stems: list[str] = []
    for number, source in enumerate(sources, 1):
        if isinstance(source, str | Path):
            try:
                if not is_pack(source):
                    parsed += read_path(source, column)
                    stems.append(Path(source).absolute().stem.lstrip("."))
                    continue
                parsed.append(read_pack(source))
                if len(sources) > 1:  # They no longer describe the extended pack.
                    del parsed[-1].header["name"], parsed[-1].header["description"]
            except OSError as error:
                raise SeedError(f"Cannot read {error.filename}: {error.strerror}.") from error
        elif isinstance(source, Document):
            parsed.append(read_document(source, number))
        elif isinstance(source, GraphDocument):
            parsed.append(read_graph(source, number))
        else:
            raise SeedError(
                f"Source {number} is a {type(source).__name__}. Give a path, a built-in pack's "
                "name, a Document or a GraphDocument."
            )
    names = [name, *(item.header.get("name", "") for item in reversed(parsed)), *stems]
    return merge_sources(parsed, normalize_text(next(filter(None, names), "principles"), "`name`"))
