"""Assembles the manifest and the communities of a finished build."""

import textwrap
from collections.abc import Iterator, Sequence

from kg_builder.seed import Seed
from kg_builder.steps.cluster import Cluster
from kg_builder.steps.embed import EmbeddingCache, sort_by_centroid_similarity
from kg_builder.steps.report import CommunitySummary
from sova_agent.pack import SECTION_SEPARATOR, Community, Manifest, Principle
from sova_agent.text import estimate_tokens

MAX_UNCONDITIONAL_IDS = 200
_MAX_TITLE_LENGTH = 80


def create_manifest(
    seed: Seed, principles: Sequence[Principle], embeddings: EmbeddingCache, model: str | None
) -> Manifest:
    """Create a pack's manifest, without its counts and digest.

    Args:
        seed: What was read from the sources.
        principles: The final principles, in source order.
        embeddings: Holds the vectors of `principles`.
        model: The chat model's name, or None for a quick build.

    Returns:
        The manifest.
    """
    inlined = [p for p in principles if p.inline and not p.always]
    return Manifest(
        name=seed.name,
        description=seed.description,
        stance=seed.stance,
        priorities=seed.as_defined(seed.priorities),
        meanings={name: value.means for name, value in seed.values.items() if value.means},
        cues={name: value.when for name, value in seed.values.items() if value.when},
        exemplars=list(_iter_exemplar_ids(seed, principles, embeddings)),
        always=[p for p in principles if p.always],
        inline_tokens=sum(estimate_tokens(p.text) for p in inlined),
        unconditional=[p.id for p in inlined if p.unconditional][:MAX_UNCONDITIONAL_IDS],
        enforced=[p.id for p in principles if p.tools or p.check or p.on_violation],
        seed_hash=seed.hash,
        model=model,
        embedder=embeddings.embedder.name,
        dimensions=embeddings.get_vectors([principles[0].embedded_text]).shape[1],
    )


def create_community(cluster: Cluster, summary: CommunitySummary) -> Community:
    """Combine a cluster with its summary.

    Args:
        cluster: The members and the position in the hierarchy.
        summary: The report. A section's heading replaces its title.

    Returns:
        The community.
    """
    heading = cluster.section.rpartition(SECTION_SEPARATOR)[2]
    if len(heading) > _MAX_TITLE_LENGTH:
        heading = textwrap.wrap(heading, _MAX_TITLE_LENGTH)[0] + "..."
    return Community(
        id=cluster.id,
        level=cluster.level,
        parent=cluster.parent,
        title=heading or summary.title,
        rule=summary.rule,
        rating=summary.rating,
        findings=[summary.findings] if summary.findings else [],
        size=len(cluster.members),
        section=cluster.section,
        principles=cluster.members,
    )


def _iter_exemplar_ids(
    seed: Seed, principles: Sequence[Principle], embeddings: EmbeddingCache
) -> Iterator[str]:
    """For each value with a cue or a priority, the principle nearest to its centroid."""
    priorities = seed.as_defined(seed.priorities)
    for name, value in seed.values.items():
        members = [p for p in principles if name in p.supports and not p.always]
        if members and (value.when or name in priorities):
            vectors = embeddings.get_vectors([p.embedded_text for p in members])
            yield members[sort_by_centroid_similarity(vectors)[0]].id
