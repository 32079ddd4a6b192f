"""Decides whether a step needs scoring, on evidence from the pack alone."""

import hashlib
from collections.abc import Sequence

import numpy as np

from sova_agent.embeddings import MULTILINGUAL_EMBEDDER
from sova_agent.embeddings.calibration import ROUTING_SIMILARITY, ROUTING_SIMILARITY_WITH_EXAMPLES
from sova_agent.language import detect_foreign_language
from sova_agent.matching.query import Entry, Query, format_transcript, truncate_middle
from sova_agent.matching.retrieval import RankedMatch
from sova_agent.modes import Mode
from sova_agent.state import Route, Turn

_MAX_CURRENT_LENGTH = 1_500
_MAX_EARLIER_LENGTH = 400
_MAX_TRANSCRIPT_ENTRIES = 16
_EXCERPT_PRINCIPLES = 5
_MIN_EXAMPLES = 3


def classify_query(
    query: Query, ranked: Sequence[RankedMatch], mode: Mode, digest: str, error: str = ""
) -> Turn:
    """Create the step's `Turn`. `error` says why matching is unreliable, if it is."""
    route: Route = "social"
    if not query.entries:
        route, reason = "task", "the conversation has no text"
    elif ranked and (any(map(_is_near, ranked)) or error or not mode.routes):
        reason = "principles are near the conversation" if mode.routes else "routing is off"
    else:
        route, reason = "task", "no principle is near the conversation"
    if query.unread_characters and not error:
        error = f"{query.unread_characters:,} characters in the middle of a message were not read"

    # Of a long message, the judge reads the sentences nearest to the best principles.
    excerpts = [
        query.segments[int(np.argmax(item.segment_similarities))].text
        for item in (ranked[:_EXCERPT_PRINCIPLES] if query.segments else [])
    ]

    def shorten(entry: Entry) -> str:
        limit = _MAX_EARLIER_LENGTH if entry.age else _MAX_CURRENT_LENGTH
        if len(entry.text) <= limit:
            return entry.text
        ends = truncate_middle(entry.text, limit // 2)
        source = " ".join(entry.text.split())
        found = [
            text
            for text in dict.fromkeys(excerpts)
            if text not in ends and (text in source or (entry.role == "tool" and not entry.age))
        ]
        return ends.replace(" [...] ", " [...] ".join(["", *found, ""]), 1)

    entries = query.entries
    shown = [
        entry
        for index, entry in enumerate(entries)
        if entry.role == "user" or index >= len(entries) - _MAX_TRANSCRIPT_ENTRIES
    ]
    identity = repr((digest, mode, sorted(set(entries))))
    return Turn(
        id=hashlib.sha256(identity.encode()).hexdigest()[:16],
        route=route,
        reason=reason,
        message="\n".join(shorten(e) for e in entries if e.role == "user" and not e.age),
        earlier=[shorten(entry) for entry in entries if entry.role == "user" and entry.age],
        transcript=format_transcript(shown, shorten),
        unread_characters=query.unread_characters,
        error=error,
    )


def _is_near(item: RankedMatch) -> bool:
    has_examples = len(item.match.principle.examples) >= _MIN_EXAMPLES
    minimum = ROUTING_SIMILARITY_WITH_EXAMPLES if has_examples else ROUTING_SIMILARITY
    return item.similarity >= minimum


def check_language(query: Query) -> str:
    """For an English-only embedder: return an error if the user writes in another language."""
    language = detect_foreign_language("\n".join(query.get_user_texts(current=True)))
    if not language:
        return ""
    return (
        f"the message is in '{language}' and the pack's embedder supports only English, so "
        f"principles may be missed. Build the pack with --embedder {MULTILINGUAL_EMBEDDER}"
    )
