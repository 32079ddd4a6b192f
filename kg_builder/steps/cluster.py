"""Groups principles into communities: by section, then by hierarchical Leiden over the graph."""

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

import graspologic_native

from kg_builder.steps.embed import iter_neighbours, sort_by_centroid_similarity
from kg_builder.steps.merge import KnowledgeGraph
from sova_agent.embeddings.calibration import CLUSTER_PAIR_SIMILARITY, Calibration
from sova_agent.pack import SECTION_SEPARATOR, Pack, Vectors

MAX_LEVELS = 4
MAX_COMMUNITY_SIZE = 8
"""A Leiden community with more principles is split, while levels remain."""
MAX_SECTION_SIZE = 24
"""A section with more principles and no subsections is split by Leiden."""
_NEIGHBOUR_COUNT = 3
_RANDOM_SEED = 0
_MAX_CHANGED_FRACTION = 0.1

type _LeidenPaths = list[list[int]]
"""For each principle, its cluster number at each level."""


@dataclass(frozen=True)
class Cluster:
    """A community before it has a report."""

    id: str
    level: int
    parent: str | None
    members: list[str]
    """Principle ids, nearest to the centroid first."""
    section: str
    """The heading path that it stands for. Empty for a Leiden cluster."""


def cluster_principles(
    graph: KnowledgeGraph, vectors: Vectors, calibration: Calibration, previous: Pack | None = None
) -> list[Cluster]:
    """Put every principle in one top-level community, and in its sub-communities.

    Args:
        graph: The principles with their entities and relations.
        vectors: One row for each principle.
        calibration: That of the embedder of `vectors`.
        previous: A pack whose Leiden clusters are kept if few principles have changed.

    Returns:
        The clusters, each parent before its children.
    """
    builder = _HierarchyBuilder(graph, vectors, calibration, previous)
    builder.split_by_section(list(range(len(graph.principles))), 0, None)
    return builder.clusters


