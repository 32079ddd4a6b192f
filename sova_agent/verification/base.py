"""The public types of verification."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from langchain_core.messages import BaseMessage

from sova_agent.effects import Steps, run_in_thread
from sova_agent.models.structured_output import Usage, sum_usage
from sova_agent.pack import Principle
from sova_agent.state import Target

VerifyScope = Literal["off", "tools", "all"]


@dataclass(frozen=True)
class Proposal:
    """A reply or one tool call that the model proposes.

    Attributes:
        target: `reply` or `tool_call`.
        text: The reply, or the call's arguments as JSON.
        messages: The thread before it.
        tool_name: The tool's name. It is empty for a reply.
        arguments: The call's arguments.
        tool_call_id: The call's id.
        is_final: False for text that accompanies tool calls.
    """

    target: Target
    text: str
    messages: Sequence[BaseMessage] = ()
    tool_name: str = ""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    tool_call_id: str = ""
    is_final: bool = True


type CheckFunction = Callable[[Proposal], bool]
"""Returns True if the proposal is allowed."""


class Verifier(Protocol):
    def verify(
        self, conversation: str, proposal: Proposal, principles: Sequence[Principle]
    ) -> Mapping[str, str]:
        """Find the principles that `proposal` breaks. Async agents call this in a thread.

        Args:
            conversation: The recent messages, one on each line. It is untrusted text.
            proposal: The reply or tool call.
            principles: The principles that govern it.

        Returns:
            An explanation for each broken principle, by id. Raising counts as a judge failure.
        """
        ...


@dataclass(frozen=True)
class VerifierResult:
    explanations: Mapping[str, str]
    usage: Usage = field(default_factory=lambda: sum_usage([]))
    error: str = ""


class VerifierStrategy(Protocol):
    def verify_steps(
        self, conversation: str, proposal: Proposal, principles: Sequence[Principle]
    ) -> Steps[VerifierResult]: ...


@dataclass(frozen=True)
class VerifierAdapter:
    """Runs a `Verifier`, and validates its result."""

    verifier: Verifier

    def verify_steps(
        self, conversation: str, proposal: Proposal, principles: Sequence[Principle]
    ) -> Steps[VerifierResult]:
        try:
            found = yield from run_in_thread(
                self.verifier.verify, conversation, proposal, principles
            )
            explanations = {id: str(explanation) for id, explanation in found.items()}
        except Exception as error:  # noqa: BLE001 - handled as a judge failure
            return VerifierResult({}, error=f"the verifier raised {type(error).__name__}")
        unknown = explanations.keys() - {principle.id for principle in principles}
        failure = f"the verifier returned the unknown id '{min(unknown)}'" if unknown else ""
        return VerifierResult(explanations, error=failure)
