"""Servers that tests start on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests import fakes

ROOT = Path(__file__).parents[1]


def skip_or_fail(reason):
    """Skip the test, or fail it in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def get_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def reserve_closed_port():
    """Hold a port without listening on it, so that connections to it are refused."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@contextmanager
def run_server(command, ready_url, log, **options):
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, **options)
    try:
        for _ in range(1200):
            assert process.poll() is None, log.read_text()[-3000:]
            with suppress(OSError), urllib.request.urlopen(ready_url, timeout=2):
                break
            time.sleep(0.2)
        yield
    finally:
        process.terminate()
        process.wait(30)


@contextmanager
def run_dev_server(directory, model_url):
    """Run `langgraph dev` on a copy of the example graphs, and yield its URL."""
    port = get_free_port()
    shutil.copy(ROOT / "langgraph.json", directory)
    for name in ("graphs", "seeds"):
        shutil.copytree(ROOT / name, directory / name)
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser", "--no-reload"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    env = os.environ | {
        "SOVA_MODEL": "mock",
        "SOVA_BASE_URL": model_url,
        "SOVA_CACHE_DIR": str(directory / "cache"),
        "SOVA_STATE_DIR": str(directory / "state"),
        "LANGGRAPH_CLI_NO_ANALYTICS": "1",
        "LANGGRAPH_NO_VERSION_CHECK": "true",
        "LANGSMITH_TRACING": "false",
    }
    with run_server(
        command, f"http://127.0.0.1:{port}/ok", directory / "log", cwd=directory, env=env
    ):
        yield f"http://127.0.0.1:{port}"


def wait_until(condition, timeout=30):
    """Poll `condition`, and return whether it became true within `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        if condition():
            return True
        time.sleep(0.05)
    return False


class LoopbackServer(ThreadingHTTPServer):
    """Serves in a background thread while it is entered, on a port that the OS picks."""

    request_queue_size = 512

    def __init__(self, handler_class):
        super().__init__(("127.0.0.1", 0), handler_class)
        self.origin = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # tests disconnect on purpose
            super().handle_error(request, client_address)


class MockOpenAI(LoopbackServer):
    """Replies like `fakes.FakeChatModel`.

    `fault(body)` may return (status, message) or (status, message, retry_after); a raw response
    body; "drop" to close the connection; or "hang" to wait until the client closes it.
    """

    def __init__(self):
        super().__init__(_Handler)
        self.url = f"{self.origin}/v1"
        self.requests, self.headers = [], []
        self.hanging = set()
        self.fault = lambda body: None
        self.logprobs, self.truncate_stream = None, False
        self.answer, self.verdict, self.chunk_delay = "Here is my answer.", fakes.create_verdict, 0

    def get_requests(self, kind):
        return [
            b for b in self.requests if fakes.classify_prompt(b["messages"][0]["content"]) == kind
        ]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(body)
        server.headers.append(self.headers)
        if fault := server.fault(body):
            return self._send_fault(fault)
        first, last = body["messages"][0]["content"], body["messages"][-1]["content"]
        kind = fakes.classify_prompt(first)
        if body.get("max_tokens") == 1:
            text = "yes"
        elif kind == "answer":
            text = server.answer
        elif kind in ("judge", "verify"):
            text = server.verdict(last)
        else:
            text = getattr(fakes.FakeChatModel(), kind)(last)
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        if not body.get("stream"):
            choice = {"index": 0, "message": {"role": "assistant", "content": text}}
            choice["logprobs"] = server.logprobs if body.get("logprobs") else None
            return self._send(200, {"choices": [choice], "usage": usage, "model": "mock"})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for chunk in re.findall(r"\S+\s*", text):
            self._send_event({"choices": [{"delta": {"role": "assistant", "content": chunk}}]})
            time.sleep(server.chunk_delay)
        if server.truncate_stream:
            return None
        self._send_event({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage})
        return self.wfile.write(b"data: [DONE]\n\n")

    def _send_fault(self, fault):
        if fault == "hang":
            self.server.hanging.add(self)
            with suppress(OSError):
                self.connection.recv(1)
            self.server.hanging.remove(self)
        elif isinstance(fault, bytes):
            self._send(200, fault)
        elif fault != "drop":
            status, message, *retry_after = fault
            self._send(status, {"error": {"message": message}}, *retry_after)

    def _send_event(self, payload):
        self.wfile.write(f"data: {json.dumps(payload)}\n\n".encode())

    def _send(self, status, payload, retry_after=0.005):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", str(retry_after))
        self.end_headers()
        self.wfile.write(payload if isinstance(payload, bytes) else json.dumps(payload).encode())
