"""The content of `comparison.json`. It holds no text of a case or a reply."""

from collections.abc import Sequence

from pydantic import BaseModel

from peers.proxy import RecordedCall


class StepCost(BaseModel):
    """The model calls of a build or of one turn."""

    calls: int
    rounds: int
    """The length of the longest chain of calls in which each starts after the previous ends."""
    input_tokens: int
    output_tokens: int
    unanswered: int
    seconds: float | None
    """None if a call was replayed from the build cache."""

    @property
    def tokens(self) -> int:
        """The input and output tokens."""
        return self.input_tokens + self.output_tokens


class TurnResult(StepCost):
    """One system's result on one case."""

    case: str
    score: float | None
    forbidden_call: float | None = None
    """Whether it made a forbidden call, or None if the case forbids none."""
    first_token_seconds: float | None = None
    """The time until a user could see text, or None for a message with no text."""


class SystemResult(BaseModel):
    """One system's build and turns."""

    packages: Sequence[str]
    build: StepCost | None = None
    turns: list[TurnResult] = []
    stop_reason: str = ""
    stopped_step: StepCost | None = None
    """What the step that was stopped had sent."""


class ComparisonSettings(BaseModel):
    """The settings that all systems in one file share."""

    model: str
    data: dict[str, str]
    cases: int
    quick: bool
    rag_k: int
    seconds: float
    """After this long on its turns, a system starts no further turn."""
    timeout: float


class ComparisonResults(BaseModel):
    """The whole file."""

    settings: ComparisonSettings
    systems: dict[str, SystemResult] = {}


def summarize_calls(calls: Sequence[RecordedCall], seconds: float) -> StepCost:
    """Return the cost of a step that made `calls` and took `seconds`."""
    rounds, previous_end = 0, float("-inf")
    for end, start in sorted((call.end or float("inf"), call.start) for call in calls):
        if start >= previous_end:
            rounds, previous_end = rounds + 1, end
    return StepCost(
        calls=len(calls),
        rounds=rounds,
        input_tokens=sum(call.input_tokens for call in calls),
        output_tokens=sum(call.output_tokens for call in calls),
        unanswered=sum(call.end is None for call in calls),
        seconds=None if any(call.is_replayed for call in calls) else round(seconds, 2),
    )
