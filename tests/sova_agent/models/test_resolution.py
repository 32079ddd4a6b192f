"""Resolving and inspecting models. No test here sends a request."""

import json
import traceback

import pytest
from langchain.chat_models import init_chat_model
from langchain_core.runnables import ConfigurableField, RunnableLambda
from langchain_openai import AzureChatOpenAI, ChatOpenAI

from sova_agent.errors import InputError, ModelError
from sova_agent.models import (
    get_context_window,
    get_model_identity,
    get_model_name,
    resolve_model,
    unwrap_model,
)


@pytest.mark.parametrize(("name", "url"), [("gpt", None), (None, "http://x"), ("m", "localhost:1")])
def test_incomplete_model_specification_names_the_base_url(name, url):
    with pytest.raises(InputError, match="base_url"):
        resolve_model(name, url)


@pytest.mark.parametrize(
    "name", ["anthropic:small", "bedrock_converse:small", "azure_openai:small"]
)
def test_provider_gets_neither_the_servers_url_nor_its_key(name, monkeypatch):
    monkeypatch.setenv("SOVA_BASE_URL", "http://server.invalid/v1")
    monkeypatch.setenv("SOVA_API_KEY", "sk-mine")
    monkeypatch.setattr("langchain.chat_models.init_chat_model", lambda *a, **k: (a, k))
    assert resolve_model(name) == ((name,), {})


def test_error_from_a_providers_constructor_omits_the_key(monkeypatch):
    monkeypatch.setenv("SOVA_API_KEY", "sk-mine")
    for name in ("AZURE_OPENAI_ENDPOINT", "OPENAI_API_VERSION"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(ModelError, match="api_version") as raised:
        resolve_model("azure_openai:small")
    assert "sk-mine" not in "".join(traceback.format_exception(raised.value))


def test_wrappers_are_removed(model):
    wrapped = model.bind(stop=["x"]).with_retry().with_fallbacks([model.model_copy()])
    assert unwrap_model(wrapped) is model
    with pytest.raises(ModelError, match="RunnableLambda"):
        unwrap_model(RunnableLambda(str))


def test_configurable_model_is_resolved_from_the_current_config():
    configurable = init_chat_model(model_provider="openai", api_key="sk-mine")
    unwrap_in_run = RunnableLambda(lambda _: [unwrap_model(configurable)]).invoke
    first, second, third = (
        unwrap_in_run(None, {"configurable": {"model": name}})[0]
        for name in ("gpt-4.1", "gpt-5.1", "gpt-4.1")
    )
    assert (get_model_name(second), get_context_window(second)) == ("gpt-5.1", 272_000)
    assert first is third
    assert get_context_window(configurable) is None
    with pytest.raises(ModelError, match="configurable"):
        unwrap_model(configurable)


def test_configurable_fields_use_the_bound_config():
    model = ChatOpenAI(model="first", api_key="sk-mine")
    configurable = model.configurable_fields(model_name=ConfigurableField("name"))
    assert get_model_name(configurable.with_config(configurable={"name": "second"})) == "second"


def test_identity_has_the_name_and_endpoint_but_no_credentials(monkeypatch):
    for name in ("OPENAI_API_BASE", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    azure = {"azure_endpoint": "https://a.invalid/", "api_version": "1", "api_key": "sk-mine"}
    models = [
        ChatOpenAI(model="gpt-4.1", api_key="sk-mine"),
        resolve_model("m", "http://user:sk-mine@server.invalid:81/v1?key=sk-mine").with_retry(),
        AzureChatOpenAI(model="gpt-4.1", azure_deployment="eu", **azure),
    ]
    assert [json.loads(get_model_identity(model)) for model in models] == [
        ["gpt-4.1", None],
        ["m", "http://server.invalid:81/v1"],
        ["gpt-4.1", "https://a.invalid/deployments/eu"],
    ]
