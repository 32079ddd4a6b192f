"""After the models are downloaded, nothing connects out. strace also traces native code."""

import os
import re
import shutil
import subprocess
import sys
from urllib.parse import urlsplit

import huggingface_hub
import huggingface_hub.constants

from sova_agent.hub import download_repository
from tests.conftest import DESK, SMALL_MODEL
from tests.helpers import KETTLE
from tests.servers import skip_or_fail
from tests.sova_agent.cli.test_commands import SOVA


def get_user_environment():
    """Omits the CI variables, which make some libraries turn their telemetry off."""
    return {
        name: value
        for name, value in os.environ.items()
        if name in ("PATH", "HOME") or name.startswith("SOVA_")
    }


def trace_destinations(tmp_path, *arguments, **env):
    """Return each (address, port) that the command or a child contacted, DNS included."""
    if not shutil.which("strace"):
        skip_or_fail("needs strace")
    log_path = tmp_path / "syscalls"
    strace = ["strace", "-f", "--seccomp-bpf", "-o", log_path]
    command = [*strace, "-e", "connect,sendto,sendmsg,sendmmsg", SOVA, *arguments]
    subprocess.run(command, env=get_user_environment() | env, check=True, timeout=600)
    pattern = r'port=htons\((\d+)\).*?inet_(?:addr|pton)\([^"]*"([^"]+)"'
    return {(address, int(port)) for port, address in re.findall(pattern, log_path.read_text())}


def test_build_and_turn_connect_only_to_embedded_server(tmp_path, openai):
    model = ["--model", f"local:{SMALL_MODEL}"]
    subprocess.run([SOVA, "ask", KETTLE, *model], check=True, timeout=900)  # downloads the models
    (tmp_path / "desk.yaml").write_text(DESK)
    unrelated_env = {
        "OPENAI_API_KEY": "sk-unrelated",
        "LANGSMITH_TRACING": "true",
        "LANGSMITH_API_KEY": "unrelated",
        "LANGSMITH_ENDPOINT": openai.url,
    }
    build = ["build", tmp_path / "desk.yaml", "--out", tmp_path / "pack", "--quick"]
    assert trace_destinations(tmp_path, *build, **unrelated_env) == set()
    ask = ["ask", KETTLE, "--pack", tmp_path / "pack", *model]
    ((address, port),) = trace_destinations(tmp_path, *ask, **unrelated_env)
    assert address == "127.0.0.1"
    assert port != urlsplit(openai.url).port


def test_embedding_writes_no_telemetry_file(tmp_path):
    command = [sys.executable, "-c", "from sova_agent.embeddings import embed; embed(['text'])"]
    subprocess.run(command, check=True, timeout=600)  # downloads the model
    env = get_user_environment() | {"HOME": str(tmp_path)}
    subprocess.run(command, env=env, check=True, timeout=120)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_base_url_is_the_only_destination(tmp_path, openai):
    ask = ["ask", KETTLE, "--model", "mock", "--base-url", openai.url]
    subprocess.run([SOVA, *ask], check=True, timeout=600)  # downloads the embedding model
    assert trace_destinations(tmp_path, *ask) == {("127.0.0.1", urlsplit(openai.url).port)}


def test_download_caps_hub_timeout_and_runs_once(tmp_path, monkeypatch):
    timeouts = []

    def snapshot_download(*_, **__):
        timeouts.append(huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT)
        return tmp_path

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    for _ in range(2):
        assert download_repository("example/model", ["*"], size="1 MB") == tmp_path
    (timeout,) = timeouts
    assert timeout * 1000 < 2**31
