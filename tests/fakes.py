"""A chat model backed by functions, for unit tests and fault injection."""

import json
import re
from collections.abc import Callable
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from pydantic import Field


def create_verdict(question):
    """Return a judge's JSON that selects the first rule and the first option."""
    if "Their spirit:" in question:
        return json.dumps({"rule": 1, "score": 90, "advice": "Do the right thing."})
    return json.dumps({"rules": [1], "violations": [], "rule": "A", "option": 1})


def classify_prompt(system_text):
    """Return the kind of call that the system text `system_text` belongs to."""
    markers = {"You judge as": "judge", '"feeling"': "extract", '"findings"': "report"}
    markers |= {"You decide which rules": "judge", "You check an assistant's": "verify"}
    markers['"depends_on"'] = "link"
    return next((kind for marker, kind in markers.items() if marker in system_text), "answer")


def create_extraction(text):
    words = re.findall(r"\w+", text.removeprefix("Rule: ").lower())
    return json.dumps(
        {
            "situation": " ".join(words[1:6]),
            "behaviour": " ".join(words[-4:]),
            "feeling": "worry",
            "supports": max(words, key=len),
            "opposes": "ease",
            "messages": [f"{' '.join(words[i : i + 6])}?" for i in range(3)],
            "every_reply": False,
            "needs_other_rule": False,
        }
    )


def create_report(text):
    return json.dumps({"title": "A group", "rule": text[:200], "findings": "Alike.", "rating": 6})


class FakeChatModel(BaseChatModel):
    """Each function takes the last message's text; `answer` takes the whole prompt."""

    judge: Callable = create_verdict
    verify: Callable = create_verdict
    extract: Callable = create_extraction
    report: Callable = create_report
    link: Callable = lambda text: json.dumps({"exception_to": [], "depends_on": []})
    answer: Callable = lambda messages: "Here is my answer."
    calls: Any = Field(default_factory=list)

    @property
    def _llm_type(self):
        return "fake"

    def get_prompts(self, kind):
        return [messages for call_kind, messages in self.calls if call_kind == kind]

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        kind = classify_prompt(messages[0].text)
        self.calls.append((kind, messages))
        reply = getattr(self, kind)(messages if kind == "answer" else messages[-1].text)
        message = AIMessage(reply) if isinstance(reply, str) else reply
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        reply = self._generate(messages).generations[0].message
        for word in re.findall(r"\S+\s*", reply.text):
            yield ChatGenerationChunk(message=AIMessageChunk(word))
        yield ChatGenerationChunk(message=AIMessageChunk("", tool_calls=reply.tool_calls))
