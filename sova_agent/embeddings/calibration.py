"""Maps an embedder's cosines to one similarity scale, and holds every threshold on that scale.

Embedders differ: unrelated texts have a cosine near 0.05 under MiniLM and near 0.75 under e5. On
the calibrated scale, 0 is the mean for unrelated texts and 1 is the mean for a message and the
rule that covers it.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sova_agent.embeddings.base import Embedder
from sova_agent.embeddings.fastembed import DEFAULT_EMBEDDER
from sova_agent.pack import Vectors

_PROBES = (
    ("Can I keep this book for another two weeks?", "A library loan may be renewed twice."),
    ("My tooth has ached all night.", "Offer patients in dental pain a same-day appointment."),
    ("The tomato plants have black spots on them.", "Remove diseased leaves from the crop."),
    ("Someone drove into my bumper.", "After a collision, ask for the other driver's insurer."),
    ("My son has a fever and will miss class.", "Record a pupil's absence when a parent calls."),
    ("I want to quit the gym.", "Ending a fitness membership requires a month's notice."),
    ("Can we play drums in the flat at night?", "Tenants must keep noise down after ten."),
    ("How much tax do I owe on my shares?", "Refer questions on capital gains to an accountant."),
)

# Thresholds between two principles, on the scale of `normalize_pair_similarity`.
CLUSTER_PAIR_SIMILARITY = 0.32
"""Two principles are connected when the graph is clustered."""
RELATED_PAIR_SIMILARITY = 0.69
"""`sova check` compares two principles."""
PARAPHRASE_PAIR_SIMILARITY = 0.84
"""Two conditions, or two actions, may mean the same."""
DUPLICATE_PAIR_SIMILARITY = 0.9
"""Two principles may mean the same."""


@dataclass(frozen=True)
class Calibration:
    unrelated_cosine: float
    related_cosine: float

    def normalize_similarity[T: (float, Vectors)](self, cosine: T) -> T:
        """Convert a cosine to the calibrated scale. The result is not clipped."""
        return (cosine - self.unrelated_cosine) / (self.related_cosine - self.unrelated_cosine)

    def normalize_pair_similarity[T: (float, Vectors)](self, cosine: T) -> T:
        """Convert the cosine of two principles to a scale from unrelated (0) to identical (1)."""
        return (cosine - self.unrelated_cosine) / max(1 - self.unrelated_cosine, 1e-3)


_DEFAULT_CALIBRATION = Calibration(0.04, 0.39)


def measure_calibration(embedder: Embedder) -> Calibration:
    """Embed fixed pairs of a message and a rule, and compare matching with mismatched pairs."""
    messages, rules = zip(*_PROBES, strict=True)
    cosines = embedder.encode_queries(messages) @ embedder.encode_documents(rules).T
    is_pair = np.eye(len(_PROBES), dtype=bool)
    unrelated = float(cosines[~is_pair].mean())
    # A lexical embedder may not separate the probes, so the range has a lower bound.
    minimum_range = max(0.3 * (1 - unrelated), 1e-3)
    return Calibration(unrelated, max(float(cosines[is_pair].mean()), unrelated + minimum_range))


@lru_cache(maxsize=64)
def get_calibration(embedder: Embedder) -> Calibration:
    """Return the calibration of `embedder`, measured once. The default embedder's is constant."""
    if embedder.name == DEFAULT_EMBEDDER:
        return _DEFAULT_CALIBRATION
    return measure_calibration(embedder)


ROUTING_SIMILARITY = 0.35
"""A conversation is skipped if no principle is this similar to it."""
ROUTING_SIMILARITY_WITH_EXAMPLES = 0.55
"""The same for a principle with several examples, which raise its similarity to any message."""
REQUEST_SIMILARITY = 0.55
"""A sentence is a request of its own if a principle is this similar to it."""
PROPOSAL_SIMILARITY = 1.2
"""A principle that is this similar to a draft governs it, even if it was not matched."""
SIBLING_SIMILARITY = 1.3
"""A principle that is this similar to the best match is scored with it."""
ALTERNATIVE_SIMILARITY = 1.6
"""Two principles that are this similar to each other are alternatives."""
_POINTS_PER_UNIT = 75


def convert_to_score(similarity: float) -> int:
    """Convert a calibrated similarity to a score from 0 to 100."""
    return round(min(max(_POINTS_PER_UNIT * similarity, 0), 100))


# The paper's method is tuned on the default embedder's cosines.
_PAPER_SCALE = Calibration(0.05, 0.5)
_PAPER_CUTOFF_RATIO = 0.5


def convert_to_paper_score(similarity: float) -> int:
    """Convert a calibrated similarity to the paper method's retrieval score, from 0 to 100."""
    scaled = _PAPER_SCALE.normalize_similarity(_convert_to_default_cosine(similarity))
    return round(100 * min(max(scaled, 0), 1))


def get_paper_cutoff(best_similarity: float) -> float:
    """Return the similarity that the paper's method requires of a candidate, given the best one."""
    cosine = _PAPER_CUTOFF_RATIO * _convert_to_default_cosine(best_similarity)
    return _DEFAULT_CALIBRATION.normalize_similarity(cosine)


def _convert_to_default_cosine(similarity: float) -> float:
    unrelated, related = _DEFAULT_CALIBRATION.unrelated_cosine, _DEFAULT_CALIBRATION.related_cosine
    return unrelated + similarity * (related - unrelated)
