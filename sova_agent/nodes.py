"""The nodes of `create_sova`'s graph: adapters from graph state to the stages of a step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ToolMessage,
    convert_to_messages,
    messages_from_dict,
    messages_to_dict,
)
from langgraph.graph import END
from langgraph.runtime import get_runtime
from langgraph.types import Overwrite, Send

from sova_agent.answering import Answerer, Attempt, create_answerer, record_step
from sova_agent.audit import write_audit_record
from sova_agent.config import AgentConfig
from sova_agent.effects import Steps, run_in_thread
from sova_agent.errors import InputError, ReplyError, SovaError
from sova_agent.messages import get_role
from sova_agent.migrations import migrate_guidance, migrate_state
from sova_agent.models.errors import is_context_overflow, translate_error
from sova_agent.prompt import Layer, build_prompt
from sova_agent.step import Step, emit_event, split_batches
from sova_agent.window import count_dropped_turns, count_tokens, drop_turns

type State = Mapping[str, Any]
type Update = dict[str, Any]
STEP_KEY = "sova_step"
"""Holds the `Step`, which is neither stored nor streamed. A resumed run creates a new one."""
DRAFT_KEY = "sova_draft"
"""Holds a `Draft` on its way to `verify`. It is neither stored nor streamed."""
PENDING_KEY = "sova_pending"
"""Holds what a resumed run needs: a draft under review, or the input of a failed answer."""
_SKIPPED_CALL = "This call did not run, because another call of the same message was blocked."


class Draft:
    """An opaque holder, so that no stream or trace serializes an unverified draft."""

    def __init__(self, value: Attempt | SovaError) -> None:
        self.value = value


@dataclass(frozen=True)
class SovaNodes:
    config: AgentConfig
    model: BaseChatModel | None
    window: int | None
    answers: bool
    """Whether the graph calls `model` for the answer."""
    returns_stages: bool

    def _create_step(self, state: State) -> Steps[Step]:
        resolve = self.config.resolve_run_config
        config = yield from run_in_thread(resolve, get_runtime().context, self.model, self.window)
        messages = state.get("messages") or []
        messages = messages if self.answers else convert_to_messages(messages)
        return Step(config, messages, state.get(self.config.key))

    def _get_step(self, state: State) -> Steps[Step]:
        step: Step = state.get(STEP_KEY) or (yield from self._create_step(state))
        return step

    def classify(self, state: State) -> Steps[Update]:
        step = yield from self._create_step(state)
        turn = yield from step.classify()
        cleared = {"candidates": [], "answers": Overwrite({}), "prompt": [], PENDING_KEY: None}
        return {"turn": turn, STEP_KEY: step, **cleared}

    def route_after_classify(self, state: State) -> str:
        turn, step = state["turn"], state.get(STEP_KEY)
        needs_scoring = step.needs_scoring(turn) if step else turn["route"] == "social"
        return "retrieve" if needs_scoring else "gate"

    def retrieve(self, state: State) -> Steps[Update]:
        step = yield from self._get_step(state)
        candidates = yield from step.retrieve(migrate_state(state)["turn"])
        return {"candidates": candidates, STEP_KEY: step}

    def route_after_retrieve(self, state: State) -> list[Send] | str:
        # This edge runs again after a paused run's scores are edited, and must keep them.
        state = migrate_state(state)
        unanswered = [c for c in state["candidates"] if c["id"] not in state["answers"]]
        shared = {"turn": state["turn"], STEP_KEY: state.get(STEP_KEY)}
        batches = split_batches(unanswered)
        return [Send("community_answer", shared | {"candidates": b}) for b in batches] or "gate"

    def community_answer(self, state: State) -> Steps[Update]:
        step, state = (yield from self._get_step(state)), migrate_state(state)
        return {"answers": (yield from step.score(state["turn"], state["candidates"]))}

    def gate(self, state: State) -> Steps[Update]:
        step, state = (yield from self._get_step(state)), migrate_state(state)
        guidance = yield from step.gate(state["turn"], state["candidates"], state["answers"])
        if not self.answers:
            write_audit_record(step, guidance)
            guidance = yield from step.export_guidance(guidance)
        return {self.config.key: guidance, STEP_KEY: step}

    def answer(self, state: State) -> Steps[Update]:
        step = yield from self._get_step(state)
        answerer = yield from create_answerer(step, step.messages)
        guidance = migrate_guidance(state[self.config.key])
        assert guidance
        draft = state.get(DRAFT_KEY)
        attempt = draft.value if draft else Attempt(guidance)
        emit_event("answer")
        try:
            attempt, prompt = yield from self._generate(answerer, attempt)
        except SovaError as error:
            # The input leaves the thread, so that sending it again does not duplicate it.
            count = len(step.messages)
            while count and get_role(step.messages[count - 1]) == "user":
                count -= 1
            return {
                "messages": Overwrite(list(step.messages[:count])),
                PENDING_KEY: {"input": messages_to_dict(step.messages[count:])},
                DRAFT_KEY: Draft(error),
            }
        # As plain text, since message objects here would be streamed as new messages.
        shown = (
            [{"role": m.type, "text": str(m.text)} for m in prompt] if self.returns_stages else []
        )
        update = {"prompt": shown, STEP_KEY: step}
        if answerer.detector.is_active:
            return update | {DRAFT_KEY: Draft(attempt)}
        return update | self._finish(answerer, attempt)

    def route_after_answer(self, state: State) -> str:
        return "verify" if state.get(DRAFT_KEY) else END

    def verify(self, state: State) -> Steps[Update]:
        draft, pending = state.get(DRAFT_KEY), state.get(PENDING_KEY) or {}
        if draft and isinstance(draft.value, SovaError):
            raise draft.value
        step = yield from self._get_step(state)
        answerer = yield from create_answerer(step, step.messages)
        if draft:
            attempt = yield from answerer.verify(draft.value)
        elif "review" in pending:
            return self._finish(
                answerer, (yield from answerer.review(Attempt(**pending["review"])))
            )
        else:  # a resumed run has lost its draft, or its answer failed
            restored = messages_from_dict(pending.get("input", []))
            attempt = Attempt(state[self.config.key])
            return {
                "messages": restored,
                STEP_KEY: None,
                PENDING_KEY: None,
                DRAFT_KEY: Draft(attempt),
            }
        if not attempt.draft:
            return {DRAFT_KEY: Draft(attempt)}
        if attempt.action == "interrupt":
            # Stored before the interrupt, so that resuming repeats no model call.
            return {DRAFT_KEY: None, PENDING_KEY: {"review": vars(attempt)}}
        return self._finish(answerer, attempt)

    def route_after_verify(self, state: State) -> str:
        if state.get(DRAFT_KEY):
            return "answer"
        if (
            state["messages"]
            and state["messages"][-1].type == "tool"
            and not state.get(PENDING_KEY)
        ):
            return "classify"  # a call was blocked, so the model takes another step
        return "verify" if state.get(PENDING_KEY) else END

    def _finish(self, answerer: Answerer, attempt: Attempt) -> Update:
        final = answerer.finish(attempt)
        reply, *results = final.draft
        # A host's ToolNode runs every call of a message, so a blocked call stops the others too.
        if results and isinstance(reply, AIMessage):
            blocked_ids = {m.tool_call_id for m in results if isinstance(m, ToolMessage)}
            results += [
                ToolMessage(_SKIPPED_CALL, tool_call_id=c["id"], name=c["name"], status="error")
                for c in reply.tool_calls
                if c["id"] not in blocked_ids
            ]
        return {
            "messages": [reply, *results],
            self.config.key: final.guidance,
            DRAFT_KEY: None,
            PENDING_KEY: None,
        }

    def _generate(
        self, answerer: Answerer, attempt: Attempt
    ) -> Steps[tuple[Attempt, list[BaseMessage]]]:
        model, messages, guidance = self.model, answerer.step.messages, attempt.guidance
        assert model
        if not messages or (
            messages[-1].type == "human" and not str(messages[-1].content or "").strip()
        ):
            raise InputError("The message is empty.")
        layer = yield from answerer.create_layer(attempt)
        prompt = _fit_prompt(messages, layer, guidance.get("window", self.window))
        while True:
            try:
                reply = yield from answerer.call_model(model.invoke, model.ainvoke, prompt)
                break
            except Exception as error:  # noqa: BLE001 - any provider's, re-raised as a SovaError
                # Most servers reveal their window only by rejecting a prompt.
                guidance = {**guidance, "window": count_tokens(prompt)}
                shorter = _fit_prompt(messages, layer, guidance["window"])
                if not is_context_overflow(error) or len(shorter) >= len(prompt):
                    raise translate_error(error, model) from None
                prompt = shorter
        _require_content(reply)
        return replace(
            attempt, guidance=guidance, draft=record_step([reply], layer, prompt)
        ), prompt


def _fit_prompt(
    messages: Sequence[BaseMessage], layer: Layer, window: int | None
) -> list[BaseMessage]:
    prompt = build_prompt(messages, [layer])
    if window and (count := count_dropped_turns(prompt, window)):
        return build_prompt(drop_turns(messages, count), [layer])
    return prompt


def _require_content(reply: AIMessage) -> None:
    has_calls = reply.tool_calls or reply.invalid_tool_calls
    if not (reply.content or has_calls or reply.additional_kwargs.get("refusal")):
        raise ReplyError("The model's answer is empty. Try again, or raise its token limit.")
