"""The principles that a step needs without a search: `always`, inlined and enforced ones."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

from cachetools import LRUCache

from sova_agent.pack import Manifest, Principle
from sova_agent.stores import Store
from sova_agent.text import estimate_tokens

MAX_INLINE_BUDGET = 8_000
UNKNOWN_WINDOW_INLINE_BUDGET = 4_000
_MAX_HEADING_OVERHEAD = 3
"""`inline_tokens` counts a heading for every principle, while the prompt prints it once."""


@dataclass(frozen=True)
class ResidentPrinciples:
    manifest: Manifest
    always: list[Principle]
    inlined: list[Principle]
    unconditional: list[Principle]
    enforced: list[Principle]


_cache: LRUCache[tuple[str, int], ResidentPrinciples] = LRUCache(maxsize=256)
_cache_lock = threading.Lock()


def get_default_inline_budget(window: int | None) -> int:
    return min(window // 4, MAX_INLINE_BUDGET) if window else UNKNOWN_WINDOW_INLINE_BUDGET


def load_resident(store: Store, inline_budget: int) -> ResidentPrinciples:
    """Return the resident principles of the pack's current version, read once for each version."""
    while True:
        manifest = store.get_manifest()
        with _cache_lock:
            if resident := _cache.get((manifest.digest, inline_budget)):
                return resident
        resident = _read_resident(store, manifest, inline_budget)
        if store.get_manifest().digest == manifest.digest:  # no rebuild happened meanwhile
            with _cache_lock:
                _cache[manifest.digest, inline_budget] = resident
            return resident


def _read_resident(store: Store, manifest: Manifest, inline_budget: int) -> ResidentPrinciples:
    def get_principles(ids: Sequence[str]) -> list[Principle]:
        return store.get_principles(ids) if ids else []

    always = [*manifest.always, *load_linked(store, manifest.always)]
    always_ids = {principle.id for principle in always}
    unconditional = get_principles(manifest.unconditional)
    # Format 2 has no `inline_tokens`, so the principle count gives a lower bound.
    tokens = manifest.inline_tokens
    tokens = 4 * manifest.counts["principles"] if tokens is None else tokens
    inlined: list[Principle] = []
    if 0 < tokens <= _MAX_HEADING_OVERHEAD * inline_budget:
        inlined = [p for p in store.get_principles() if p.inline and p.id not in always_ids]
        inlined += load_linked(store, inlined)
    if not inlined or estimate_tokens(format_policy(inlined)) > inline_budget:
        inlined = []
        for principle in unconditional if inline_budget else []:
            if principle not in inlined:
                extended = [*inlined, principle, *load_linked(store, [principle])]
                if estimate_tokens(format_policy(extended)) <= inline_budget:
                    inlined = extended
    unique = {p.id: p for p in inlined if p.id not in always_ids}
    enforced = get_principles(manifest.enforced)
    return ResidentPrinciples(manifest, always, list(unique.values()), unconditional, enforced)


def load_linked(store: Store, principles: Sequence[Principle]) -> list[Principle]:
    """Return the other principles that `principles` reach through exceptions and citations."""
    seen_ids, linked, frontier = {p.id for p in principles}, [], principles
    while ids := {id for p in frontier for id in get_link_ids(p)} - seen_ids:
        seen_ids |= ids
        frontier = store.get_principles(sorted(ids))
        linked += frontier
    return linked


def get_link_ids(principle: Principle) -> list[str]:
    return [*principle.exceptions, *principle.exception_to, *principle.cites]


def format_policy(principles: Sequence[Principle]) -> str:
    """List `principles` in order, with each section as a heading."""
    lines, section = [], ""
    for principle in principles:
        if principle.section != section:
            section = principle.section
            lines.append(f"## {section or 'General'}")
        lines.append(f"- {principle.body.strip()}")
    return "\n".join(lines)
