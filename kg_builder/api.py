"""The Python API of the builder."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from pathlib import Path
from typing import Any

from langchain_core.runnables.config import RunnableConfig, ensure_config, var_child_runnable_config

from kg_builder.graph import BuildInput, create_builder
from kg_builder.loaders import read_sources
from kg_builder.model_client import CachedModelClient
from kg_builder.state import Build
from kg_builder.steps.choose_embedder import choose_embedder
from kg_builder.steps.embed import EmbeddingCache
from sova_agent.embeddings import EmbedderLike, resolve_embedder
from sova_agent.errors import PackError
from sova_agent.models import ModelLike, resolve_model
from sova_agent.pack import Pack
from sova_agent.stores import BaseStore, DirectoryStore, open_store


def start_build(
    sources: Sequence[Any],
    out: str | Path | BaseStore,
    *,
    model: ModelLike = None,
    quick: bool = False,
    name: str | None = None,
    column: str | None = None,
    embedder: EmbedderLike | None = None,
) -> Build:
    """Read the sources and validate the destination, before any model call.

    Takes the arguments of `build`, and raises its errors.

    Returns:
        The state for a run of the graph from `create_builder`.
    """
    store = (
        DirectoryStore(Path(out).expanduser()) if isinstance(out, str | Path) else open_store(out)
    )
    store.require_writable()
    reading = read_sources(sources, column=column, name=name)
    previous = None
    with suppress(PackError):  # there is none yet, or it is damaged and about to be replaced
        previous = store.load()
    client = None if quick else CachedModelClient(resolve_model(model))
    previous_embedder = previous.manifest.embedder if previous else None
    notes: list[str] = []
    if embedder is None or isinstance(embedder, str):
        embedder, notes = choose_embedder(reading.seed.principles, embedder, previous_embedder)
    embeddings = EmbeddingCache(resolve_embedder(embedder), previous)
    return Build(reading.seed, reading.notes + notes, store, embeddings, client, previous)


def build(
    sources: Sequence[Any] | str | Path,
    out: str | Path | BaseStore,
    *,
    model: ModelLike = None,
    quick: bool = False,
    name: str | None = None,
    column: str | None = None,
    embedder: EmbedderLike | None = None,
    on_progress: Callable[[dict[str, Any]], None] | None = None,
) -> Pack:
    """Build a pack, replacing the one in `out` atomically.

    Args:
        sources: Files, directories, packs, built-in names, `Document`s or `GraphDocument`s.
        out: A directory or a store.
        model: The chat model. Default: `SOVA_MODEL`, then the embedded model.
        quick: Make no model call.
        name: The pack's name. Default: the one that the sources give.
        column: The column of a table that holds the rules.
        embedder: A fastembed model name, an `Embedder` or LangChain `Embeddings`. Default: that
            of the pack in `out`, else an English model, or a multilingual one if the principles
            need it.
        on_progress: Called with each event of the graph's `custom` stream.

    Returns:
        The pack that was written.

    Raises:
        SeedError: If a source is invalid.
        PackError: If `out` cannot be written, or holds something other than a pack.
        ModelError: If the chat model or the embedder fails.
    """
    source_list = [sources] if isinstance(sources, str | Path) else list(sources)
    state = start_build(
        source_list, out, model=model, quick=quick, name=name, column=column, embedder=embedder
    )
    emit_event = on_progress or (lambda _: None)

    def run_graph() -> None:
        # Called inside another graph's node, the build must not become that graph's subgraph.
        var_child_runnable_config.set(RunnableConfig(callbacks=ensure_config().get("callbacks")))
        for event in create_builder(lambda _: state).stream(
            BuildInput(sources=[]), stream_mode="custom"
        ):
            emit_event(event)

    # The graph runs in a thread: on KeyboardInterrupt, LangGraph would finish every queued call.
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(copy_context().run, run_graph).result()
        except KeyboardInterrupt:
            state.is_cancelled = True
            emit_event({"notes": ["Stopping once the calls in flight are in."]})
            raise
    return state.pack
