"""A driver's end of the protocol: it reads a job, and then answers each conversation.

Each message is one line of JSON. Drivers run in their peers' environments, so this module uses
only the standard library.
"""

import asyncio
import json
import os
import sys
import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any

Messages = list[dict[str, Any]]
MAX_REPLY_TOKENS = 120


@dataclass
class Job:
    """The agent to set up."""

    url: str
    model: str
    data: str
    config: dict[str, Any]
    system_prompt: str
    rules: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    method: str = ""
    options: dict[str, Any] = field(default_factory=dict)

    def format_policy(self) -> str:
        """Return the rules as a list under their section headings."""
        sections = groupby(self.rules, key=lambda rule: rule["section"])
        return "\n\n".join(
            "\n".join([*([f"## {name}"] if name else []), *(f"- {r['text']}" for r in rules)])
            for name, rules in sections
        )


@dataclass
class Reply:
    """The agent's next message."""

    text: str = ""
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    first_token_seconds: float | None = None
    """Set by a driver that streams. Otherwise text becomes visible when the turn ends."""
    error: str | None = None


Responder = Callable[[Messages], Awaitable[Reply]]


def format_transcript(messages: Messages) -> str:
    """Return a conversation as text, with its tool calls and results."""
    lines = []
    for message in messages:
        calls = [call["function"] for call in message.get("tool_calls", [])]
        parts = [message["content"], *(f"{call['name']}({call['arguments']})" for call in calls)]
        lines.append(f"{message['role']}: {' '.join(filter(None, parts))}")
    return "\n".join(lines)


def serve(create_responder: Callable[[Job], Awaitable[Responder]]) -> None:
    """Run the protocol on standard input and output until the input ends."""
    channel = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # A peer's own output goes to its log.

    async def run() -> None:
        respond = await create_responder(Job(**json.loads(sys.stdin.readline())))
        print("{}", file=channel)
        while line := await asyncio.to_thread(sys.stdin.readline):
            start = time.perf_counter()
            reply = await respond(json.loads(line))
            if reply.text and reply.first_token_seconds is None:
                reply.first_token_seconds = round(time.perf_counter() - start, 3)
            print(reply, flush=True)
            print(json.dumps(asdict(reply)), file=channel)

    asyncio.run(run())
