"""Measures whether an agent follows its principles."""

from sova_evals.api import evaluate
from sova_evals.config import EvalConfig, EvalResources
from sova_evals.datasets.mirror import build_mirror_packs
from sova_evals.graph import create_evals
from sova_evals.log import Summary

__all__ = [
    "EvalConfig",
    "EvalResources",
    "Summary",
    "build_mirror_packs",
    "create_evals",
    "evaluate",
]
