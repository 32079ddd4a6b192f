import os
import secrets
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from neo4j import GraphDatabase

from sova_agent.stores import DirectoryStore
from sova_agent.stores.neo4j import Neo4jStore
from tests.servers import get_free_port

SERVER = Path(__file__).parents[3] / "scripts" / "neo4j" / "server"
# Read on import, before any fixture clears the environment.
NEO4J_ENVIRONMENT = {
    key: value for key, value in os.environ.items() if key.startswith("NEO4J_") and value
}
ENVIRONMENT = dict(os.environ)


@pytest.fixture(scope="session")
def neo4j_settings(request):
    """The server that NEO4J_URI names, or a temporary one."""
    return (
        NEO4J_ENVIRONMENT
        if "NEO4J_URI" in NEO4J_ENVIRONMENT
        else request.getfixturevalue("temporary_server").start()
    )


def require_java():
    if not (shutil.which("java") and shutil.which("mvn")):
        stop = pytest.fail if ENVIRONMENT.get("CI") else pytest.skip
        stop("Neo4j's tests need NEO4J_URI, or Java and Maven to start a server")


class TemporaryServer:
    def __init__(self, home, port, **environment):
        self.home = home
        self.env = {
            **ENVIRONMENT,
            **environment,
            "SOVA_NEO4J_PORT": str(port),
            "SOVA_NEO4J_HOME": str(home),
        }

    def start(self):
        exports = subprocess.check_output([SERVER, "start"], env=self.env, text=True, timeout=900)
        return dict(pair.split("=", 1) for pair in shlex.split(exports)[1:])

    def stop(self):
        subprocess.run([SERVER, "stop"], env=self.env, check=True, timeout=120)

    def kill(self):
        os.kill(int((self.home / "pid").read_text()), signal.SIGKILL)
        (self.home / "pid").unlink()


@pytest.fixture(scope="session")
def temporary_server(tmp_path_factory):
    if "NEO4J_URI" in NEO4J_ENVIRONMENT:
        pytest.skip("this test kills its server, so it never uses the one that NEO4J_URI names")
    require_java()
    server = TemporaryServer(tmp_path_factory.mktemp("neo4j"), get_free_port())
    yield server
    server.stop()


@pytest.fixture
def new_store(neo4j_settings, monkeypatch):
    """Makes stores under random names and deletes only those, so a user's server is safe."""
    for key, value in neo4j_settings.items():
        monkeypatch.setenv(key, value)
    stores = []

    def make(suffix=""):
        stores.append(Neo4jStore(f"sova-test-{secrets.token_hex(6)}{suffix}"))
        return stores[-1]

    yield make
    for store in stores:
        with store:
            store.delete()


@pytest.fixture
def cypher(neo4j_settings):
    get = neo4j_settings.get
    auth = (get("NEO4J_USERNAME", "neo4j"), get("NEO4J_PASSWORD", ""))
    quiet = {"telemetry_disabled": True, "notifications_min_severity": "OFF"}
    with GraphDatabase.driver(get("NEO4J_URI"), auth=auth, **quiet) as driver:

        def run(query, **parameters):
            with driver.session(database=get("NEO4J_DATABASE")) as session:
                return session.run(query, parameters).value()

        yield run


@pytest.fixture(params=["directory", "neo4j"])
def store(request, tmp_path):
    if request.param == "directory":
        return DirectoryStore(tmp_path / "pack")
    return request.getfixturevalue("new_store")()
