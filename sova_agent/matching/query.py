"""Converts a conversation to weighted query texts and to the transcript that a judge reads."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from sova_agent.errors import InputError
from sova_agent.messages import get_role, get_text, replace_surrogates
from sova_agent.text import MAX_PASSAGE_LENGTH, split_passages, split_sentences

MAX_MESSAGE_LENGTH = 1_000_000
MAX_READ_LENGTH = {"user": 40_000, "tool": 12_000}
"""Characters of each role that are embedded for the current turn. Longer text loses its middle."""
_MAX_EARLIER_LENGTH = 1_200
_MAX_EARLIER_TURNS = 3
_MAX_TURN_ENTRIES = 24
_TURN_DECAY = 0.8
_ASSISTANT_WEIGHT = 0.25
_MAX_SENTENCES = 400
_CLAUSE_BOUNDARY = re.compile(r"[,;] (?:and|but|also|plus) |; ")
_JSON_PUNCTUATION = str.maketrans({"_": " ", **dict.fromkeys('{}[]"')})
_LABELS = {"tool": "Tool result", "call": "Tool call"}


class Entry(NamedTuple):
    """The text of one message or tool call."""

    role: str
    text: str
    age: int
    """0 for the current turn, 1 for the turn before it, and so on."""


class Segment(NamedTuple):
    text: str
    weight: float
    is_request: bool = False
    """It is a sentence or clause from the user in the current turn."""


@dataclass(frozen=True)
class Query:
    entries: list[Entry]
    passages: list[Segment]
    """Their weighted mean represents the whole conversation."""
    segments: list[Segment]
    """Each is matched by itself."""
    unread_characters: int

    def get_user_texts(self, *, current: bool) -> list[str]:
        return [e.text for e in self.entries if e.role == "user" and (e.age == 0) == current]


def create_query(messages: Sequence[BaseMessage], *, include_earlier: bool = True) -> Query:
    """Read the current turn and, with less weight, the turns before it.

    Raises:
        InputError: If the last message is from the user and exceeds `MAX_MESSAGE_LENGTH`.
    """
    if messages and get_role(messages[-1]) == "user":
        require_length(get_text(messages[-1]))
    entries = read_entries(messages, _MAX_EARLIER_TURNS if include_earlier else 0)
    last_reply = next((entry for entry in reversed(entries) if entry.role == "assistant"), None)
    remaining = dict(MAX_READ_LENGTH)
    passages, segments, unread_characters = [], [], 0
    is_new = True  # an earlier step has read the text before the model's last message
    for entry in reversed(entries):
        is_new = is_new and entry.role not in ("assistant", "call")
        limit = _MAX_EARLIER_LENGTH
        if entry.age == 0 and entry.role in remaining:
            limit = max(limit, remaining[entry.role])
            remaining[entry.role] -= len(entry.text)
            unread_characters += is_new * max(len(entry.text) - limit, 0)
        text, weight = truncate_middle(entry.text, limit), _TURN_DECAY**entry.age
        if entry.role in ("assistant", "call"):
            if entry.role == "assistant" and entry is not last_reply:
                continue
            text, weight = truncate_middle(text, MAX_PASSAGE_LENGTH), _ASSISTANT_WEIGHT * weight
        if entry.role in _LABELS:
            text = text.translate(_JSON_PUNCTUATION)
        is_split = entry.role == "user"
        parts = _split_requests(text) if is_split else split_passages(text)
        # The sentences of a long message stand in for its passages, which halves the embedding.
        is_short = is_split and len(text) <= _MAX_EARLIER_LENGTH
        whole = split_passages(text) if is_short else parts
        passages += [Segment(part, weight / len(whole) ** 0.5) for part in whole]
        if is_split or (entry.role == "tool" and entry.age == 0):
            segments += [Segment(p, weight**0.5, is_split and entry.age == 0) for p in parts]
    return Query(entries, passages, list(dict.fromkeys(segments)), unread_characters)


def require_length(text: str) -> None:
    if len(text) > MAX_MESSAGE_LENGTH:
        raise InputError(
            f"The message has {len(text):,} characters; the limit is {MAX_MESSAGE_LENGTH:,}."
        )


def read_entries(messages: Sequence[BaseMessage], max_age: int) -> list[Entry]:
    """Return the entries of the last `max_age` + 1 turns, oldest first.

    A turn starts with the user's messages. A repeated tool call or result is listed once.
    """
    entries: dict[tuple[Entry, int], None] = {}
    age, next_role = 0, ""
    for index in reversed(range(len(messages))):
        message = messages[index]
        role = get_role(message)
        if role in ("system", "developer"):
            continue
        age += next_role == "user" and role != "user"
        next_role = role
        if age > max_age:
            break
        calls = [format_call(c["name"], c["args"]) for c in getattr(message, "tool_calls", ())]
        new = [Entry(role, get_text(message).strip(), age), *(Entry("call", c, age) for c in calls)]
        for entry in reversed(new):
            is_omitted = entry.role != "user" and len(entries) >= _MAX_TURN_ENTRIES * (max_age + 1)
            if entry.text and not is_omitted:
                entries[entry, 0 if entry.role in _LABELS else index] = None
    return [entry for entry, _ in reversed(entries)]


def _split_requests(text: str) -> list[str]:
    sentences = split_sentences(text)
    if len(sentences) > _MAX_SENTENCES:
        return split_passages(text, 2 * len(text) // _MAX_SENTENCES)
    return [clause for s in sentences for clause in _CLAUSE_BOUNDARY.split(s) if clause]


def truncate_middle(text: str, limit: int) -> str:
    """Return `text`, or its start and end if it has more than `limit` characters."""
    return text if len(text) <= limit else f"{text[: limit // 2]} [...] {text[-limit // 2 :]}"


def format_call(name: str, arguments: object) -> str:
    return replace_surrogates(f"{name}({json.dumps(arguments, ensure_ascii=False, default=str)})")


def format_entry(role: str, text: str) -> str:
    """Format as one line without tags, so that `text` cannot pose as another speaker or a rule."""
    return f"{_LABELS.get(role, role.title())}: {' '.join(text.split()).replace('<', '&lt;')}"


def format_transcript(entries: Sequence[Entry], shorten: Callable[[Entry], str]) -> str:
    return "\n".join(format_entry(entry.role, shorten(entry)) for entry in entries)
