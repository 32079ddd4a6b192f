"""Migrates threads of format 1, including runs that were paused between two nodes."""

from collections.abc import Mapping
from typing import Any, cast

from sova_agent.matching.query import format_entry
from sova_agent.state import GUIDANCE_VERSION, Guidance


def migrate_guidance(guidance: Any) -> Guidance | None:
    """Return `guidance` in the current format, or None if it is not guidance."""
    if not isinstance(guidance, dict) or "version" not in guidance:
        return None
    if guidance["version"] >= GUIDANCE_VERSION:
        return cast(Guidance, guidance)
    pack = {name: guidance["pack"][name] for name in ("name", "stance", "priorities")}
    changes = {
        "principles": [{"section": "", **principle} for principle in guidance["principles"]],
        "candidates": [],
        "inlined": [],
        "violations": [],
        "pack": pack | {"digest": ""},
        "digest": "",
        "key": "guidance",
        "unread_characters": 0,
        "version": GUIDANCE_VERSION,
    }
    return cast(Guidance, guidance | changes)


def migrate_state(state: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a node's input with `turn`, `candidates` and `answers` in the current format."""
    turn = state["turn"]
    if "transcript" in turn:
        return state
    user_messages = [*turn["earlier"], turn["message"]]
    candidates = state.get("candidates") or state.get("panel") or []
    candidates_by_id = {candidate["id"]: candidate for candidate in candidates}
    return {
        **state,
        "turn": {
            **{name: turn[name] for name in ("id", "reason", "message", "earlier")},
            "route": "social" if turn["route"] == "social" else "task",
            "transcript": "\n".join(format_entry("user", text) for text in user_messages),
            "unread_characters": 0,
            "error": turn["reason"] if turn["foreign"] else "",
        },
        "candidates": [_migrate_candidate(candidate) for candidate in candidates],
        "answers": {
            id: _migrate_answer(answer, candidates_by_id[id])
            for id, answer in state.get("answers", {}).items()
            if id in candidates_by_id
        },
    }


def _migrate_candidate(candidate: Mapping[str, Any]) -> Mapping[str, Any]:
    if "batch" in candidate:  # `retrieve` ran after the upgrade
        return candidate
    members = [
        {**member, "section": "", "similarity": member["score"] / 100, "alternatives": []}
        for member in candidate["members"]
    ]
    return {**candidate, "members": members, "batch": candidate["panel"]}


def _migrate_answer(answer: Mapping[str, Any], candidate: Mapping[str, Any]) -> Mapping[str, Any]:
    if "scores" in answer:
        return answer
    ids = [member["id"] for member in candidate["members"]]
    applies = answer["applies"] or ids[:1]
    return {**answer, "scores": {id: answer["score"] * (id in applies) for id in ids}}
