"""What a step records. All of it is plain JSON, so any checkpointer can store it."""

from typing import Any, Literal, NotRequired, TypedDict

from sova_agent.models.structured_output import Usage
from sova_agent.pack import Action, Stance

GUIDANCE_VERSION = 2
Route = Literal["social", "task"]
Status = Literal["steered", "skipped", "no_match", "degraded"]
Target = Literal["reply", "tool_call"]


class Turn(TypedDict):
    """The output of `classify`."""

    id: str
    """A hash of the query, the pack and the mode. An equal id means that nothing is new."""
    route: Route
    reason: str
    message: str
    """The user's messages since the last reply, shortened as in `transcript`."""
    earlier: list[str]
    """The earlier user messages that were read with them."""
    transcript: str
    """The conversation as a scorer reads it."""
    unread_characters: int
    error: str
    """Why matching is unreliable for this step, or empty."""


class RetrievedPrinciple(TypedDict):
    id: str
    text: str
    source: str
    section: str
    supports: list[str]
    opposes: list[str]
    score: int
    """Its retrieval score, from 0 to 100."""
    similarity: float
    """The calibrated similarity behind `score`, which is not clipped."""
    alternatives: list[str]
    """Ids of the other candidates that are alternatives for the same request."""


class Candidate(TypedDict):
    """A community, with those of its principles that were retrieved."""

    id: str
    title: str
    rule: str
    findings: list[str]
    score: int
    members: list[RetrievedPrinciple]
    batch: str
    """Candidates with the same `batch` go to one `community_answer` task."""
    role: NotRequired[str]
    """Set by the paper's method on the community of a value."""


class CommunityAnswer(TypedDict):
    score: int
    """The best of `scores`. Editing it shifts all of them by the same amount."""
    scores: dict[str, int]
    """By principle id, from 0 to 100."""
    advice: str
    usage: Usage
    tolerance: NotRequired[int]
    """Set if the scores only rank: how far a principle may trail an alternative."""
    options: NotRequired[list[float]]
    """Set by the paper's method: the log odds of each listed option."""
    error: NotRequired[str]


class KeptPrinciple(TypedDict):
    id: str
    text: str
    source: str
    section: str
    community: str
    score: int
    always: NotRequired[bool]


class ScoredPrinciple(TypedDict):
    id: str
    score: int
    kept: bool
    reason: str


class ScoredCommunity(TypedDict):
    id: str
    title: str
    score: int
    kept: bool
    reason: str
    answer: str
    """Advice that the paper's method adds to the community's principles, or empty."""


class Violation(TypedDict):
    principle_id: str
    principle_text: str
    target: Target
    explanation: str
    action: Action
    tool_name: NotRequired[str]
    tool_call_id: NotRequired[str]
    decision: NotRequired[str]
    """The reviewer's decision, after `interrupt`."""


class PackMetadata(TypedDict):
    name: str
    digest: str
    stance: Stance
    priorities: list[str]


class StepRecord(TypedDict):
    """What one step added to the prompt, so that later requests can repeat it."""

    ids: list[str]
    digest: str
    advice: NotRequired[list[str]]
    feedback: NotRequired[list[str]]
    """One message for each revision."""
    prefix: NotRequired[str]
    """A hash of the step's prompt, if the reply is bound to it."""


class PromptContext(TypedDict):
    """What `apply_guidance` needs besides the step's own principles."""

    system: str
    texts: dict[str, str]
    """By id, the text of each principle that a record names."""
    inlined: list[str]
    """Those ids of `texts` that `system` holds."""
    history: dict[str, StepRecord]
    """By the message that they follow, the records that no reply carries."""


class Guidance(TypedDict):
    status: Status
    route: str
    reason: str
    principles: list[KeptPrinciple]
    candidates: list[ScoredPrinciple]
    communities: list[ScoredCommunity]
    inlined: list[str]
    violations: list[Violation]
    usage: Usage
    pack: PackMetadata
    digest: str
    mode: str
    key: str
    turn: str
    """The `id` of the step's `Turn`."""
    context: int
    """How many earlier user messages were read."""
    unread_characters: int
    version: int
    prompt: NotRequired[PromptContext]
    """Present when the host calls the model."""
    window: NotRequired[int]
    """The context window that this thread learned from an overflow."""


def merge_answers(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Merge field by field, so that a paused run accepts `{"answers": {id: {"score": 0}}}`."""
    return old | {id: old.get(id, {}) | answer for id, answer in new.items()}


def create_schema(name: str, fields: dict[str, Any]) -> Any:
    """Create a `TypedDict` whose keys are known only at run time."""
    return TypedDict(name, fields)  # type: ignore[operator]
