"""Matching for one model step. The graph runs its stages as nodes, the middleware in sequence."""

import logging
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.config import get_stream_writer

from sova_agent.config import RunConfig
from sova_agent.effects import Steps, perform, run_concurrently, run_in_thread
from sova_agent.embeddings import is_english_only
from sova_agent.embeddings.calibration import get_calibration
from sova_agent.errors import SovaError
from sova_agent.guidance import create_guidance, get_matched, keep_principle
from sova_agent.history import create_record, find_records, get_anchors
from sova_agent.matching.query import Query, create_query
from sova_agent.matching.retrieval import RankedMatch, is_document_clause, rank_matches
from sova_agent.matching.routing import check_language, classify_query
from sova_agent.matching.vectors import embed_query
from sova_agent.messages import get_role
from sova_agent.migrations import migrate_guidance
from sova_agent.models.structured_output import sum_usage
from sova_agent.pack import SECTION_SEPARATOR, Principle, Vectors
from sova_agent.prompt import format_system_text
from sova_agent.resident import format_policy, get_link_ids, load_linked
from sova_agent.state import (
    Candidate,
    CommunityAnswer,
    Guidance,
    KeptPrinciple,
    PromptContext,
    Turn,
)

_logger = logging.getLogger(__name__)
_MAX_PREAMBLE_LENGTH = 2_000


def emit_event(name: str, **details: Any) -> None:
    """Write to the `custom` stream, if a graph is running."""
    with suppress(RuntimeError, KeyError):
        get_stream_writer()({"sova": name, **details})


