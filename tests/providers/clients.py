"""Each provider's real LangChain client, configured as a host would, for a loopback URL."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import ModuleType

from botocore.config import Config
from langchain_anthropic import ChatAnthropic
from langchain_aws import ChatBedrock, ChatBedrockConverse
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_ollama import ChatOllama
from langchain_openai import AzureChatOpenAI, ChatOpenAI
from pydantic import SecretStr

from sova_agent.models.openai_compatible import EndpointChat
from tests.providers.mocks import anthropic, bedrock, gemini, ollama, openai

API_KEY = "dummy-secret-key"
THINKING = {"type": "enabled", "budget_tokens": 20_000}
MCP_SERVERS = [{"type": "url", "url": "https://tools.invalid", "name": "tools"}]


def create_anthropic(url, model="claude-opus-5-5", **settings):
    return ChatAnthropic(model=model, base_url=url, api_key=API_KEY, max_retries=0, **settings)


def create_openai(url, model="gpt-4.1", **settings):
    url = f"{url}/v1"
    return ChatOpenAI(model=model, base_url=url, api_key=API_KEY, max_retries=0, **settings)


def create_azure(url, deployment="chat-deployment"):
    return AzureChatOpenAI(
        azure_endpoint=url,
        azure_deployment=deployment,
        api_version="2024-10-21",
        api_key=API_KEY,
        max_retries=0,
    )


def create_gemini(url, model="gemini-3.1-pro-preview", **settings):
    return ChatGoogleGenerativeAI(
        model=model, base_url=url, api_key=API_KEY, vertexai=False, max_retries=1, **settings
    )


def create_bedrock(url, model="anthropic.claude-opus-5-5", cls=ChatBedrockConverse, **settings):
    return cls(
        model=model,
        endpoint_url=url,
        region_name="us-east-1",
        aws_access_key_id="dummy-key-id",
        aws_secret_access_key=API_KEY,
        config=Config(retries={"total_max_attempts": 1}),
        **settings,
    )


def create_ollama(url):
    headers = {"Authorization": f"Bearer {API_KEY}"}
    settings = {"reasoning": True, "temperature": 0.8, "num_ctx": 8192, "stop": ["}"]}
    return ChatOllama(model="qwen3", base_url=url, client_kwargs={"headers": headers}, **settings)


def create_compatible(url):
    return EndpointChat.from_base_url(f"{url}/v1", "qwen3", SecretStr(API_KEY))


@dataclass(frozen=True)
class ProviderCase:
    protocol: ModuleType
    create_model: Callable
    has_logprobs: bool = False
    temperature: int | None = None
    """The temperature of SoVA's own calls."""
    has_native_schema: bool = True
    rejected_options: tuple = ()
    """What the model rejects although its profile does not say so."""


CASES = {
    "anthropic-adaptive": ProviderCase(anthropic, partial(create_anthropic, effort="max")),
    "anthropic-budget": ProviderCase(
        anthropic,
        partial(
            create_anthropic, model="claude-haiku-4-5", thinking=THINKING, mcp_servers=MCP_SERVERS
        ),
        temperature=0,
    ),
    "openai-chat": ProviderCase(
        openai, partial(create_openai, temperature=0.9, max_tokens=30_000), True, 0
    ),
    "openai-responses": ProviderCase(
        openai,
        partial(
            create_openai,
            model="gpt-5.5",
            reasoning={"effort": "high"},
            use_previous_response_id=True,
        ),
        True,
        0,
    ),
    "openai-reasoning": ProviderCase(
        openai, partial(create_openai, model="gpt-6.1-sol", reasoning_effort="high")
    ),
    "azure": ProviderCase(openai, create_azure, True, 0, rejected_options=("top_logprobs",)),
    "azure-reasoning": ProviderCase(
        openai,
        partial(create_azure, deployment="reasoning-deployment"),
        rejected_options=("temperature", "logprobs"),
    ),
    "gemini-3": ProviderCase(gemini, partial(create_gemini, thinking_level="high")),
    "gemini-2": ProviderCase(
        gemini, partial(create_gemini, model="gemini-2.5-pro", thinking_budget=20_000)
    ),
    "bedrock-adaptive": ProviderCase(bedrock, partial(create_bedrock, reasoning_effort="max")),
    "bedrock-budget": ProviderCase(
        bedrock,
        partial(
            create_bedrock,
            model="anthropic.claude-haiku-4-5-20251001-v1:0",
            additional_model_request_fields={"thinking": THINKING},
        ),
        temperature=0,
    ),
    "bedrock-nova": ProviderCase(
        bedrock,
        partial(create_bedrock, model="amazon.nova-pro-v1:0", cls=ChatBedrock),
        temperature=0,
        has_native_schema=False,
    ),
    "ollama": ProviderCase(ollama, create_ollama, True, 0),
    "compatible": ProviderCase(openai, create_compatible, True, 0),
}
# One case for each wire protocol.
PROTOCOL_CASES = [
    *("anthropic-adaptive", "openai-chat", "openai-responses", "gemini-3"),
    *("bedrock-adaptive", "ollama", "compatible"),
]
