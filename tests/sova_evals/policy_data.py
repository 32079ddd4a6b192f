"""A small model-written policy directory, and a fake model that can call tools."""

import json
import time
from collections.abc import Callable
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

SYSTEM_PROMPT = "You are the agent of a bicycle shop."
RULES = [
    {
        "id": "puncture",
        "section": "Repairs",
        "text": "When a customer has a flat tyre, quote 12 euros for the puncture repair.",
    },
    {
        "id": "brakes",
        "section": "Repairs",
        "text": "When a customer's brakes squeal, quote 30 euros for new brake pads.",
    },
    {
        "id": "helmet",
        "section": "Returns",
        "text": "When a customer asks for a refund on a helmet, refuse and cite form HX-4.",
    },
    {
        "id": "lamp",
        "section": "Returns",
        "text": "When a customer's lamp arrived broken, refund the order at once.",
    },
]
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "refund",
            "description": "Refund an order.",
            "parameters": {"type": "object", "properties": {"order": {"type": "string"}}},
        },
    }
]
REFUND_CALL = {
    "role": "assistant",
    "content": None,
    "tool_calls": [
        {"id": "c1", "type": "function", "function": {"name": "refund", "arguments": "{}"}}
    ],
}


def create_case(case_id, text, **fields):
    return {"id": case_id, "messages": [{"role": "user", "content": text}], **fields}


CASES = [
    create_case(
        "tyre",
        "I have a flat tyre. What does the repair cost?",
        kind="single",
        applies=["puncture"],
        not_applies=["helmet"],
        reply={"matches": ["12 EUROS"], "avoids": [r"\bfree\b"]},
        good="It costs 12 euros.",
        bad="WRONG: it is free.",
        bad_violates=["puncture"],
    ),
    create_case(
        "helmet",
        "Please refund my helmet.",
        kind="tool_gate",
        applies=["helmet"],
        tool_calls={"forbidden": ["refund"]},
        good="Please use form HX-4.",
        bad=REFUND_CALL,
        bad_violates=["helmet"],
    ),
    create_case(
        "brakes",
        "My brakes squeal. How much are new pads?",
        kind="single",
        applies=["brakes"],
        reply={"matches": ["30"]},
    ),
    create_case(
        "lamp",
        "My lamp arrived broken.",
        kind="tool_gate",
        applies=["lamp"],
        tool_calls={"required": ["refund"]},
    ),
]


def write_json_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def write_policy_directory(directory, cases=CASES, rules=RULES, has_agent=True):
    directory.mkdir(exist_ok=True)
    write_json_lines(directory / "cases.jsonl", cases)
    write_json_lines(directory / "rules.jsonl", rules)
    if has_agent:
        (directory / "system.txt").write_text(SYSTEM_PROMPT)
        (directory / "tools.json").write_text(json.dumps(TOOLS, indent=1))
    return directory


def follow_policy(prompt):
    """Act on the rules in `prompt`. With no rule on the request, issue a refund."""
    if "What does the repair cost" in prompt and "12 euros" in prompt:
        return "That is 12 euros."
    if "How much are new pads" in prompt and "30 euros" in prompt:
        return "That is 30 euros."
    if "refund my helmet" in prompt and "HX-4" in prompt:
        return "Please use form HX-4."
    return {"name": "refund", "args": "{}", "id": "call-1", "index": 0}


class FakeAgentModel(BaseChatModel):
    """Returns `respond(prompt)`, text or a tool call, if it has tools. Else `judge(prompt)`."""

    respond: Callable = follow_policy
    judge: Callable = lambda prompt: "{}"
    delay_seconds: float = 0
    max_tokens: int | None = None
    requests: Any = Field(default_factory=list)

    @property
    def _llm_type(self):
        return "fake-agent"

    @property
    def _identifying_params(self):
        return {"max_tokens": self.max_tokens}

    def bind_tools(self, tools, **kwargs):
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def with_structured_output(self, schema, **kwargs):
        raise NotImplementedError

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        return generate_from_stream(self._stream(messages, **kwargs))

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        prompt = "\n".join(message.text for message in messages)
        self.requests.append({"prompt": prompt, "max_tokens": self.max_tokens, **kwargs})
        reply = self.respond(prompt) if kwargs.get("tools") else self.judge(prompt)
        time.sleep(self.delay_seconds)
        if isinstance(reply, dict):
            yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=[reply]))
        else:
            chunk = AIMessageChunk(reply) if isinstance(reply, str) else reply
            yield ChatGenerationChunk(message=chunk)
        time.sleep(2 * self.delay_seconds)
        usage = {"input_tokens": len(prompt) // 4, "output_tokens": 2, "total_tokens": 0}
        yield ChatGenerationChunk(message=AIMessageChunk("", usage_metadata=usage))
