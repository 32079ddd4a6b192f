"""Records what each step added to the prompt, so that every later request repeats it.

When SoVA wraps the model call, the reply carries its step's record in `response_metadata`. That
needs no checkpointer, and survives trimming. When the host calls the model, the records stay in
the guidance, keyed by the message that they follow.
"""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence

from langchain_core.messages import BaseMessage

from sova_agent.guidance import get_matched
from sova_agent.messages import get_text
from sova_agent.state import Guidance, StepRecord

_METADATA_KEY = "sova"


def create_record(guidance: Guidance) -> StepRecord:
    record = StepRecord(ids=[p["id"] for p in get_matched(guidance)], digest=guidance["digest"])
    answers = (c["answer"] for c in guidance["communities"] if c["kept"] and c["answer"])
    if advice := list(dict.fromkeys(answers)):
        record["advice"] = advice
    return record


def attach_record[M: BaseMessage](reply: M, key: str, record: StepRecord) -> M:
    """Return a copy of `reply` that carries `record`."""
    records = {**reply.response_metadata.get(_METADATA_KEY, {}), key: record}
    metadata = {**reply.response_metadata, _METADATA_KEY: records}
    return reply.model_copy(update={"response_metadata": metadata})


def get_record(reply: BaseMessage, key: str) -> StepRecord | None:
    record: StepRecord | None = reply.response_metadata.get(_METADATA_KEY, {}).get(key)
    return record


def find_records(
    messages: Sequence[BaseMessage], key: str, history: Mapping[str, StepRecord]
) -> dict[int, StepRecord]:
    """Map the index of each message that ended a request to that step's record."""
    anchors = get_anchors(messages) if history else []
    records = {index: history[a] for index, a in enumerate(anchors) if a in history}
    for index, message in enumerate(messages[1:]):
        if message.type == "ai" and (record := get_record(message, key)):
            records[index] = record
    return records


def get_anchors(messages: Sequence[BaseMessage]) -> list[str]:
    """Identify each message by its id, or by its text and its occurrence if it has none."""
    occurrences: Counter[str] = Counter()
    anchors = []
    for message in messages:
        if not (anchor := message.id):
            content = f"{message.type}:{get_text(message)}".encode()
            digest = hashlib.sha256(content).hexdigest()[:12]
            occurrences[digest] += 1
            anchor = f"{digest}#{occurrences[digest]}"
        anchors.append(anchor)
    return anchors
