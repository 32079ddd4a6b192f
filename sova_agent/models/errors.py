"""Translates providers' errors into SoVA's, without credentials."""

import re
from collections.abc import Iterator, Mapping

from langchain_core import exceptions as core
from pydantic import SecretStr

from sova_agent.errors import ModelError, SovaError, TransientModelError, WindowError
from sova_agent.models.inspection import WrappedModel, get_endpoint, get_model_name, unwrap_model

_MAX_DETAIL_LENGTH = 300
_MIN_SECRET_LENGTH = 5
_OVERFLOW_PATTERN = re.compile(r"context (length|size|window)|too long", re.IGNORECASE)
_STATUS_ERRORS: dict[int, type[core.ModelError]] = {
    401: core.ModelAuthenticationError,
    403: core.ModelPermissionDeniedError,
    404: core.ModelNotFoundError,
    408: core.ModelAPIError,
    413: core.ContextOverflowError,
    429: core.ModelRateLimitError,
}
# Transport errors that the Bedrock, Gemini and Ollama clients leave unclassified. They are matched
# by name because httpx, aiohttp and botocore are optional and share no base class.
_CONNECT_ERRORS = {"ConnectError", "ClientConnectorError", "EndpointConnectionError"}
_TRANSPORT_ERRORS: list[tuple[set[str], type[core.ModelError]]] = [
    (_CONNECT_ERRORS, core.ModelConnectionError),  # first, as urllib3's subclasses its timeout
    ({"TimeoutError", "TimeoutException"}, core.ModelTimeoutError),
    ({"NoCredentialsError"}, core.ModelAuthenticationError),
    ({"ConnectionError", "TransportError"}, core.ModelConnectionError),
]


def translate_error(error: Exception, model: WrappedModel) -> SovaError:
    """Convert an error from a model call into a SoVA error that names the cause.

    Args:
        error: Any exception that the call raised.
        model: The model that was called, wrapped or not.

    Returns:
        `error` itself if it is a `SovaError`, and otherwise a `ModelError` or a subclass.
    """
    if isinstance(error, SovaError):
        return error
    endpoint = get_endpoint(model)
    subject = f"model '{get_model_name(model)}'" + (f" at {endpoint}" if endpoint else "")
    detail = _redact_secrets(" ".join(str(error).split()), model)[:_MAX_DETAIL_LENGTH]
    detail = detail or type(error).__name__
    category = classify_error(error)
    if category is core.ContextOverflowError:
        return WindowError(
            f"The prompt exceeds the context window of {subject}. "
            f"Shorten `messages` or set `window`. ({detail})"
        )
    subject = f"The {subject}"
    match category:
        case core.ModelAuthenticationError | core.ModelPermissionDeniedError:
            # No detail, because servers quote part of the rejected key.
            return ModelError(
                f"{subject} rejected the credentials, or they lack access to it. "
                "Set SOVA_API_KEY or the provider's own key."
            )
        case core.ModelNotFoundError:
            return ModelError(f"{subject} was not found. Check its name and base URL. ({detail})")
        case core.ModelInvalidRequestError | core.ModelRefusalError:
            return ModelError(f"{subject} rejected the request: {detail}")
        case core.ModelTimeoutError:
            return TransientModelError(
                f"{subject} timed out. Retry, or raise SOVA_TIMEOUT and the model's own timeout."
            )
        case core.ModelConnectionError if _get_class_names(error) & _CONNECT_ERRORS:
            return ModelError(f"{subject} cannot be reached. Start the server or correct its URL.")
        case core.ModelConnectionError:
            return TransientModelError(f"{subject} dropped the connection. Retry.")
        case core.IncompleteStreamError:
            return TransientModelError(f"{subject} ended its stream before the reply did. Retry.")
    return TransientModelError(f"{subject} failed. Retry. ({detail})")


def is_context_overflow(error: Exception) -> bool:
    """Check whether a model call failed because the prompt exceeds the context window.

    Args:
        error: The provider's exception, or its translation.

    Returns:
        True if a shorter prompt could succeed.
    """
    return isinstance(error, WindowError) or classify_error(error) is core.ContextOverflowError


def classify_error(error: BaseException) -> type[core.ModelError] | None:
    """Return the langchain-core error class for `error`, even if its client does not use them.

    Args:
        error: Any exception that a model call raised.

    Returns:
        The class, or None for an unrecognized error such as a malformed response.
    """
    status = _get_status_code(error)
    if status == 429:  # Gemini's client reports an exhausted token quota as an overflow
        return core.ModelRateLimitError
    if status in (400, 422) and _OVERFLOW_PATTERN.search(str(error)):
        return core.ContextOverflowError
    for base in type(error).__mro__:
        if base.__module__ == core.__name__ and core.ModelError in base.__bases__:
            return base
    if status is not None and status >= 400:
        default = core.ModelAPIError if status >= 500 else core.ModelInvalidRequestError
        return _STATUS_ERRORS.get(status, default)
    class_names = _get_class_names(error)
    return next((category for names, category in _TRANSPORT_ERRORS if names & class_names), None)


def _get_status_code(error: BaseException) -> int | None:
    for cause in (error, error.__cause__):
        response = getattr(cause, "response", None)
        if isinstance(response, Mapping):  # botocore
            status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        else:
            status = getattr(cause, "status_code", None) or getattr(cause, "code", None)
        if isinstance(status, int):
            return status
    return None


def _get_class_names(error: BaseException) -> set[str]:
    return {base.__name__ for cause in _iterate_causes(error) for base in type(cause).__mro__}


def _iterate_causes(error: BaseException | None) -> Iterator[BaseException]:
    seen_ids = set()
    while error is not None and id(error) not in seen_ids:
        seen_ids.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _redact_secrets(text: str, model: WrappedModel) -> str:
    try:
        fields = vars(unwrap_model(model))
    except ModelError:
        return text
    secrets = [v.get_secret_value() for v in fields.values() if isinstance(v, SecretStr)]
    ollama_headers = (fields.get("client_kwargs") or {}).get("headers")
    for headers in (
        fields.get("default_headers"),
        fields.get("additional_headers"),
        ollama_headers,
    ):
        secrets += [str(value).rpartition(" ")[2] for value in dict(headers or {}).values()]
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _MIN_SECRET_LENGTH:
            text = text.replace(secret, "***")
    return re.sub(r"(?<=://)[^/@\s]+@", "***@", text)
