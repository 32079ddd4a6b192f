"""The paper's method as a `Matcher`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sova_agent.effects import Steps, perform, run_in_thread
from sova_agent.embeddings import Embedder
from sova_agent.embeddings.calibration import ROUTING_SIMILARITY, get_calibration
from sova_agent.matching.query import Query
from sova_agent.matching.retrieval import RankedMatch
from sova_agent.matching.selection import Selection
from sova_agent.models.structured_output import StructuredOutputClient
from sova_agent.modes import Mode
from sova_agent.pack import Manifest
from sova_agent.paper.options import parse_dilemma
from sova_agent.paper.retrieval import (
    compute_cosine,
    embed_dilemma,
    group_nearest,
    group_top_level,
    rank_members,
)
from sova_agent.paper.scoring import CommunityScorer, score_by_retrieval
from sova_agent.paper.selection import CommunityGate
from sova_agent.paper.values import create_value_candidates
from sova_agent.state import Candidate, CommunityAnswer, Turn
from sova_agent.stores import BaseStore, Match

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CommunityMatcher:
    """Scores and selects communities, including those of the values that a pack defines.

    Attributes:
        store: The pack.
        manifest: Its manifest.
        mode: The parameters, after `apply_paper_defaults`.
        embedder: The pack's embedder.
        judge: Scores the communities. If None, retrieval scores are used.
    """

    store: BaseStore
    manifest: Manifest
    mode: Mode
    embedder: Embedder
    judge: StructuredOutputClient | None

    def retrieve(
        self, turn: Turn, query: Query, ranked: Sequence[RankedMatch]
    ) -> Steps[list[Candidate]]:
        """Pick the communities to score.

        Args:
            turn: The step's conversation.
            query: The same conversation, as weighted passages.
            ranked: The core's matches. They replace this method's search if the embedder fails.

        Returns:
            The top-level or the nearest communities, then those of values.
        """
        mode, store = self.mode, self.store
        is_near = any(item.similarity >= ROUTING_SIMILARITY for item in ranked)
        has_options = bool(parse_dilemma(turn["message"]).options)
        if mode.routes and mode.scorer == "local" and not (is_near or has_options):
            return []  # with no judge to reject it, a priority bonus would pass on small talk
        members = rank_members((yield from self._search(turn, query, ranked)), mode)
        uses_graph = mode.walk and mode.grouped
        if uses_graph and mode.candidates == "top-level":
            communities = yield from perform(
                store.get_top_communities, store.aget_top_communities, mode.considered, mode.members
            )
            candidates = group_top_level(communities, members)
        else:
            candidates = group_nearest(members, mode)
            if uses_graph and mode.scorer != "free":
                candidates += create_value_candidates(self.manifest, turn, [m for m, _ in members])
        if mode.scorer == "free":
            return [{**candidate, "batch": candidate["id"]} for candidate in candidates]
        return candidates

    def _search(
        self, turn: Turn, query: Query, ranked: Sequence[RankedMatch]
    ) -> Steps[list[tuple[float, Match]]]:
        if not query.passages:
            return []
        try:
            vectors = yield from run_in_thread(embed_dilemma, turn, query, self.embedder)
        except Exception as error:  # noqa: BLE001 - the matches of the conversation still serve
            name = type(error).__name__
            _logger.warning("The embedder raised %s; reusing the routing matches.", name)
            return [(item.similarity, item.match) for item in ranked]
        store, include = self.store, self.manifest.exemplars
        matches = yield from perform(
            store.search, store.asearch, vectors, self.embedder.name, include
        )
        calibration = yield from run_in_thread(get_calibration, self.embedder)
        return [
            (calibration.normalize_similarity(compute_cosine(m, vectors, walk=self.mode.walk)), m)
            for m in matches
        ]

    def score(self, turn: Turn, batch: Sequence[Candidate]) -> Steps[dict[str, CommunityAnswer]]:
        """Score one batch with at most one call to the judge.

        Args:
            turn: The step's conversation.
            batch: Candidates with the same `batch`.

        Returns:
            An answer for each, by id. If the judge fails, they have retrieval scores and `error`.
        """
        if self.judge is None or self.mode.scorer == "local":
            return score_by_retrieval(self.manifest, batch)
        return (yield from CommunityScorer(self.manifest, self.mode, self.judge).score(turn, batch))

    def select(
        self, turn: Turn, candidates: Sequence[Candidate], answers: Mapping[str, CommunityAnswer]
    ) -> Selection:
        """Apply the gate.

        Args:
            turn: The step's conversation.
            candidates: The communities.
            answers: Their answers, by id.

        Returns:
            The kept principles, and the outcome for each principle and each community.
        """
        return CommunityGate(self.manifest, self.mode, turn, candidates, answers).select()
