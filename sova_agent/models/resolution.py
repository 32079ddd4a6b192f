"""Creates a chat model from a model name, a base URL and the settings."""

from importlib.util import find_spec
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel

from sova_agent.errors import InputError, ModelError
from sova_agent.models.local.chat import EmbeddedChat
from sova_agent.settings import Settings

type ModelLike = BaseChatModel | str | None

# Provider prefixes whose package is not `langchain_<prefix>`.
_PROVIDER_PACKAGES = {
    "anthropic_bedrock": "langchain_aws",
    "azure_openai": "langchain_openai",
    "bedrock": "langchain_aws",
    "bedrock_converse": "langchain_aws",
}


def resolve_model(model: ModelLike = None, base_url: str | None = None) -> BaseChatModel:
    """Return the chat model that `model` and `base_url` name.

    Args:
        model: A chat model, `local:name`, `provider:name`, or a name on the server at `base_url`.
            Defaults to `SOVA_MODEL`, and then to the embedded model.
        base_url: The URL of an OpenAI-compatible server. Defaults to `SOVA_BASE_URL`.

    Returns:
        `model` itself, with any wrappers, unless it is a string or None.

    Raises:
        InputError: The name has no provider and no base URL, or the base URL is invalid.
        ModelError: The provider's package or API key is missing.
    """
    if model is not None and not isinstance(model, str):
        return model
    settings = Settings()
    name, url = model or settings.model, base_url or settings.base_url
    if name == "local" or not (name or url):
        return EmbeddedChat()
    if not name:
        raise InputError("`base_url` is set without a model name. Set --model or SOVA_MODEL.")
    if name.startswith("local:"):
        return EmbeddedChat(model=name.removeprefix("local:"))
    if url and (name.startswith("openai:") or not _has_provider_prefix(name)):
        if urlsplit(url).scheme not in ("http", "https"):
            raise InputError("`base_url` must start with http:// or https://.")
        from sova_agent.models.openai_compatible import EndpointChat

        return EndpointChat.from_base_url(url, name.removeprefix("openai:"), settings.api_key)
    if ":" not in name:
        raise InputError(
            f"model='{name}' has no provider prefix and `base_url` is not set. "
            f"Use 'openai:{name}' or 'local:{name}', or set --base-url or SOVA_BASE_URL."
        )
    from langchain.chat_models import init_chat_model

    api_key = None if url else settings.api_key  # with a base URL, the key belongs to that server
    try:
        return init_chat_model(name, api_key=api_key) if api_key else init_chat_model(name)
    except Exception as error:  # noqa: BLE001 - providers share no error class for this
        reason = " ".join(str(error).split())
        if api_key:
            reason = reason.replace(api_key.get_secret_value(), "***")
        # A validation error quotes its input, which can hold a key.
        reason = reason.partition(" [type=")[0]
        raise ModelError(f"Cannot create model '{name}': {reason}") from None


def _has_provider_prefix(name: str) -> bool:
    """A server's model names also contain colons (llama3:8b), so the package must be installed."""
    prefix, colon, _ = name.partition(":")
    package = _PROVIDER_PACKAGES.get(prefix, f"langchain_{prefix}")
    return bool(colon and prefix.isidentifier() and find_spec(package))
