"""Creates the `Guidance` record of a step."""

from collections.abc import Sequence

from sova_agent.models.structured_output import sum_usage
from sova_agent.pack import Manifest, Principle
from sova_agent.state import GUIDANCE_VERSION, Guidance, KeptPrinciple, PackMetadata


def create_guidance(manifest: Manifest, principles: Sequence[Principle]) -> Guidance:
    """Create guidance for `apply_guidance` from principles that the caller chose.

    Args:
        manifest: The manifest of their pack. Its `always` principles are added.
        principles: The principles that apply, best first.
    """
    matched = [keep_principle(p, 100) for p in principles if not p.always]
    always: list[KeptPrinciple] = [
        {**keep_principle(principle, 100), "always": True} for principle in manifest.always
    ]
    return Guidance(
        status="steered" if matched else "no_match",
        route="social",
        reason="the caller chose the principles",
        principles=matched + always,
        candidates=[],
        communities=[],
        inlined=[],
        violations=[],
        usage=sum_usage([]),
        pack=get_pack_metadata(manifest),
        digest=manifest.digest,
        mode="given",
        key="guidance",
        turn="",
        context=0,
        unread_characters=0,
        version=GUIDANCE_VERSION,
    )


def get_pack_metadata(manifest: Manifest) -> PackMetadata:
    # A value with a cue holds only when its cue does, so the system message omits it.
    priorities = [name for name in manifest.priorities if name not in manifest.cues]
    return PackMetadata(
        name=manifest.name, digest=manifest.digest, stance=manifest.stance, priorities=priorities
    )


def keep_principle(principle: Principle, score: int) -> KeptPrinciple:
    return KeptPrinciple(
        id=principle.id,
        text=principle.text,
        source=principle.source,
        section=principle.section,
        community=principle.community,
        score=score,
    )


def get_matched(guidance: Guidance) -> list[KeptPrinciple]:
    """Return the step's own principles, without those that are `always`."""
    return [principle for principle in guidance["principles"] if not principle.get("always")]
