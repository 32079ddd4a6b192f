"""Read LangChain's `Document` and `GraphDocument`."""

from pathlib import PureWindowsPath
from typing import Any, Protocol, get_args, runtime_checkable

from langchain_core.documents import Document

from kg_builder.loaders.files import parse_untyped_text
from kg_builder.loaders.markdown import parse_markdown
from kg_builder.loaders.principles import add_principles
from kg_builder.loaders.source import ParsedSource, clean_text, normalize_text
from sova_agent.errors import SeedError
from sova_agent.pack import Entity, EntityKind, Relation, RelationKind

_ENTITY_KINDS: dict[str, EntityKind] = {kind: kind for kind in get_args(EntityKind)}
_ENTITY_KINDS |= {"behavior": "behaviour", "action": "behaviour"}
_RELATION_KINDS: dict[str, RelationKind] = {"calls_for": "calls_for", "serves": "serves"}


@runtime_checkable
class GraphDocument(Protocol):
    """The attributes that `langchain_neo4j`'s and `langchain_community`'s classes share."""

    nodes: list[Any]
    relationships: list[Any]
    source: Any


def read_document(document: Document, number: int) -> ParsedSource:
    """Parse `document`, which is named by its `source` metadata, or else by `number`."""
    metadata, text = document.metadata, "\n".join(document.page_content.splitlines())
    # A Windows path splits on both kinds of slash, so this names a file on any system, or a URL.
    name = clean_text(PureWindowsPath(str(metadata.get("source") or "").split("?")[0]).name)
    parsed = ParsedSource(name or f"document {number}")
    blocks = (parse_markdown if name.endswith(".md") else parse_untyped_text)(text, parsed)
    if isinstance(page := metadata.get("page"), int):
        for block in blocks:
            block.source = f"{parsed.label}:page {page + 1}"
    add_principles(blocks, parsed)
    return parsed


def read_graph(graph: GraphDocument, number: int) -> ParsedSource:
    """Parse the text of `graph`, and relate each principle to the nodes that it mentions."""
    parsed = read_document(graph.source or Document(""), number)

    def build_entity(node: Any) -> Entity:
        if not (name := normalize_text(str(node.id), parsed.label)):
            raise SeedError(f"{parsed.label}: a node of its graph has no id.")
        kind = _ENTITY_KINDS.get(node.type.lower(), "situation")
        description = normalize_text(str(node.properties.get("description", "")), parsed.label)
        return Entity(id=f"{kind}:{name}", name=name, kind=kind, description=description)

    ends = [node for edge in graph.relationships for node in (edge.source, edge.target)]
    parsed.entities = list({e.id: e for e in map(build_entity, [*ends, *graph.nodes])}.values())
    for edge in graph.relationships:
        source, target = build_entity(edge.source).id, build_entity(edge.target).id
        kind = _RELATION_KINDS.get(edge.type.lower(), "related_to")
        parsed.relations.append(Relation(source=source, target=target, kind=kind))
    # A mention does not say whether the principle supports or opposes the entity.
    parsed.relations += [
        Relation(source=principle.id, target=node.id, kind="applies_in")
        for principle in parsed.principles
        for node in parsed.entities
        if len(parsed.principles) == 1 or node.name.casefold() in principle.text.casefold()
    ]
    parsed.detail = (
        f"with {len(parsed.entities):,} nodes, {len(graph.relationships):,} relationships"
    )
    return parsed
