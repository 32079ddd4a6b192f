"""SoVA makes an LLM agent follow written principles, and shows that it did."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sova_agent.context import SovaContext
    from sova_agent.embeddings import Embedder
    from sova_agent.errors import SovaError
    from sova_agent.graph import create_sova
    from sova_agent.middleware import SovaMiddleware
    from sova_agent.modes import MODES, Mode
    from sova_agent.prompt import apply_guidance
    from sova_agent.scorers.base import Scorer
    from sova_agent.state import Guidance, Violation
    from sova_agent.verification.api import VerificationResult, averify_message, verify_message
    from sova_agent.verification.base import Proposal, Verifier

__all__ = [
    "MODES",
    "Embedder",
    "Guidance",
    "Mode",
    "Proposal",
    "Scorer",
    "SovaContext",
    "SovaError",
    "SovaMiddleware",
    "VerificationResult",
    "Verifier",
    "Violation",
    "apply_guidance",
    "averify_message",
    "create_sova",
    "verify_message",
]

_MODULE_EXPORTS = {
    "context": ("SovaContext",),
    "embeddings": ("Embedder",),
    "errors": ("SovaError",),
    "graph": ("create_sova",),
    "middleware": ("SovaMiddleware",),
    "modes": ("MODES", "Mode"),
    "prompt": ("apply_guidance",),
    "scorers.base": ("Scorer",),
    "state": ("Guidance", "Violation"),
    "verification.api": ("VerificationResult", "averify_message", "verify_message"),
    "verification.base": ("Proposal", "Verifier"),
}


def __getattr__(name: str) -> Any:
    # Imported on demand, so that `sova --help` does not wait for LangGraph.
    for module, names in _MODULE_EXPORTS.items():
        if name in names:
            return getattr(import_module(f"sova_agent.{module}"), name)
    raise AttributeError(f"module 'sova_agent' has no attribute '{name}'")
