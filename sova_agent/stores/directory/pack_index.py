"""One version of a pack in memory. A row is parsed only when it is requested."""

from collections.abc import Sequence

from sova_agent.pack import Community, Manifest, Principle, Report, Vectors
from sova_agent.stores.base import NEAREST_COUNT, Match, TopCommunities
from sova_agent.stores.directory.vector_index import VectorIndex
from sova_agent.stores.graph_index import GraphIndex


class PackIndex:
    """Answers the read methods of `BaseStore`.

    Args:
        manifest: The version's manifest.
        principles: The lines of `principles.jsonl`.
        communities: The lines of `communities.jsonl`.
        graph: The row numbers that connect them.
        vectors: All vectors. They are normalized in place.
    """

    def __init__(
        self,
        manifest: Manifest,
        principles: list[bytes],
        communities: list[bytes],
        graph: GraphIndex,
        vectors: Vectors,
    ) -> None:
        self.manifest = manifest
        self._principles = principles
        self._communities = communities
        self._graph = graph
        self._vector_index = VectorIndex(vectors, graph.excluded)
        self._reports: dict[int, Report] = {}

    def search(self, query: Vectors, include: Sequence[str]) -> list[Match]:
        rows = set(self._find_principles(include))
        for vector_row in self._vector_index.find(query, NEAREST_COUNT).tolist():
            rows.update(self._graph.get_principle_rows(vector_row))
        return [self._create_match(row) for row in sorted(rows)]

    def get_principles(self, ids: Sequence[str] | None) -> list[Principle]:
        if ids is None:
            return [Principle.model_validate_json(line) for line in self._principles]
        return list(self._find_principles(ids).values())

    def get_top_communities(self, limit: int, members: int) -> TopCommunities:
        communities = []
        for row in self._graph.top[:limit].tolist():
            ids = Community.model_validate_json(self._communities[row]).principles[:members]
            by_id = {principle.id: principle for principle in self.get_principles(ids)}
            communities.append((self._get_report(row), [by_id[id] for id in ids]))
        return communities

    def _find_principles(self, ids: Sequence[str]) -> dict[int, Principle]:
        """Return the principles of `ids` by row, in row order."""
        requested = set(ids)
        parsed = {row: self._parse_principle(row) for row in self._graph.find_by_id_hash(requested)}
        return {row: principle for row, principle in parsed.items() if principle.id in requested}

    def _create_match(self, row: int) -> Match:
        graph, vectors = self._graph, self._vector_index.vectors
        return Match(
            self._parse_principle(row),
            self._get_report(graph.community[row]),
            vectors[[row, *graph.get_text_rows(row)]],
            vectors[graph.get_situation_rows(row)],
        )

    def _parse_principle(self, row: int) -> Principle:
        return Principle.model_validate_json(self._principles[row])

    def _get_report(self, row: int) -> Report:
        # Cached, because the line lists every member.
        if row not in self._reports:
            self._reports[row] = Report.model_validate_json(self._communities[row])
        return self._reports[row]
