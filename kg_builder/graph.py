"""The extraction graph.

read -> extract* -> merge -> link* -> cluster -> report* -> embed -> write

A starred node runs once for each model call, in parallel, and is skipped in a quick build.
"""

import operator
from collections.abc import Callable, Hashable
from typing import Annotated, Any, NotRequired, TypedDict

from langgraph.channels import UntrackedValue
from langgraph.config import get_stream_writer
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Overwrite, Send
from pydantic import BaseModel

from kg_builder.state import Build
from kg_builder.steps.extract import Extraction
from kg_builder.steps.link import RuleLinks
from kg_builder.steps.report import CommunitySummary

MAX_CONCURRENCY = 8

# Not a `type` statement: LangGraph instantiates the annotation for the initial value.
_Replies = list[tuple[str, dict[str, Any]]]
"""Serialized model replies, each with the id of its principle or cluster."""


class BuildInput(TypedDict):
    sources: list[Any]
    """Seed files, directories or built-in names."""
    quick: NotRequired[bool]


class BuildOutput(TypedDict):
    notes: list[str]
    counts: dict[str, int]
    manifest: dict[str, Any]


class BuildState(BuildInput, BuildOutput):
    # The graph and its vectors can take gigabytes, so they are not checkpointed. A build resumes
    # from its call cache instead.
    build: Annotated[Build, UntrackedValue]
    extractions: Annotated[_Replies, operator.add]
    links: Annotated[_Replies, operator.add]
    summaries: Annotated[_Replies, operator.add]


class ModelCallState(TypedDict):
    build: Annotated[Build, UntrackedValue]
    id: str


def create_builder(
    start: Callable[[BuildInput], Build],
) -> CompiledStateGraph[Any, None, Any, Any]:
    """Compile the extraction graph.

    Args:
        start: Reads a run's sources, and selects its model and destination.

    Returns:
        A graph from `BuildInput` to `BuildOutput`. Its `custom` stream has `{"notes": [...]}`, and
        for each step `{"step": name, "total": count}` and then `{"step": name, "advance": count}`.
    """

    def read_sources(build_input: BuildInput) -> dict[str, Any]:
        build = start(build_input)
        get_stream_writer()({"notes": build.notes})
        cleared = {key: Overwrite([]) for key in ("extractions", "links", "summaries")}
        return {"build": build, "notes": build.notes, **cleared}

    graph = StateGraph(BuildState, input_schema=BuildInput, output_schema=BuildOutput)

    def add_model_node(
        previous: str,
        name: str,
        following: str,
        key: str,
        get_ids: Callable[[Build], list[str]],
        request: Callable[[Build, str], BaseModel],
    ) -> None:
        def route_calls(state: BuildState) -> list[Send] | Hashable:
            if not (ids := get_ids(state["build"])):
                return following
            _emit_progress(name, total=len(ids))
            return [Send(name, ModelCallState(build=state["build"], id=id)) for id in ids]

        def call_model(state: ModelCallState) -> dict[str, _Replies]:
            reply = request(state["build"], state["id"])
            _emit_progress(name, advance=1)
            return {key: [(state["id"], reply.model_dump())]}

        graph.add_node(name, call_model)
        graph.add_conditional_edges(previous, route_calls, [name, following])
        graph.add_edge(name, following)

    graph.add_node("read", read_sources)  # type: ignore[arg-type]
    graph.add_node("merge", _merge_extractions)
    graph.add_node("cluster", _cluster_principles)
    graph.add_node("embed", _embed_remaining_texts)
    graph.add_node("write", _write_pack)
    graph.add_edge(START, "read")
    add_model_node(
        "read",
        "extract",
        "merge",
        "extractions",
        Build.get_ids_to_extract,
        Build.request_extraction,
    )
    add_model_node("merge", "link", "cluster", "links", Build.get_ids_to_link, Build.request_links)
    add_model_node(
        "cluster", "report", "embed", "summaries", Build.get_ids_to_report, Build.request_summary
    )
    graph.add_edge("embed", "write")
    graph.add_edge("write", END)
    return graph.compile(name="kg_builder").with_config(max_concurrency=MAX_CONCURRENCY)


def _merge_extractions(state: BuildState) -> dict[str, Any]:
    build = state["build"]
    _embed_texts("embed principles", build, [p.embedded_text for p in build.seed.principles])
    graph = build.merge_extractions(_parse_replies(state["extractions"], Extraction))
    return {"counts": {"entities": len(graph.entities), "relations": len(graph.relations)}}


def _cluster_principles(state: BuildState) -> dict[str, Any]:
    _emit_progress("cluster", total=1)
    state["build"].complete_principles(_parse_replies(state["links"], RuleLinks))
    clusters = state["build"].cluster_principles()
    _emit_progress("cluster", advance=1)
    return {"counts": {**state["counts"], "communities": len(clusters)}}


def _embed_remaining_texts(state: BuildState) -> dict[str, Any]:
    texts = state["build"].get_embedded_texts()
    _embed_texts("embed the rest", state["build"], texts)
    return {"counts": {**state["counts"], "vectors": len(texts)}}


def _write_pack(state: BuildState) -> dict[str, Any]:
    pack = state["build"].write_pack(_parse_replies(state["summaries"], CommunitySummary))
    return {"manifest": pack.manifest.model_dump()}


def _parse_replies[Schema: BaseModel](replies: _Replies, schema: type[Schema]) -> dict[str, Schema]:
    return {id: schema.model_validate(fields) for id, fields in replies}


def _embed_texts(step: str, build: Build, texts: list[str]) -> None:
    def on_batch(size: int) -> None:
        build.raise_if_cancelled()
        _emit_progress(step, advance=size)

    _emit_progress(step, total=len(build.embeddings.find_missing(texts)))
    build.embeddings.get_vectors(texts, on_batch)


def _emit_progress(step: str, **event: int) -> None:
    get_stream_writer()({"step": step, **event})
