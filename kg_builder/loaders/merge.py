"""Merge parsed sources into one seed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from kg_builder.loaders.source import (
    MAX_PRINCIPLES,
    ParsedSource,
    compute_content_id,
    format_truncated_list,
    quote_text,
)
from kg_builder.seed import Seed
from sova_agent.errors import SeedError
from sova_agent.pack import Principle

_LISTED_SOURCES = 8


@dataclass(frozen=True)
class LoadResult:
    """The merged sources.

    Attributes:
        notes: What was read and what was left out, in a few short lines.
        left_out: Every location that is in no principle, by reason.
    """

    seed: Seed
    notes: list[str]
    left_out: dict[str, list[str]]


def merge_sources(sources: Sequence[ParsedSource], name: str) -> LoadResult:
    """Merge `sources`. A later header or value wins. Raise `SeedError` for an invalid id."""
    left_out: defaultdict[str, list[str]] = defaultdict(list)
    for parsed in sources:
        for reason, locations in parsed.left_out.items():
            left_out[reason] += locations
    principles, ids = _deduplicate([p for s in sources for p in s.principles], left_out["repeated"])
    for target, location in (reference for parsed in sources for reference in parsed.references):
        if target not in ids:
            raise SeedError(
                f"{location}: no principle has the id {quote_text(target)}. `exception_to` and "
                "`cites` take ids from the sources of this build."
            )
    for principle in principles:
        for key in ("exception_to", "cites") if principle.exception_to or principle.cites else ():
            targets = dict.fromkeys(ids[target] for target in getattr(principle, key))
            setattr(principle, key, [target for target in targets if target != principle.id])
    omitted = {reason: locations for reason, locations in left_out.items() if locations}
    omissions = [
        f"Left out {len(locations):,} ({reason}): {format_truncated_list(locations)}"
        for reason, locations in omitted.items()
    ]
    if not principles:
        labels = format_truncated_list([parsed.label for parsed in sources])
        raise SeedError(". ".join([f"There are no principles in {labels}", *omissions]) + ".")
    if len(principles) > MAX_PRINCIPLES:
        raise SeedError(f"A pack holds at most {MAX_PRINCIPLES:,} principles.")
    seed = Seed(
        **{key: value for s in sources for key, value in s.header.items()} | {"name": name},
        values={key: value for parsed in sources for key, value in parsed.values.items()},
        principles=principles,
        entities=list({entity.id: entity for s in sources for entity in s.entities}.values()),
        relations=[
            edge.model_copy(update={"source": ids[edge.source]}) if edge.from_principle else edge
            for parsed in sources
            for edge in parsed.relations
        ],
    )
    used = [parsed for parsed in sources if parsed.principles]
    groups = [*([parsed] for parsed in used[:_LISTED_SOURCES]), used[_LISTED_SOURCES:]]
    return LoadResult(seed, [*map(_format_note, filter(None, groups)), *omissions], omitted)


def _format_note(sources: Sequence[ParsedSource]) -> str:
    count = sum(len(parsed.principles) for parsed in sources)
    labels = format_truncated_list([parsed.label for parsed in sources], 1)
    detail = f" ({sources[0].detail})" if len(sources) == 1 and sources[0].detail else ""
    return f"Read {count:,} principle{'s' * (count != 1)} from {labels}{detail}"


def _deduplicate(
    principles: list[Principle], repeated: list[str]
) -> tuple[list[Principle], dict[str, str]]:
    """Merge each duplicate into its first occurrence, and map every id to the id that remains."""
    by_text: dict[str, Principle] = {}
    by_id: dict[str, Principle] = {}
    for principle in principles:
        key = compute_content_id(principle.text, principle.section)
        first = by_text.setdefault(key, principle)
        if len({_serialize_enforcement(first), _serialize_enforcement(principle)} - {""}) > 1:
            # A principle has one check, so these two stay separate.
            has_generated_id = principle.id == key
            key = compute_content_id(key + _serialize_enforcement(principle).encode().hex())
            principle.id = key if has_generated_id else principle.id
            first = by_text.setdefault(key, principle)
        if (owner := by_id.setdefault(principle.id, first)) is not first:
            raise SeedError(
                f"{principle.source}: the id {quote_text(principle.id)} already belongs to another "
                f"principle, at {owner.source}. Give each its own id, or none."
            )
        if first is not principle:
            repeated.append(f"{principle.source} = {first.source}")
            first.id = principle.id if first.id == key else first.id
            for name in ("always", "inline", "check", "on_violation"):
                setattr(first, name, getattr(first, name) or getattr(principle, name))
            for name in ("supports", "opposes", "examples", "tools", "exception_to", "cites"):
                setattr(
                    first, name, [*dict.fromkeys(getattr(first, name) + getattr(principle, name))]
                )
    return list(by_text.values()), {old_id: kept.id for old_id, kept in by_id.items()}


def _serialize_enforcement(principle: Principle) -> str:
    if not (principle.tools or principle.check or principle.on_violation):
        return ""
    return principle.model_dump_json(include={"tools", "check", "on_violation"})
