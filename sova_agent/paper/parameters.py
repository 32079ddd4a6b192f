"""The defaults of the paper's method, whose gate counts communities instead of principles."""

from dataclasses import replace
from typing import Any

from sova_agent.modes import MODES, Mode

_DEFAULTS = {"top_k": 2, "threshold": 40, "budget": 120, "shown": 10}
_FAST_DEFAULTS = _DEFAULTS | {"considered": 3, "members": 2}


def apply_paper_defaults(mode: Mode) -> Mode:
    """Replace the presets that were chosen for matching single principles.

    Args:
        mode: The user's mode, before any `top_k` or `threshold` argument is applied.

    Returns:
        A copy in which each field that the user changed from its preset is kept. A `top-level`
        mode is returned unchanged.
    """
    if mode.candidates == "top-level":
        return mode
    preset = MODES.get(mode.name) or Mode(mode.name)
    defaults = _FAST_DEFAULTS if mode.name == "fast" else _DEFAULTS
    changes: dict[str, Any] = {
        name: value
        for name, value in defaults.items()
        if getattr(mode, name) == getattr(preset, name)
    }
    return replace(mode, **changes)
