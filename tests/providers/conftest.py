import os
from contextlib import ExitStack
from functools import cache

import pytest

import kg_builder
from tests.providers.clients import CASES
from tests.providers.mocks.server import MockProvider

PROVIDER_VARIABLES = ("ANTHROPIC_", "AWS_", "AZURE_", "GEMINI_", "GOOGLE_", "OLLAMA_", "OPENAI_")
POLICY = """\
inline: false
principles:
  - {id: honesty, text: Never invent an order number., always: true}
  - id: refunds
    text: When a customer asks for a refund after 30 days, offer store credit of at most 100 euros.
    tools: [issue_credit]
  - {id: late, text: "When a parcel is late, apologise and give the tracking link."}
  - {id: fraud, text: "When an order is flagged as fraud, do not tell the customer why."}
  - {id: warranty, text: "When a customer asks about the warranty, say that it lasts two years."}
"""


@pytest.fixture(autouse=True)
def isolate_credentials(monkeypatch):
    """No client reads the user's credentials or queries a cloud metadata service."""
    for name in [name for name in os.environ if name.startswith(PROVIDER_VARIABLES)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


@pytest.fixture(scope="session")
def connect_provider():
    """Return a function from a case's name to its server and client, which are slow to create."""
    with ExitStack() as stack:

        @cache
        def connect(name):
            server = stack.enter_context(MockProvider(CASES[name].protocol))
            return server, CASES[name].create_model(server.origin)

        yield connect


@pytest.fixture(params=CASES)
def provider(request):
    return request.param


@pytest.fixture
def case(provider):
    return CASES[provider]


@pytest.fixture
def server(provider, case, connect_provider):
    """The provider's mock. The test fails if a request breaks the provider's rules."""
    server, _ = connect_provider(provider)
    server.reset()
    yield server
    assert not [m for m in server.rejections if not any(o in m for o in case.rejected_options)]


@pytest.fixture
def chat_model(provider, server, connect_provider):
    # A copy, because the run time remembers what it learns about a model object.
    return connect_provider(provider)[1].model_copy()


@pytest.fixture(scope="session")
def build_policy_pack(tmp_path_factory):
    @cache
    def build(policy):
        directory = tmp_path_factory.mktemp("policy")
        (directory / "shop.yaml").write_text(policy)
        kg_builder.build(directory / "shop.yaml", directory / "pack", quick=True)
        return directory / "pack"

    return build


@pytest.fixture
def pack(build_policy_pack):
    return build_policy_pack(POLICY)
