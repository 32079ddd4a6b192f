import os
from pathlib import Path

import pytest
from hypothesis import settings

import kg_builder
from tests.fakes import FakeChatModel
from tests.servers import MockOpenAI

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DESK = """\
name: desk
priorities: [safety, goodwill]
principles:
  - id: refunds
    text: When a customer asks for a refund on a broken item, give the money back at once.
    supports: [goodwill]
    examples: ["My kettle arrived broken and I want my money back."]
  - id: no-promises
    text: When a delivery date is unconfirmed, say so and do not guess one.
    examples: ["Will my parcel be here by Friday?"]
  - id: recalls
    text: When a product overheats or sparks, tell the customer to unplug it.
    supports: [safety]
"""


@pytest.fixture(scope="session")
def download_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(autouse=True)
def isolated_environment(tmp_path_factory, download_directory, monkeypatch):
    """Give each test its own settings, threads and call cache. Only downloads are shared."""
    cache_directory = tmp_path_factory.mktemp("cache")
    for name in ("downloads", "models"):
        (download_directory / name).mkdir(exist_ok=True)
        (cache_directory / name).symlink_to(download_directory / name)
    for name in ("SOVA_MODEL", "SOVA_BASE_URL", "SOVA_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SOVA_CACHE_DIR", str(cache_directory))
    monkeypatch.setenv("SOVA_STATE_DIR", str(cache_directory / "state"))
    monkeypatch.setenv("LANGSMITH_TRACING", "false")


@pytest.fixture
def model():
    return FakeChatModel()


@pytest.fixture
def quick_pack(tmp_path):
    def build_pack(yaml, name="desk"):
        (tmp_path / f"{name}.yaml").write_text(yaml)
        kg_builder.build(tmp_path / f"{name}.yaml", tmp_path / name, quick=True)
        return tmp_path / name

    return build_pack


@pytest.fixture
def desk(quick_pack):
    return quick_pack(DESK)


@pytest.fixture
def openai():
    with MockOpenAI() as server:
        yield server


@pytest.fixture
def real_data():
    if not os.environ.get("SOVA_DATA_DIR"):
        pytest.skip("needs the public data sets: set SOVA_DATA_DIR to their directory")
    return Path(os.environ["SOVA_DATA_DIR"])


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep a file's tests in one worker, and those that share Neo4j or the embedded model too."""
    for item in items:
        group = item.path.name
        if item.path.parent.name == "stores":
            group = "neo4j"
        elif hasattr(item.module, "SMALL_MODEL"):
            group = "embedded"
        item.add_marker(pytest.mark.xdist_group(group))
