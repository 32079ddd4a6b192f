"""The endpoint that every system calls. It records each chat call, and serves embeddings."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from aiohttp import ClientSession, ClientTimeout, TCPConnector, web

from sova_agent.cache import CallCache
from sova_agent.embeddings import embed

BUILD_TEMPERATURE = 0.6
"""For a build's calls that set none. At 0, a small model loops in the peers' long extractions."""
_CHARACTERS_PER_TOKEN = 5
"""Underestimates the tokens of a call that ended before the server counted them."""


@dataclass
class RecordedCall:
    """One chat completion request."""

    start: float
    input_tokens: int
    output_tokens: int = 0
    end: float | None = None
    """None if it did not complete. `input_tokens` is then an estimate."""
    is_replayed: bool = False


@dataclass
class RecordingProxy:
    """Forwards chat completions to `upstream_url`, without buffering a stream."""

    upstream_url: str
    calls: list[RecordedCall] = field(default_factory=list)
    build_cache: CallCache | None = None
    """Set during a build, so that an interrupted one resumes. A timed turn is never cached."""

    def drain_calls(self) -> list[RecordedCall]:
        """Return the recorded calls, and clear them."""
        calls, self.calls = self.calls, []
        return calls

    @asynccontextmanager
    async def serve(self) -> AsyncIterator[str]:
        """Listen on a free loopback port, and yield the base URL."""
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/v1/chat/completions", self._handle_chat)
        app.router.add_post("/v1/embeddings", _handle_embeddings)
        # Cancelling the handler of a stopped driver also ends the upstream server's work.
        runner = web.AppRunner(app, handler_cancellation=True, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        try:
            async with ClientSession(
                connector=TCPConnector(limit=0, force_close=True), timeout=ClientTimeout()
            ) as self._client:
                yield f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
        finally:
            await runner.cleanup()

    async def _handle_chat(self, request: web.Request) -> web.StreamResponse:
        body, cache = await request.json(), self.build_cache
        if is_streamed := bool(body.get("stream")):
            body["stream_options"] = {"include_usage": True}
        body = {"temperature": BUILD_TEMPERATURE if cache else 0, "seed": 0} | body
        length = sum(len(str(message.get("content") or "")) for message in body["messages"])
        call = RecordedCall(time.monotonic(), length // _CHARACTERS_PER_TOKEN)
        self.calls.append(call)
        key, response = CallCache.compute_key(self.upstream_url, body), web.StreamResponse()
        response.content_type = "text/event-stream" if is_streamed else "application/json"
        if text := cache and cache.get(key):
            call.is_replayed = True
            await response.prepare(request)
            await response.write(text.encode())
        else:
            text = await self._forward(body, request, response)
            if cache and response.status == 200:
                cache.put(key, text)
        call.end = time.monotonic()
        if response.status == 200 and (usage := _parse_usage(text, is_streamed)):
            call.input_tokens = usage["prompt_tokens"]
            call.output_tokens = usage["completion_tokens"]
        return response

    async def _forward(
        self, body: dict[str, Any], request: web.Request, response: web.StreamResponse
    ) -> str:
        """Copy the upstream reply to `response` as it arrives, and return its text."""
        url, received = f"{self.upstream_url.rstrip('/')}/chat/completions", bytearray()
        async with self._client.post(url, json=body) as reply:
            response.set_status(reply.status)
            response.content_type = reply.content_type
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                received += chunk
                await response.write(chunk)
                if received.rstrip().endswith(b"data: [DONE]"):
                    break  # A client may disconnect now, which would cancel this handler.
        return received.decode()


def _parse_usage(text: str, is_streamed: bool) -> dict[str, Any] | None:
    events = [line[5:] for line in text.split("\n") if line.startswith("data: {")]
    usages = (
        json.loads(event).get("usage") for event in reversed(events if is_streamed else [text])
    )
    return next(filter(None, usages), None)


async def _handle_embeddings(request: web.Request) -> web.Response:
    """Use SoVA's default embedder, so that all systems retrieve with the same one."""
    body = await request.json()
    texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
    rows = enumerate((await asyncio.to_thread(embed, texts)).tolist())
    data = [{"object": "embedding", "index": index, "embedding": row} for index, row in rows]
    usage = {"prompt_tokens": 0, "total_tokens": 0}
    return web.json_response({"object": "list", "data": data, "model": "minilm", "usage": usage})
