"""Starts and stops the llama.cpp server of each embedded model."""

import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

from sova_agent.errors import ModelError, format_missing_extra
from sova_agent.models.local import weights
from sova_agent.models.local.metadata import read_metadata
from sova_agent.models.local.resources import get_available_memory, get_core_count
from sova_agent.models.local.templates import select_chat_template
from sova_agent.settings import Settings

# -P keeps the modules beside the script from shadowing libraries.
_WORKER_COMMAND = (sys.executable, "-P", str(Path(__file__).with_name("worker.py")))
_MIB = 2**20
_RUNTIME_OVERHEAD_BYTES = 400 * _MIB
_PREFIX_CACHE_WINDOWS = 2
# The server checks for cancellation between batches.
# With OpenMP's default of 300,000, a thread spins for milliseconds at each barrier when another
# program has the other core, and generation becomes many times slower.
_OPENMP_SPIN_COUNT = 3_000
_BATCH_SIZE = 128


class Server:
    """A llama.cpp server in a child process, on a loopback port, behind a random API key.

    Args:
        name: A Hugging Face name, a directory of safetensors files or a .gguf file.
        context_window: The maximum number of tokens in a prompt and its reply.

    Raises:
        ModelError: The `local` extra is missing, or the model cannot be prepared or loaded.
    """

    def __init__(self, name: str, context_window: int) -> None:
        if not all(map(find_spec, ("xllamacpp", "gguf", "llguidance", "psutil"))):
            raise ModelError(
                format_missing_extra("local", "The embedded model") + ", or name a model."
            )
        path = weights.prepare_gguf(name)
        self.metadata = read_metadata(path)
        self.chat_template = select_chat_template(self.metadata)
        self.api_key = secrets.token_urlsafe(32)
        kv_bytes = self.metadata.kv_bytes_per_token * context_window
        required_bytes = path.stat().st_size + kv_bytes + _RUNTIME_OVERHEAD_BYTES
        weights.require_memory(name, required_bytes)
        spare_bytes = get_available_memory() - required_bytes
        options = {
            "path": str(path),
            "chat_template": self.chat_template,
            "api_key": self.api_key,
            "thread_count": Settings().cpu_threads or get_core_count(),
            "context_window": context_window,
            "batch_size": _BATCH_SIZE,
            "prefix_cache_mib": max(min(_PREFIX_CACHE_WINDOWS * kv_bytes, spare_bytes // 2), 0)
            // _MIB,
        }
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115 - closed by stop
        # In its own session, the process does not receive the Ctrl-C that cancels a reply.
        self.process = subprocess.Popen(
            _WORKER_COMMAND,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
            start_new_session=True,
            env={"GOMP_SPINCOUNT": str(_OPENMP_SPIN_COUNT), **os.environ},
        )
        self._finalizer = weakref.finalize(self, _kill_process, self.process, self._log)
        try:
            self.url = self._wait_for_url(options)
            if not self.url:
                raise ModelError(f"Cannot load {name}: {self.describe_exit()}")
        except BaseException:
            self.stop()
            raise

    def is_running(self) -> bool:
        """Return whether the process is alive."""
        return self.process.poll() is None

    def stop(self) -> None:
        """Kill the process. Requests in progress fail."""
        self._finalizer()

    def describe_exit(self) -> str:
        """Return the reason that the process exited or closed a connection."""
        if not self._finalizer.alive:
            return "it was unloaded."
        try:
            status = self.process.wait(timeout=5)
        except subprocess.TimeoutExpired:
            return "its server closed the connection."
        if status == -9:
            return "its process was killed, probably because the machine ran out of memory."
        if status == -signal.SIGILL:
            return "the xllamacpp wheel uses instructions that this CPU lacks (x86-64 needs AVX2)."
        self._log.seek(0)
        lines = self._log.read().strip().splitlines()
        errors = [line.partition(" E ")[2] for line in lines if " E " in line]
        detail = (errors or lines[-1:] or ["no output"])[0]
        return f"its process exited with status {status} ({detail.strip()})."

    def _wait_for_url(self, options: dict[str, Any]) -> str:
        assert self.process.stdin and self.process.stdout
        with suppress(BrokenPipeError):  # the caller reports the exit status
            print(json.dumps(options), file=self.process.stdin, flush=True)
        return str(self.process.stdout.readline()).strip()


def _kill_process(process: subprocess.Popen[str], log: IO[str]) -> None:
    process.kill()
    process.wait()
    for stream in (process.stdin, process.stdout, log):
        with suppress(OSError):
            if stream:
                stream.close()


class Engine:
    """Owns one model's server, and restarts it on demand if it has exited.

    Args:
        name: A Hugging Face name, a directory of safetensors files or a .gguf file.
        context_window: The maximum number of tokens in a prompt and its reply.
    """

    def __init__(self, name: str, context_window: int) -> None:
        self._name, self._context_window = name, context_window
        self._server: Server | None = None
        self._lock = threading.Lock()

    def start(self) -> Server:
        """Return the running server, starting it if necessary.

        Raises:
            ModelError: The model cannot be prepared or loaded.
        """
        with self._lock:
            if self._server is None or not self._server.is_running():
                self._server = Server(self._name, self._context_window)
            return self._server

    def stop(self) -> None:
        """Stop the server if it is running."""
        with self._lock:
            if self._server:
                self._server.stop()


_engines: dict[tuple[str, int], Engine] = {}


def get_engine(name: str, context_window: int) -> Engine:
    """Return the engine that all chat models with these arguments share.

    Args:
        name: A Hugging Face name, a directory of safetensors files or a .gguf file.
        context_window: The maximum number of tokens in a prompt and its reply.
    """
    return _engines.setdefault((name, context_window), Engine(name, context_window))
