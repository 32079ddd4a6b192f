"""Renders a pack as one self-contained HTML page."""

import base64
import hashlib
import html
import json
from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files
from itertools import zip_longest
from string import Template
from typing import Any

from sova_agent.pack import Community, Pack

MAX_COMMUNITIES = 2_000
MAX_PRINCIPLES = 5_000
_PRINCIPLE_FIELDS = {
    "id", "source", "section", "examples", "always", "unconditional",
    "tools", "check", "on_violation", "exception_to", "exceptions", "cites",
}  # fmt: skip


def render_page(pack: Pack) -> str:
    """Render the viewer.

    Args:
        pack: For a large pack, only `MAX_COMMUNITIES` and `MAX_PRINCIPLES` are included.

    Returns:
        An HTML document that makes no network request.
    """
    script = _read_asset("graph.js") + _read_asset("page.js")
    style = _read_asset("page.css")
    return Template(_read_asset("page.html")).substitute(
        title=html.escape(pack.manifest.name),
        # "<" is escaped, so that no text can close the script element.
        data=json.dumps(_create_page_data(pack), separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
        style=style,
        script_hash=_hash_for_csp(script),
        style_hash=_hash_for_csp(style),
    )


def _read_asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _hash_for_csp(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _select_principle_ids(communities: Sequence[Community]) -> set[str]:
    """Take each community's first member, then each second, up to `MAX_PRINCIPLES`."""
    selected: set[str] = set()
    for rank in zip_longest(*(community.principles for community in communities)):
        for id in filter(None, rank):
            selected.add(id)
            if len(selected) == MAX_PRINCIPLES:
                return selected
    return selected


def _create_page_data(pack: Pack) -> dict[str, Any]:
    """Create the page's JSON, in which rows refer to each other by index."""
    communities = sorted(pack.communities, key=lambda c: (c.level, -c.size))[:MAX_COMMUNITIES]
    community_row = {community.id: row for row, community in enumerate(communities)}
    selected = _select_principle_ids(communities)
    principles = [principle for principle in pack.principles if principle.id in selected]
    principle_row = {principle.id: row for row, principle in enumerate(principles)}
    entity_row: dict[str, int] = {}
    links = defaultdict(list)
    for relation in pack.relations:
        if relation.from_principle and relation.source in selected:
            row = entity_row.setdefault(relation.target, len(entity_row))
            links[relation.source].append([relation.kind, row])
    entities = {entity.id: entity for entity in pack.entities}
    return {
        **pack.manifest.model_dump(include={"name", "description", "priorities"}),
        "total": {"principles": len(pack.principles), "communities": len(pack.communities)},
        "communities": [
            community.model_dump(include={"title", "rule", "findings", "rating", "size", "section"})
            | {
                "parent": community_row.get(community.parent or ""),
                "members": [principle_row[id] for id in community.principles if id in selected],
            }
            for community in communities
        ],
        "principles": [
            principle.model_dump(include=_PRINCIPLE_FIELDS, exclude_defaults=True)
            | {"text": principle.body, "links": links[principle.id]}
            for principle in principles
        ],
        "entities": [entities[id].model_dump(exclude={"id"}) for id in entity_row],
    }