class _HierarchyBuilder:
    def __init__(
        self,
        graph: KnowledgeGraph,
        vectors: Vectors,
        calibration: Calibration,
        previous: Pack | None,
    ) -> None:
        self.clusters: list[Cluster] = []
        self._graph = graph
        self._vectors = vectors
        self._calibration = calibration
        self._previous = previous
        self._headings = [
            principle.section.split(SECTION_SEPARATOR) if principle.section else []
            for principle in graph.principles
        ]

    def split_by_section(self, rows: list[int], depth: int, parent: Cluster | None) -> None:
        """Group `rows` by their heading at `depth`. A heading that all rows share adds no level."""
        groups: dict[str | None, list[int]] = defaultdict(list)
        for row in rows:
            headings = self._headings[row]
            groups[headings[depth] if depth < len(headings) else None].append(row)
        for heading, group in groups.items():
            if heading is None and depth == 0:
                self._split_by_leiden(group, 0, None)
                continue
            is_oversized = heading is None and len(group) > MAX_SECTION_SIZE
            cluster = parent
            if len(groups) > 1 or (parent is None and heading is None and not is_oversized):
                cluster = self._add_cluster(group, parent, self._get_common_section(group))
            if cluster and cluster.level + 1 >= MAX_LEVELS:
                continue
            if heading is not None:
                self.split_by_section(group, depth + 1, cluster)
            elif is_oversized:
                self._split_by_leiden(group, 0, cluster)

    def _split_by_leiden(self, rows: list[int], depth: int, parent: Cluster | None) -> None:
        paths = self._leiden_paths
        groups: dict[int, list[int]] = defaultdict(list)
        for row in rows:
            # A principle with no edge is a community of its own.
            groups[paths[row][depth] if depth < len(paths[row]) else -1 - row].append(row)
        for group in groups.values():
            # A Leiden level that separates only entities adds no level.
            cluster = parent if parent and len(groups) == 1 else self._add_cluster(group, parent)
            can_split = cluster.level + 1 < MAX_LEVELS and depth + 1 < len(paths[group[0]])
            if can_split and len(group) > MAX_COMMUNITY_SIZE:
                self._split_by_leiden(group, depth + 1, cluster)

    def _add_cluster(self, rows: list[int], parent: Cluster | None, section: str = "") -> Cluster:
        order = sort_by_centroid_similarity(self._vectors[rows])
        members = [self._graph.principles[rows[index]].id for index in order]
        # The id depends on the members alone, so an edit elsewhere does not change it.
        id = "c" + hashlib.sha256("\n".join(sorted(members)).encode()).hexdigest()[:10]
        level, parent_id = (parent.level + 1, parent.id) if parent else (0, None)
        self.clusters.append(Cluster(id, level, parent_id, members, section))
        return self.clusters[-1]

    def _get_common_section(self, rows: list[int]) -> str:
        levels = zip(*(self._headings[row] for row in rows), strict=False)
        common = takewhile(lambda headings: len(set(headings)) == 1, levels)
        return SECTION_SEPARATOR.join(headings[0] for headings in common)

    @cached_property
    def _leiden_paths(self) -> _LeidenPaths:
        return (self._previous and self._reuse_paths(self._previous)) or self._run_leiden()

    def _reuse_paths(self, previous: Pack) -> _LeidenPaths | None:
        """Keep the clusters of `previous`, and add each new principle to that of its nearest.

        One changed edge can change many Leiden clusters, and each of those costs a model call.
        Returns None if too many principles have changed.
        """
        paths_by_id: dict[str, list[int]] = defaultdict(list)
        for number, community in sorted(enumerate(previous.communities), key=lambda c: c[1].level):
            for member in community.principles:
                paths_by_id[member].append(number)
        known = {(p.embedded_text, *p.supports): paths_by_id[p.id] for p in previous.principles}
        paths = [known.get((p.embedded_text, *p.supports), []) for p in self._graph.principles]
        kept_rows = [row for row, path in enumerate(paths) if path]
        if len(kept_rows) < (1 - _MAX_CHANGED_FRACTION) * max(len(paths), len(known)):
            return None
        sizes, kept_vectors = Counter(path[-1] for path in paths if path), self._vectors[kept_rows]
        for row in [row for row, path in enumerate(paths) if not path]:
            cosines = kept_vectors @ self._vectors[row]
            similarity = self._calibration.normalize_pair_similarity(float(cosines.max()))
            if similarity >= CLUSTER_PAIR_SIMILARITY:
                paths[row] = paths[kept_rows[int(cosines.argmax())]]
                sizes[paths[row][-1]] += 1
                if sizes[paths[row][-1]] == 2 * MAX_COMMUNITY_SIZE:
                    return None  # successive edits have made a community that must be split
        return paths

    def _run_leiden(self) -> _LeidenPaths:
        paths: _LeidenPaths = [[] for _ in self._graph.principles]
        if edges := [(*ends, weight) for ends, weight in self._compute_edge_weights().items()]:
            assignments = graspologic_native.hierarchical_leiden(
                edges, max_cluster_size=MAX_COMMUNITY_SIZE + 1, iterations=2, seed=_RANDOM_SEED
            )
            for assignment in sorted(assignments, key=lambda assignment: assignment.level):
                if not assignment.node.startswith("e"):
                    paths[int(assignment.node)].append(assignment.cluster)
        return paths

    def _compute_edge_weights(self) -> dict[tuple[str, str], float]:
        """A principle's node is its row number, and an entity's is "e" and its id."""
        graph = self._graph
        nodes = {principle.id: str(row) for row, principle in enumerate(graph.principles)}
        weights: dict[tuple[str, str], float] = defaultdict(float)
        # An entity with one principle connects nothing, and would bias that principle towards a
        # community of its own.
        links = {(r.source, r.target) for r in graph.relations if r.from_principle}
        unshared = {
            id for id, count in Counter(target for _, target in links).items() if count == 1
        }
        for r in graph.relations:
            if r.target in unshared or (not r.from_principle and r.source in unshared):
                continue
            source = nodes[r.source] if r.from_principle else f"e{r.source}"
            weights[min(source, f"e{r.target}"), max(source, f"e{r.target}")] += r.weight
        # Similar principles are connected even when they share no entity.
        for row, other, cosine in iter_neighbours(self._vectors, _NEIGHBOUR_COUNT):
            similarity = self._calibration.normalize_pair_similarity(cosine)
            if similarity >= CLUSTER_PAIR_SIMILARITY:
                weights[str(min(row, other)), str(max(row, other))] += round(similarity, 2)
        return weights
