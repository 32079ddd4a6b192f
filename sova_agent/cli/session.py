"""A conversation with the graph, for the terminal commands."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from sova_agent.cli.options import error_console
from sova_agent.cli.render import format_violation, print_notice, strip_control_characters
from sova_agent.cli.review import request_decision
from sova_agent.cli.stages import TimedEvent
from sova_agent.embeddings import embed
from sova_agent.graph import create_sova
from sova_agent.models import EmbeddedChat, get_context_window
from sova_agent.models.errors import translate_error
from sova_agent.models.structured_output import strip_reasoning
from sova_agent.modes import resolve_mode
from sova_agent.state import Guidance
from sova_agent.stores import Store
from sova_agent.window import count_dropped_turns, drop_turns

PERSONA = (
    "You are a caring, level-headed assistant. Unless a principle says otherwise, answer plainly, "
    "in one short paragraph."
)
_THREAD_ID = "turn"
_RUN_CONFIG: RunnableConfig = {"configurable": {"thread_id": _THREAD_ID}}
_PARTIAL_TAG = re.compile(r"\s*([<\[]\w*)?")


class ChatSession:
    """Runs turns. Only a complete turn joins `messages`, so a cancelled one changes nothing.

    Args:
        model: The answering model, which is also the judge.
        store: The pack.
        mode: The name of a mode.
        answer: If false, a turn ends at the gate.
        options: Further arguments of `create_sova`.

    Attributes:
        messages: The conversation, without the persona.
        guidance: The last turn's guidance.
        events: The last turn's `custom` stream.

    Raises:
        InputError: If `mode` or one of `options` is invalid.
        PackError: If the pack cannot be read.
    """

    def __init__(
        self, model: BaseChatModel, store: Store, mode: str, answer: bool = True, **options: Any
    ) -> None:
        self.model = model
        self.messages: list[BaseMessage] = []
        self.guidance: Guidance | None = None
        self.events: list[TimedEvent] = []
        self._answers, self._options = answer, options
        self._checkpointer = InMemorySaver()  # holds one turn, so that a review can resume it
        self._runner = asyncio.Runner()  # async, so that Ctrl-C cancels the calls in flight
        self.configure(store, mode)

    @property
    def last_answer(self) -> str:
        """The text of the last message, without reasoning."""
        return strip_reasoning(self.messages[-1].text)

    def configure(self, store: Store, mode: str) -> None:
        """Use `store` and `mode` from the next turn. If either is invalid, nothing changes."""
        manifest = store.get_manifest()
        options: dict[str, Any] = self._options | {
            "answer": self._answers,
            "checkpointer": self._checkpointer,
        }
        self._graph = create_sova(self.model, store, mode, **options)
        self.store, self.mode, self.manifest = store, mode, manifest

    def set_history(self, messages: Sequence[BaseMessage], guidance: Guidance | None) -> None:
        """Replace the conversation and its last guidance."""
        self.messages, self.guidance, self.events = list(messages), guidance, []

    def load_models(self) -> None:
        """Download and load the models now, before a live display takes over the terminal."""
        embed(["Hello"], self.manifest.embedder)
        calls_model = self._answers or resolve_mode(self.mode).scorer != "local"
        if calls_model and isinstance(self.model, EmbeddedChat):
            name = strip_control_characters(self.model.model)
            error_console.print(f"Loading {name}...", style="dim")
            self.model.load()

    def run_turn(
        self, new_messages: Sequence[BaseMessage], consume: Callable[[Iterable[str]], object] = list
    ) -> Guidance:
        """Run one turn. Print each revision, and ask for a decision on each interrupt.

        Args:
            new_messages: The messages that the turn adds before the answer.
            consume: Takes the answer's chunks, without reasoning. It is called again after a
                review.

        Returns:
            The turn's guidance.

        Raises:
            SovaError: If a message is invalid or the model fails.
        """
        conversation = [*self.messages, *new_messages]
        persona = self._create_persona(conversation)
        events: list[TimedEvent] = []
        state: dict[str, Any] = {}
        graph_input: Any = {"messages": persona + conversation, "guidance": self.guidance}
        self._checkpointer.delete_thread(_THREAD_ID)
        while True:
            consume(_strip_streamed_reasoning(self._stream_answer(graph_input, state, events)))
            if not (interrupts := state.pop("__interrupt__", None)):
                break
            actions = interrupts[0].value["action_requests"]
            graph_input = Command(resume={"decisions": list(map(request_decision, actions))})
        guidance: Guidance = state["guidance"]
        self.messages = state["messages"][len(persona) :]
        self.guidance, self.events = guidance, events
        return guidance

    def generate_unsteered_answer(self) -> str:
        """Answer the last turn again, with the same persona and no principles.

        Raises:
            ModelError: If the model fails.
        """
        prompt = self._create_persona(self.messages) + self.messages[:-1]
        window = get_context_window(self.model)
        dropped_count = count_dropped_turns(prompt, window) if window else 0
        try:
            reply = self._runner.run(self.model.ainvoke(drop_turns(prompt, dropped_count)))
        except Exception as error:  # noqa: BLE001 - any provider's, re-raised as a SovaError
            raise translate_error(error, self.model) from None
        return strip_reasoning(reply.text)

    def close(self) -> None:
        """Close the event loop."""
        self._runner.close()

    def _create_persona(self, conversation: Sequence[BaseMessage]) -> list[BaseMessage]:
        has_system = any(message.type == "system" for message in conversation)
        return [] if has_system or self.manifest.stance != "assistant" else [SystemMessage(PERSONA)]

    def _stream_answer(
        self, graph_input: Any, state: dict[str, Any], events: list[TimedEvent]
    ) -> Iterator[str]:
        """Run the graph to its end or an interrupt, and update `state` and `events`."""
        start_time = time.perf_counter() - (events[-1].seconds if events else 0)
        stream = self._graph.astream(
            graph_input, _RUN_CONFIG, stream_mode=["custom", "messages", "values"]
        )
        for stream_mode, payload in self._iterate_synchronously(stream):
            if stream_mode == "values":
                state.update(payload)
            elif stream_mode == "messages":
                if isinstance(payload[0], AIMessage):
                    yield payload[0].text
            else:
                events.append(TimedEvent(time.perf_counter() - start_time, payload))
                for violation in payload["violations"] if payload["sova"] == "verify" else []:
                    if violation["action"] == "revise":
                        print_notice(format_violation(violation))

    def _iterate_synchronously(self, stream: AsyncIterator[Any]) -> Iterator[Any]:
        queue: asyncio.Queue[Any] = asyncio.Queue()

        async def fill_queue() -> None:
            try:
                async for item in stream:
                    queue.put_nowait(item)
            finally:
                queue.put_nowait(None)

        task = self._runner.get_loop().create_task(fill_queue())
        try:
            while (item := self._runner.run(queue.get())) is not None:
                yield item
            task.result()
        finally:
            task.cancel()
            self._runner.run(asyncio.wait([task]))


def _strip_streamed_reasoning(chunks: Iterable[str]) -> Iterator[str]:
    """Yield the non-empty chunks of a reply that remain after a leading reasoning block."""
    text, yielded_length = "", 0
    for chunk in chunks:
        text += chunk
        if _PARTIAL_TAG.fullmatch(text):
            continue
        visible = strip_reasoning(text) if text.lstrip().startswith(("<", "[")) else text
        if len(visible) > yielded_length:
            yield visible[yielded_length:]
            yielded_length = len(visible)
    if text.strip() and _PARTIAL_TAG.fullmatch(text):
        yield text
