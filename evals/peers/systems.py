"""The systems that are compared, and the driver process that each one runs in."""

import asyncio
import json
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_DRIVER_DIRECTORY = Path(__file__).parent / "drivers"
_PEER_PYTHON = "3.13"  # the newest that NeMo Guardrails and GraphRAG support
_TELEMETRY_OFF = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "NEMO_GUARDRAILS_NO_USAGE_STATS": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "OTEL_SDK_DISABLED": "true",
    "PARLANT_DATA_COLLECTION": "false",
}
_INHERITED_VARIABLES = (
    "PATH", "PYTHONPATH", "HOME", "HF_HOME", "TIKTOKEN_CACHE_DIR", "SOVA_CACHE_DIR",
)  # fmt: skip


@dataclass(frozen=True)
class System:
    """One row of the comparison."""

    name: str
    driver: str
    """The stem of a script in `drivers/`."""
    packages: tuple[str, ...] = ()
    """Installed in an environment of its own. If empty, it runs in the current one."""
    job: Mapping[str, Any] = field(default_factory=dict)
    """Fields to add to the driver's `Job`."""
    is_default: bool = True


def _create_builtin(name: str, method: str, is_default: bool = True, **options: str) -> System:
    return System(name, "with_sova", (), {"method": method, "options": options}, is_default)


SYSTEMS = {
    system.name: system
    for system in (
        _create_builtin("direct", "direct"),
        _create_builtin("prompt", "prompt"),
        _create_builtin("rag", "rag"),
        _create_builtin("sova-fast", "sova", mode="fast"),
        _create_builtin("sova-balanced", "sova"),
        _create_builtin("sova-verified", "sova", is_default=False, verify="all"),
        System("nemo", "with_nemo", ("nemoguardrails==0.25.0",)),
        System("parlant", "with_parlant", ("parlant[litellm]==3.3.2",)),
        _create_builtin("sova-paper", "sova", is_default=False, mode="paper"),
        System("graphrag", "with_graphrag", ("graphrag==3.3.0",), is_default=False),
    )
}


class DriverStoppedError(Exception):
    """A driver exited or exceeded a limit."""


@dataclass(frozen=True)
class DriverProcess:
    """The parent's end of the protocol in `drivers/protocol.py`."""

    process: asyncio.subprocess.Process
    log_path: Path

    async def request(self, payload: object) -> dict[str, Any]:
        """Send one line of JSON and read one. Raises `DriverStoppedError` if the driver exits."""
        assert self.process.stdin
        assert self.process.stdout
        self.process.stdin.write(json.dumps(payload).encode() + b"\n")
        if not (line := await self.process.stdout.readline()):
            raise DriverStoppedError(f"it exited with an error; see {self.log_path.name}")
        return dict(json.loads(line))


@asynccontextmanager
async def start_driver(system: System, work: Path) -> AsyncIterator[DriverProcess]:
    """Install the packages of `system` under `work`, and run its driver until the block exits."""
    python = _create_environment(system, work) if system.packages else sys.executable
    directory, log_path = work / system.driver, work / f"{system.name}.log"
    directory.mkdir(exist_ok=True)
    # The environment is an allowlist, so that no API key reaches a peer.
    inherited = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
    with log_path.open("w") as log_file:
        process = await asyncio.create_subprocess_exec(
            python,
            _DRIVER_DIRECTORY / f"{system.driver}.py",
            cwd=directory,
            env=inherited | _TELEMETRY_OFF,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log_file,
            limit=2**24,
        )
    try:
        yield DriverProcess(process, log_path)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


def _create_environment(system: System, work: Path) -> str:
    directory = work / "environments" / system.driver
    python, uv = directory / "bin" / "python", [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", _PEER_PYTHON, directory], check=True)
    subprocess.run([*uv, "pip", "install", "--python", python, *system.packages], check=True)
    return str(python)