class Step:
    """One call of the answering model, from the conversation to its guidance.

    Args:
        config: The resolved settings.
        messages: The conversation as the model will see it, before any guidance.
        previous: The thread's last guidance, if there is one.
    """

    def __init__(self, config: RunConfig, messages: Sequence[BaseMessage], previous: Any) -> None:
        self.config, self.messages = config, messages
        self.manifest = config.resident.manifest
        self.previous = migrate_guidance(previous)
        self.start_time = time.perf_counter()
        self._search_result: tuple[Query, list[RankedMatch], str] | None = None
        self._principles: dict[str, Principle] = {}

    def match(self) -> Steps[Guidance]:
        """Run every stage up to the gate."""
        turn = yield from self.classify()
        candidates: list[Candidate] = []
        answers: dict[str, CommunityAnswer] = {}
        if self.needs_scoring(turn):
            candidates = yield from self.retrieve(turn)
            tasks = [self.score(turn, batch) for batch in split_batches(candidates)]
            for batch_answers in (yield from run_concurrently(tasks)):
                answers |= batch_answers
        return (yield from self.gate(turn, candidates, answers))

    def classify(self) -> Steps[Turn]:
        query, ranked, error = yield from self._search_conversation()
        turn = classify_query(query, ranked, self.config.mode, self.manifest.digest, error)
        emit_event("classify", route=turn["route"], reason=turn["reason"])
        return turn

    def needs_scoring(self, turn: Turn) -> bool:
        return turn["route"] == "social" and not self._can_reuse(turn)

    def retrieve(self, turn: Turn) -> Steps[list[Candidate]]:
        query, ranked, _ = yield from self._search_conversation()
        candidates = yield from self.config.matcher.retrieve(turn, query, ranked)
        emit_event("retrieve", candidates=candidates)
        return candidates

    def score(self, turn: Turn, batch: Sequence[Candidate]) -> Steps[dict[str, CommunityAnswer]]:
        answers = yield from self.config.matcher.score(turn, batch)
        for c in batch:
            emit_event("community_answer", id=c["id"], title=c["title"], **answers[c["id"]])
        return answers

    def gate(
        self, turn: Turn, candidates: Sequence[Candidate], answers: Mapping[str, CommunityAnswer]
    ) -> Steps[Guidance]:
        if self.previous and self._can_reuse(turn):
            guidance: Guidance = {**self.previous, "usage": sum_usage([]), "violations": []}
        else:
            guidance = yield from self._select(turn, candidates, answers)
        if self.previous and self.messages and get_role(self.messages[-1]) != "user":
            guidance["violations"] = self.previous["violations"]
        if self.previous and "window" in self.previous:
            guidance["window"] = self.previous["window"]
        if guidance["status"] == "degraded":
            _logger.warning("Steering is degraded: %s.", guidance["reason"].rstrip("."))
        emit_event("gate", guidance=guidance)
        return guidance

    def _can_reuse(self, turn: Turn) -> bool:
        last = self.previous
        return last is not None and last["turn"] == turn["id"] and last["status"] != "degraded"

    def _select(
        self, turn: Turn, candidates: Sequence[Candidate], answers: Mapping[str, CommunityAnswer]
    ) -> Steps[Guidance]:
        resident = self.config.resident
        selection = self.config.matcher.select(turn, candidates, answers)
        matched = yield from self._add_linked(selection.principles)
        guidance = create_guidance(self.manifest.model_copy(update={"always": resident.always}), [])
        always_ids = {principle.id for principle in resident.always}
        error = turn["error"] or next(
            (f"scoring failed, so retrieval scores were used: {answer['error']}"
             for answer in answers.values() if "error" in answer),
            "",
        )  # fmt: skip
        if error:
            guidance["status"] = "degraded"
        elif turn["route"] != "social":
            guidance["status"] = "skipped"
        elif matched:
            guidance["status"] = "steered"
        return {
            **guidance,
            "route": turn["route"],
            "reason": error or turn["reason"],
            "principles": [p for p in matched if p["id"] not in always_ids]
            + guidance["principles"],
            "candidates": selection.candidates,
            "communities": selection.communities,
            "inlined": [principle.id for principle in resident.inlined],
            "usage": sum_usage([answer["usage"] for answer in answers.values()]),
            "mode": self.config.mode.name,
            "key": self.config.agent.key,
            "turn": turn["id"],
            "context": len(turn["earlier"]),
            "unread_characters": turn["unread_characters"],
        }

    def _add_linked(self, kept: Sequence[KeptPrinciple]) -> Steps[list[KeptPrinciple]]:
        """Add exceptions, cited clauses, and the preamble of each kept clause's document."""
        principles = yield from self.load_principles([principle["id"] for principle in kept])
        sections = [p.section for p in principles if is_document_clause(p)]
        resident = self.config.resident
        added, remaining_length = [], _MAX_PREAMBLE_LENGTH
        for clause in resident.unconditional if sections else []:
            parent = clause.section and clause.section + SECTION_SEPARATOR
            is_preamble = any(section.startswith(parent) for section in sections)
            if (
                is_preamble
                and len(clause.text) <= remaining_length
                and clause not in resident.inlined
            ):
                remaining_length -= len(clause.text)
                added.append(clause)
        if any(map(get_link_ids, principles + added)):
            added += yield from run_in_thread(load_linked, self.config.store, principles + added)
        self._principles |= {principle.id: principle for principle in added}
        kept_ids = {principle["id"] for principle in kept}
        score = min((principle["score"] for principle in kept), default=0)
        return [*kept, *(keep_principle(p, score) for p in added if p.id not in kept_ids)]

    def load_principles(self, ids: Sequence[str]) -> Steps[list[Principle]]:
        """Return the principles of `ids` that the pack has, in the order of `ids`."""
        if missing := [id for id in ids if id not in self._principles]:
            loaded = yield from run_in_thread(self.config.store.get_principles, missing)
            self._principles |= {principle.id: principle for principle in loaded}
        return [self._principles[id] for id in ids if id in self._principles]

    def create_prompt_context(self, guidance: Guidance) -> Steps[PromptContext]:
        """Collect what `build_prompt` needs, with this step's record added to the history."""
        resident = self.config.resident
        history = (
            self.previous["prompt"]["history"]
            if self.previous and "prompt" in self.previous
            else {}
        )
        records = find_records(self.messages, self.config.agent.key, history)
        ids = {id: None for record in records.values() for id in record["ids"]}
        texts = {p.id: p.text for p in (yield from self.load_principles(list(ids)))}
        texts |= {principle["id"]: principle["text"] for principle in get_matched(guidance)}
        always = [principle.text for principle in resident.always]
        return PromptContext(
            system=format_system_text(guidance["pack"], always, format_policy(resident.inlined)),
            texts=texts,
            inlined=[id for id in guidance["inlined"] if id in texts],
            history=history,
        )

    def export_guidance(self, guidance: Guidance) -> Steps[Guidance]:
        """Add what `apply_guidance` needs, for a host that calls the model itself."""
        context = yield from self.create_prompt_context(guidance)
        anchors, history = get_anchors(self.messages), context["history"]
        context["history"] = {anchor: history[anchor] for anchor in anchors if anchor in history}
        context["history"] |= dict.fromkeys(anchors[-1:], create_record(guidance))
        return {**guidance, "prompt": context}

    def _search_conversation(self) -> Steps[tuple[Query, list[RankedMatch], str]]:
        if self._search_result is None:
            mode = self.config.mode
            query = create_query(self.messages, include_earlier=mode.remembers)
            carried = get_matched(self.previous) if self.previous and mode.remembers else []
            ranked, error = yield from self.search(query, [p["id"] for p in carried])
            if not error and is_english_only(self.config.embedder):
                error = yield from run_in_thread(check_language, query)
            self._search_result = query, ranked, error
        return self._search_result

    def search(
        self, query: Query, carried_ids: Sequence[str] = ()
    ) -> Steps[tuple[list[RankedMatch], str]]:
        """Return the ranked matches of `query`, and an error if a remote embedder failed."""
        config = self.config
        if not query.passages:
            return [], ""

        def embed() -> Vectors:
            get_calibration(config.embedder)
            return embed_query(query, config.embedder)

        try:
            vectors = yield from run_in_thread(embed)
        except SovaError:
            raise
        except Exception as error:  # noqa: BLE001 - the host can still answer
            return [], f"the embedder raised {type(error).__name__}"
        include = [*carried_ids, *self.manifest.exemplars]
        store = config.store
        matches = yield from perform(
            store.search, store.asearch, vectors, config.embedder.name, include
        )
        self._principles |= {match.principle.id: match.principle for match in matches}
        calibration = get_calibration(config.embedder)
        return rank_matches(query, vectors, matches, calibration, config.mode, carried_ids), ""


def split_batches(candidates: Sequence[Candidate]) -> list[list[Candidate]]:
    batches = defaultdict(list)
    for candidate in candidates:
        batches[candidate["batch"]].append(candidate)
    return list(batches.values())
