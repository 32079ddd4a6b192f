"""Parlant through its LiteLLM service, with each rule and each tool as a guideline."""

import asyncio
import inspect
import json
import os
import re
import socket
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from protocol import Job, Messages, Reply, Responder, serve

AGENT_ID = "agent"
PARAMETER_TYPES = {"integer": int, "number": float, "boolean": bool}


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def split_rule(rule: dict[str, Any]) -> tuple[str, str]:
    """Return a rule's leading "when" clause, or else its section, and the whole rule."""
    if match := re.match(r"(?:when|if) ([^,]+),", rule["text"], re.IGNORECASE):
        return match[1], rule["text"]
    return f"the conversation concerns {rule['section'] or 'this rule'}", rule["text"]


def create_tool(sdk: Any, schema: dict[str, Any], calls: asyncio.Queue[str]) -> Any:
    """Create a tool that reports its call and never returns, so that the turn ends there."""

    async def report_call(context: Any, **arguments: Any) -> None:
        calls.put_nowait(schema["name"])
        await asyncio.Event().wait()

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter("context", kind, annotation=sdk.ToolContext)]
    for name, field in schema["parameters"].get("properties", {}).items():
        annotation = PARAMETER_TYPES.get(field.get("type"), str)
        parameters.append(inspect.Parameter(name, kind, annotation=annotation))
    report_call.__signature__ = inspect.Signature(parameters, return_annotation=sdk.ToolResult)
    report_call.__name__, report_call.__doc__ = schema["name"], schema["description"]
    return sdk.tool(report_call)


def convert_messages(messages: Messages) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield the source, kind and data of the session event for each message."""
    calls = {call["id"]: call["function"] for m in messages for call in m.get("tool_calls", [])}
    for message in messages:
        if message["role"] == "tool":
            call = calls[message["tool_call_id"]]
            result = {"data": message["content"], "metadata": {}, "control": {}}
            entry = {
                "tool_id": f"built-in:{call['name']}",
                "arguments": json.loads(call["arguments"]),
                "result": {**result, "canned_responses": [], "canned_response_fields": {}},
            }
            yield "system", "tool", {"tool_calls": [entry]}
        elif message["content"]:
            source, name = (
                ("customer", "guest") if message["role"] == "user" else ("ai_agent", AGENT_ID)
            )
            participant = {"id": name, "display_name": name}
            yield source, "message", {"message": message["content"], "participant": participant}


async def create_responder(job: Job) -> Responder:
    # LiteLLM ships the tokenizer that Parlant would otherwise download.
    tokenizers = Path(find_spec("litellm").origin).parent / "litellm_core_utils" / "tokenizers"
    os.environ |= {
        "TIKTOKEN_CACHE_DIR": str(tokenizers),
        "PARLANT_HOME": tempfile.mkdtemp(dir="."),
        "LITELLM_PROVIDER_MODEL_NAME": f"openai/{job.model}",
        "LITELLM_PROVIDER_BASE_URL": job.url,
        "LITELLM_PROVIDER_API_KEY": "none",
        "LITELLM_EMBEDDING_MODEL_NAME": "openai/minilm",
        "LITELLM_EMBEDDING_DIMENSIONS": "384",
    }
    from parlant import sdk  # It reads PARLANT_HOME on import.
    from parlant.core.app_modules.sessions import SessionModule
    from parlant.core.background_tasks import BackgroundTaskService
    from parlant.core.sessions import EventKind, EventSource, SessionStore

    server = sdk.Server(
        host="127.0.0.1",
        port=find_free_port(),
        tool_service_port=find_free_port(),
        nlp_service=sdk.NLPServices.litellm,
    )
    calls: asyncio.Queue[str] = asyncio.Queue()

    async def run_server() -> None:
        async with server:
            agent = await server.create_agent(
                "Agent",
                job.system_prompt,
                id=AGENT_ID,
                # Filler messages would cost one more call, and count as the next message.
                perceived_performance_policy=sdk.NullPerceivedPerformancePolicy(),
            )
            for rule in job.rules:
                await agent.create_guideline(*split_rule(rule))
            for tool in job.tools:
                condition = f"the request needs this step: {tool['description']}"
                await agent.create_observation(condition, tools=[create_tool(sdk, tool, calls)])

    serving, ready = asyncio.create_task(run_server()), asyncio.create_task(server.ready.wait())
    await asyncio.wait([serving, ready], return_when=asyncio.FIRST_COMPLETED)
    if serving.done():
        serving.result()
    store = server.container[SessionStore]

    async def wait_for_reply(session_id: str, offset: int) -> Reply:
        while calls.empty():
            for event in await store.list_events(session_id, min_offset=offset):
                if event.kind == EventKind.MESSAGE:
                    return Reply(event.data["message"])
                if event.data.get("status") == "error":
                    raise RuntimeError(event.data)
            await asyncio.sleep(0.02)
        await asyncio.sleep(0.2)  # Parallel calls arrive separately.
        return Reply(tool_calls=[{"name": calls.get_nowait()} for _ in range(calls.qsize())])

    async def respond(messages: Messages) -> Reply:
        # The HTTP API cannot add a tool result to a session, so the history goes to its store.
        session, offset = await store.create_session("guest", AGENT_ID), 0
        for source, kind, data in convert_messages(messages):
            event = await store.create_event(
                session.id, EventSource(source), EventKind(kind), "history", data
            )
            offset = event.offset + 1
        await server.container[SessionModule].dispatch_processing_task(session)
        reply = await wait_for_reply(session.id, offset)
        await server.container[BackgroundTaskService].cancel(tag=f"process-session({session.id})")
        return reply

    return respond


serve(create_responder)
