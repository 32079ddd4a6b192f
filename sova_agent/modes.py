"""Presets of the step's parameters."""

from dataclasses import dataclass, replace
from typing import Literal

from sova_agent.errors import InputError


@dataclass(frozen=True)
class Mode:
    """The parameters of matching. Derive one with `dataclasses.replace(MODES[name], ...)`.

    Attributes:
        name: Recorded in the guidance.
        scorer: `local` uses retrieval scores, `brief` has the judge score each principle, and
            `free` has the judge answer for each community in free text, as in the paper.
        shown: How many retrieved principles are scored. It is doubled, and `reach` is ignored,
            if one call scores them all.
        reach: A principle is scored only if its retrieval score is within this many points of the
            best one, or if it is among the four best or the nearest to one of the requests.
        top_k: How many principles pass the gate. In the `paper` modes, how many communities.
        threshold: The score, from 0 to 100, that the gate requires.
        budget: Tokens of principles that pass the gate. The best one always passes.
        walk: Retrieve through examples and entities as well as through the principle's text.
        grouped: Use communities and sections. If false, each principle is a community of its own.
        routes: Skip a conversation that nothing in the pack is near.
        remembers: Read earlier turns as well as the current one.
        candidates: Paper's method only: score the `nearest` or the `top-level` communities.
        considered: Paper's method only: how many communities are scored.
        members: Paper's method only: how many principles each community shows.
        advice: Paper's method only: pass on a community's advice with its principles.

    Raises:
        InputError: If `top_k` is below 1, or `threshold` is outside 0 to 100.
    """

    name: str
    candidates: Literal["nearest", "top-level"] = "nearest"
    considered: int = 10
    members: int = 10
    scorer: Literal["local", "brief", "free"] = "brief"
    top_k: int = 5
    threshold: int = 40
    budget: int = 1150
    walk: bool = True
    grouped: bool = True
    advice: bool = True
    shown: int = 8
    routes: bool = True
    remembers: bool = True
    reach: int = 35

    def __post_init__(self) -> None:
        if self.top_k < 1:
            raise InputError(f"top_k must be 1 or more, not {self.top_k}.")
        if not 0 <= self.threshold <= 100:
            raise InputError(f"threshold must be from 0 to 100, not {self.threshold}.")

    def with_gate(self, top_k: int | None, threshold: int | None) -> Mode:
        """Return a copy with these overrides. A larger `top_k` raises the limits that feed it."""
        mode = self if threshold is None else replace(self, threshold=threshold)
        if top_k is None:
            return mode
        is_top_level = self.candidates == "top-level"
        return replace(
            mode,
            top_k=top_k,
            considered=self.considered if is_top_level else max(self.considered, top_k),
            shown=max(self.shown, 2 * top_k),
            budget=int(self.budget * max(1, top_k / self.top_k)),
        )


_PAPER = Mode(
    "paper", "top-level", members=6, shown=60, scorer="free", top_k=100, threshold=70, budget=2000
)
MODES = {
    mode.name: mode
    for mode in (
        Mode("fast", scorer="local", shown=20, top_k=10, threshold=25, reach=45),
        Mode("balanced"),
        _PAPER,
        replace(_PAPER, name="paper-global", threshold=0),
        replace(_PAPER, name="paper-local", top_k=1, threshold=0),
    )
}


def resolve_mode(mode: str | Mode) -> Mode:
    """Return the `Mode` of a name, or `mode` itself."""
    if isinstance(mode, Mode):
        return mode
    if mode not in MODES:
        raise InputError(f"mode='{mode}' is unknown. Use one of {', '.join(MODES)}.")
    return MODES[mode]
