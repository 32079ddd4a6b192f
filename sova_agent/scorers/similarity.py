"""The scorer of `fast` mode."""

from collections.abc import Mapping, Sequence

from sova_agent.state import RetrievedPrinciple


class SimilarityScorer:
    """Uses each candidate's retrieval score, with no model call."""

    def score(
        self, conversation: str, candidates: Sequence[RetrievedPrinciple]
    ) -> Mapping[str, float]:
        return {candidate["id"]: candidate["score"] for candidate in candidates}
