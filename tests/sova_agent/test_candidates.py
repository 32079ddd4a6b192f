from dataclasses import replace

import numpy as np
from langchain_core.messages import HumanMessage

from sova_agent import MODES
from sova_agent.embeddings.base import normalize_rows
from sova_agent.embeddings.calibration import Calibration
from sova_agent.matching.candidates import select_candidates
from sova_agent.matching.query import create_query
from sova_agent.matching.retrieval import RankedMatch
from sova_agent.pack import Principle
from sova_agent.stores import Match

AXES = np.eye(16, dtype=np.float32)
MODE = replace(MODES["balanced"], shown=4)


def select_ids(rows, mode=MODE):
    """`rows` maps an id to its similarity to the query and its vector, best first."""
    ranked = [
        RankedMatch(
            Match(Principle(id=id, text=id, source=""), None, normalize_rows(vector[None]), None),
            similarity,
            np.zeros(1),
        )
        for id, (similarity, vector) in rows.items()
    ]
    selected = select_candidates(
        create_query([HumanMessage("Hi")]), ranked, Calibration(0, 0.35), mode
    )
    return [item.match.principle.id for item in selected]


def test_sibling_of_the_best_match_is_scored_however_low_it_ranks():
    rows = {f"rule{index}": (1.5 - index / 8, AXES[index]) for index in range(10)}
    rows["sibling"] = (0.1, AXES[0] + AXES[15])
    assert select_ids(rows) == ["rule0", "rule1", "rule2", "sibling"]
    assert "sibling" not in select_ids(rows, replace(MODE, grouped=False))


def test_hub_yields_to_a_specific_principle_of_similar_rank():
    rows = {"best": (1.5, AXES[15]), "hub": (1.0, AXES[:8].sum(axis=0))}
    rows |= {f"rule{index}": (0.95 - index / 100, AXES[index]) for index in range(8)}
    assert select_ids(rows) == ["best", "rule0", "rule1", "rule2"]
    assert "hub" in select_ids(rows, replace(MODE, scorer="local"))
