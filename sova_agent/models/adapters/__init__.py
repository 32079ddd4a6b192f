"""Maps SoVA's own calls onto each provider's request parameters."""

from langchain_core.language_models import BaseChatModel

from sova_agent.models.adapters.anthropic import AnthropicAdapter
from sova_agent.models.adapters.base import ModelAdapter
from sova_agent.models.adapters.bedrock import BedrockAdapter
from sova_agent.models.adapters.embedded import EmbeddedAdapter
from sova_agent.models.adapters.gemini import GeminiAdapter
from sova_agent.models.adapters.ollama import OllamaAdapter
from sova_agent.models.adapters.openai import OpenAIAdapter
from sova_agent.models.inspection import get_model_name

# Keyed by class name, so that no provider package is imported.
_ADAPTERS: dict[str, type[ModelAdapter]] = {
    "BaseChatOpenAI": OpenAIAdapter,
    "ChatAnthropic": AnthropicAdapter,
    "ChatBedrockConverse": BedrockAdapter,
    "ChatGoogleGenerativeAI": GeminiAdapter,
    "ChatOllama": OllamaAdapter,
    "EmbeddedChat": EmbeddedAdapter,
}


def create_adapter(model: BaseChatModel) -> ModelAdapter:
    """Create the adapter for a model's class.

    Args:
        model: An unwrapped chat model.

    Returns:
        The provider's adapter, or the generic one.
    """
    class_names = [base.__name__ for base in type(model).__mro__]
    if "ChatBedrock" in class_names and "anthropic" in get_model_name(model):
        return BedrockAdapter(model)
    return next((_ADAPTERS[name] for name in class_names if name in _ADAPTERS), ModelAdapter)(model)
