"""The audit record of a step."""

import json
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.config import get_config

from sova_agent.messages import get_text
from sova_agent.state import Guidance, Violation
from sova_agent.step import Step, emit_event

_logger = logging.getLogger("sova_agent.audit")
_VIOLATION_FIELDS = ("principle_id", "target", "action", "tool_name", "tool_call_id", "decision")


def write_audit_record(
    step: Step,
    guidance: Guidance,
    violations: Sequence[Violation] = (),
    response: Sequence[BaseMessage] = (),
) -> None:
    """Write the record as JSON to the `sova_agent.audit` logger, and to the `custom` stream.

    Args:
        step: The finished step.
        guidance: Its guidance.
        violations: Those of this step.
        response: The messages that it adds to the thread.
    """
    thread_id = None
    with suppress(RuntimeError):  # no graph is running
        thread_id = get_config().get("configurable", {}).get("thread_id")
    has_text = step.config.agent.audit_text
    # An explanation or a provider's error may quote the conversation.
    fields = (*_VIOLATION_FIELDS, "explanation") if has_text else _VIOLATION_FIELDS
    reply = next((message for message in response if isinstance(message, AIMessage)), None)
    record: dict[str, Any] = {
        "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "thread_id": None if thread_id is None else str(thread_id),
        "pack": guidance["pack"]["name"],
        "digest": guidance["digest"],
        "mode": guidance["mode"],
        "status": guidance["status"],
        "principles": [
            {"id": p["id"], "score": p["score"], "source": p["source"]}
            for p in guidance["principles"]
        ],
        "inlined_count": len(guidance["inlined"]),
        "violations": [{k: value for k, value in v.items() if k in fields} for v in violations],
        "usage": guidance["usage"],
        "answer_usage": reply.usage_metadata if reply else None,
        "seconds": round(time.perf_counter() - step.start_time, 3),
    }
    if has_text:
        record["reason"] = guidance["reason"]
        record["input"] = get_text(step.messages[-1]) if step.messages else ""
        record["output"] = get_text(reply) if reply else ""
        record["tool_calls"] = reply.tool_calls if reply else []
    if _logger.isEnabledFor(logging.INFO):
        _logger.info("%s", json.dumps(record, default=str))
    emit_event("audit", **record)
