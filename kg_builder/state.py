"""The state of one build, with a method for each node of the extraction graph."""

from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace

from langchain_core.messages import BaseMessage
from pydantic import BaseModel

from kg_builder.model_client import CachedModelClient
from kg_builder.seed import Seed
from kg_builder.steps.cluster import Cluster, cluster_principles
from kg_builder.steps.derive import derive_fields
from kg_builder.steps.embed import EmbeddingCache
from kg_builder.steps.extract import Extraction, create_extraction_prompt
from kg_builder.steps.link import RuleLinks, apply_links, create_link_prompt, find_link_candidates
from kg_builder.steps.merge import KnowledgeGraph, find_nearest_values, merge_extractions
from kg_builder.steps.report import CommunitySummary, create_report_prompt, summarize_without_model
from kg_builder.steps.write import create_community, create_manifest
from sova_agent.embeddings.calibration import get_calibration
from sova_agent.errors import ReplyError
from sova_agent.pack import Pack, Principle, Vectors, iter_embedded_texts
from sova_agent.stores import BaseStore


class Build:
    """A build in progress. Its methods are called in the order in which they are defined.

    Args:
        seed: What was read from the sources.
        notes: Lines for the user on what was read and left out.
        store: The destination.
        embeddings: Embeds the pack's texts.
        client: Makes the model calls. None in a quick build.
        previous: The pack that `store` holds now, if any.
    """

    pack: Pack
    """Set by `write_pack`."""
    is_cancelled = False

    def __init__(
        self,
        seed: Seed,
        notes: list[str],
        store: BaseStore,
        embeddings: EmbeddingCache,
        client: CachedModelClient | None,
        previous: Pack | None,
    ) -> None:
        self.seed, self.notes, self.embeddings = seed, notes, embeddings
        self._store, self._client = store, client
        self._model = client.model if client else None
        # Reusing clusters only saves something if their reports are cached for this model.
        has_same_model = previous and client and previous.manifest.model == client.model
        self._previous = previous if has_same_model else None
        self._set_graph(KnowledgeGraph(seed.principles, [], []))
        self._extractions: Mapping[str, Extraction] = {}
        self._link_candidates: dict[str, list[Principle]] = {}
        self._clusters: dict[str, Cluster] = {}

    def raise_if_cancelled(self) -> None:
        """Raise `CancelledError` if `is_cancelled` is set."""
        if self.is_cancelled:
            raise CancelledError

    def get_ids_to_extract(self) -> list[str]:
        """Return the principles that need an extraction call."""
        return list(self._principles) if self._client else []

    def request_extraction(self, id: str) -> Extraction:
        """Call the model for the principle `id`. Raises `ReplyError` if the reply is invalid."""
        principle = self._principles[id]
        return self._request(create_extraction_prompt(principle), Extraction, principle.source)

    def merge_extractions(self, extractions: Mapping[str, Extraction]) -> KnowledgeGraph:
        """Create the graph from `extractions`, by principle id, or from embeddings if empty."""
        nearest_values = [] if extractions else find_nearest_values(self.seed, self.embeddings)
        self._set_graph(merge_extractions(self.seed, extractions, nearest_values))
        self._extractions = extractions
        unlinked_ids = {
            id
            for id, extraction in extractions.items()
            # `inline: false` declares that a file's principles are independent.
            if extraction.needs_other_rule
            and (principle := self._principles[id]).inline
            and not (principle.exception_to or principle.cites)
        }
        self._link_candidates = find_link_candidates(
            self._graph.principles, self._get_principle_vectors(), unlinked_ids
        )
        return self._graph

    def get_ids_to_link(self) -> list[str]:
        """Return the principles that need a link call."""
        return list(self._link_candidates)

    def request_links(self, id: str) -> RuleLinks:
        """Call the model for the principle `id`. Raises `ReplyError` if the reply is invalid."""
        principle = self._principles[id]
        prompt = create_link_prompt(principle, self._link_candidates[id])
        return self._request(prompt, RuleLinks, principle.source)

    def complete_principles(self, links: Mapping[str, RuleLinks]) -> None:
        """Apply `links`, by principle id, and compute the derived fields."""
        apply_links(self._graph.principles, self._link_candidates, links)
        general_ids = {id for id, extraction in self._extractions.items() if extraction.every_reply}
        principles = derive_fields(self._graph.principles, general_ids)
        self._set_graph(replace(self._graph, principles=principles))

    def cluster_principles(self) -> list[Cluster]:
        """Create the clusters, and set each principle's `community`."""
        calibration = get_calibration(self.embeddings.embedder)
        vectors = self._get_principle_vectors()
        clusters = cluster_principles(self._graph, vectors, calibration, self._previous)
        self._clusters = {cluster.id: cluster for cluster in clusters}
        for cluster in clusters:  # children follow their parents, so the smallest is set last
            for member in cluster.members:
                self._principles[member].community = cluster.id
        return clusters

    def get_ids_to_report(self) -> list[str]:
        """Return the clusters that need a report call: those with several members."""
        return [id for id, c in self._clusters.items() if self._client and len(c.members) > 1]

    def request_summary(self, id: str) -> CommunitySummary:
        """Call the model for the cluster `id`. Raises `ReplyError` if the reply is invalid."""
        members = self._get_members(id)
        location = f"The community of {members[0].source}"
        return self._request(create_report_prompt(members), CommunitySummary, location)

    def get_embedded_texts(self) -> list[str]:
        """Return the text of each vector of the pack, in row order."""
        return list(iter_embedded_texts(self._graph.principles, self._graph.entities))

    def write_pack(self, summaries: Mapping[str, CommunitySummary]) -> Pack:
        """Save the pack, with `summaries` by cluster id. Raises `PackError` if the store fails."""
        graph = self._graph
        communities = [
            create_community(
                cluster, summaries.get(id) or summarize_without_model(self._get_members(id))
            )
            for id, cluster in self._clusters.items()
        ]
        manifest = create_manifest(self.seed, graph.principles, self.embeddings, self._model)
        vectors = self.embeddings.get_vectors(self.get_embedded_texts())
        self.pack = Pack(
            manifest, graph.principles, graph.entities, graph.relations, communities, vectors
        ).with_digest()
        self.raise_if_cancelled()
        self._store.save(self.pack)
        return self.pack

    def _set_graph(self, graph: KnowledgeGraph) -> None:
        self._graph = graph
        self._principles = {principle.id: principle for principle in graph.principles}

    def _get_principle_vectors(self) -> Vectors:
        return self.embeddings.get_vectors([p.embedded_text for p in self._graph.principles])

    def _get_members(self, cluster_id: str) -> list[Principle]:
        return [self._principles[member] for member in self._clusters[cluster_id].members]

    def _request[Schema: BaseModel](
        self, prompt: Sequence[BaseMessage], schema: type[Schema], location: str
    ) -> Schema:
        assert self._client
        self.raise_if_cancelled()
        try:
            return self._client.request(prompt, schema)
        except ReplyError as error:
            raise ReplyError(
                f"{location}: {error}. Nothing was written. Run again, use a stronger --model, or "
                "build with --quick."
            ) from error
