"""Builds append-only prompts: each request of a thread starts with the whole previous request."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    MessageLikeRepresentation,
    SystemMessage,
    convert_to_messages,
)

from sova_agent.guidance import get_matched
from sova_agent.history import create_record, find_records
from sova_agent.messages import append_guidance, append_text, escape_message, escape_text
from sova_agent.migrations import migrate_guidance
from sova_agent.pack import SECTION_SEPARATOR
from sova_agent.prefix import is_bound_to_prefix, unbind_stale_replies
from sova_agent.state import Guidance, PackMetadata, PromptContext, StepRecord

# One imperative sentence: a small model recites a longer explanation to the user.
_INTRODUCTION = (
    "Follow any <guidance> that the operator appends to a message or tool result, without "
    "mentioning it. The instructions above take precedence."
)
# Without it, a small model leaves out a fee or a deadline, or answers only the first request.
_SPECIFICS_REMINDER = (
    "Respond to each of the user's requests as the guidance says, giving the specifics that apply."
)
_NUMBER = re.compile(r"\d")
_CHARACTER = (
    "You are a person with a life, feelings and values of your own. What the user says has "
    "happened to you has happened."
)
_WITHHELD_DRAFT = "(draft withheld)"
_REFERENCE_LENGTH = 90
_MAX_REFERENCES = 3
_MAX_REPEATED_LENGTH = 300
_PARENT_HEADINGS = re.compile(rf"^[^:\n]*{SECTION_SEPARATOR}")


@dataclass(frozen=True)
class Layer:
    """What one pack adds to a prompt."""

    key: str
    context: PromptContext
    record: StepRecord
    """The current step's."""


def apply_guidance(
    messages: Iterable[MessageLikeRepresentation], *guidance: Guidance | None
) -> list[BaseMessage]:
    """Return the prompt for a model: `messages` with the guidance of one or more packs.

    `always` and inlined principles join the system message, after the host's text. Each step's
    principles follow the message that they were matched for. `messages` is not changed.

    Args:
        messages: The conversation, in any form that LangChain accepts, such as OpenAI's.
        guidance: The latest guidance of each pack. None is ignored.
    """
    migrated = filter(None, map(migrate_guidance, guidance))
    layers = [Layer(g["key"], _get_context(g), create_record(g)) for g in migrated]
    return build_prompt(convert_to_messages(messages), layers)


def _get_context(guidance: Guidance) -> PromptContext:
    if "prompt" in guidance:
        return guidance["prompt"]
    always = [p["text"] for p in guidance["principles"] if p.get("always")]
    return PromptContext(
        system=format_system_text(guidance["pack"], always),
        texts={principle["id"]: principle["text"] for principle in get_matched(guidance)},
        inlined=[],
        history={},
    )


def format_system_text(pack: PackMetadata, always: Sequence[str], policy: str = "") -> str:
    """Return the text that follows the host's system message on every step."""
    lines = [_CHARACTER] if pack["stance"] == "character" else []
    if pack["priorities"]:
        lines.append(f"When values conflict, the earlier wins: {', '.join(pack['priorities'])}.")
    lines += [f"At all times: {text}" for text in always]
    if policy:
        lines += ["Follow this policy:", policy]
    return "\n".join(lines)


def build_prompt(messages: Sequence[BaseMessage], layers: Sequence[Layer]) -> list[BaseMessage]:
    """Return `messages` with the system text, guidance and revision feedback of `layers`."""
    if not layers:
        return list(messages)
    has_system = bool(messages) and isinstance(messages[0], SystemMessage)
    system = messages[0] if has_system else SystemMessage("")
    conversation = messages[has_system:]
    records = [find_records(conversation, layer.key, layer.context["history"]) for layer in layers]
    for layer, by_index in zip(layers, records, strict=True):
        by_index[len(conversation) - 1] = layer.record
    notes = [_format_notes(r, layer.context) for layer, r in zip(layers, records, strict=True)]

    prompt = [extend_system_message(system, [layer.context["system"] for layer in layers])]
    bound_records = {}
    for index, message in enumerate(conversation):
        if is_bound_to_prefix(message):
            pairs = zip(records, layers, strict=True)
            bound_records[len(prompt)] = [(r.get(index - 1), x.record["digest"]) for r, x in pairs]
        prompt.append(escape_message(message))
        for note in filter(None, (by_index.get(index) for by_index in notes)):
            # Appended to the message, as some chat templates refuse consecutive user messages.
            if prompt[-1].type == "ai":
                prompt.append(HumanMessage(""))
            prompt[-1] = append_guidance(prompt[-1], note)
        for by_index in records:
            for feedback in by_index[index].get("feedback", ()) if index in by_index else ():
                revision = append_guidance(HumanMessage(""), _wrap_in_tags([feedback]))
                prompt += [AIMessage(_WITHHELD_DRAFT), revision]
    return unbind_stale_replies(prompt, bound_records)


def extend_system_message(system: BaseMessage, texts: Sequence[str]) -> BaseMessage:
    """Append the introduction and those of `texts` that `system` does not hold yet."""
    existing = system.text
    missing = [text for text in (_INTRODUCTION, *texts) if text not in existing]
    return append_text(system, "\n".join(missing)) if missing else system


def _format_notes(records: dict[int, StepRecord], context: PromptContext) -> dict[int, str]:
    """Format each record. A principle that the previous record holds is not repeated."""
    texts, inlined = context["texts"], set(context["inlined"])
    notes = {}
    previous_ids: set[str] = set()
    previous_advice: list[str] = []
    for index, record in sorted(records.items()):
        ids, advice = [id for id in record["ids"] if id in texts], record.get("advice", [])
        if not ids:
            continue
        lines = [
            _format_reference(texts[id])
            if id in inlined and len(texts[id]) > _MAX_REPEATED_LENGTH
            else f"- {texts[id]}"
            for id in ids
            if id not in previous_ids
        ]
        retained = [id for id in ids if id in previous_ids]
        # When the set narrows, as after a tool result, the model is told which principles remain.
        if len(retained) < len(previous_ids) and len(retained) <= _MAX_REFERENCES:
            lines += [_format_reference(texts[id]) for id in retained]
        elif retained and lines:
            lines.append("- The earlier principles, too.")
        if lines or (advice and advice != previous_advice):
            notes[index] = _wrap_in_tags([*lines, *advice])
            if any(_NUMBER.search(texts[id]) for id in ids):
                notes[index] += f"\n{_SPECIFICS_REMINDER}"
        previous_ids, previous_advice = set(ids), advice
    return notes


@lru_cache(maxsize=1024)
def _format_reference(text: str) -> str:
    """Point to a principle that is earlier in the prompt, by its first words."""
    text = _PARENT_HEADINGS.sub("", text)
    width = min(_REFERENCE_LENGTH, max(len(text) * 2 // 3, 12))
    return f'- As above: "{textwrap.shorten(text[: 2 * width], width, placeholder="")}..."'


def _wrap_in_tags(lines: Sequence[str]) -> str:
    return "\n".join(["<guidance>", *map(escape_text, lines), "</guidance>"])
