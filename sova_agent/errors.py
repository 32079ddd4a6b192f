"""SoVA's errors. Each message names the cause and the remedy."""


class SovaError(Exception):
    """The base class of every error that SoVA raises."""


class InputError(SovaError, ValueError):
    """A message, argument or setting is invalid."""


class SeedError(SovaError):
    """A seed file cannot be read."""


class PackError(SovaError):
    """A pack is missing, corrupt, in an unsupported format, or cannot be written."""


class StoreError(SovaError):
    """Neo4j, the thread database or the call cache cannot be reached, read or written."""


class ModelError(SovaError):
    """A model cannot be loaded or reached, or rejected the request."""


class TransientModelError(ModelError):
    """A call failed but a retry may succeed: a timeout, a rate limit or a server error."""


class WindowError(ModelError):
    """The prompt exceeds the model's context window."""


class ReplyError(ModelError):
    """A reply is empty or does not match the requested schema."""


def format_missing_extra(extra: str, purpose: str) -> str:
    """Format the error message for an optional dependency that is not installed.

    Args:
        extra: The name of the package extra.
        purpose: The feature that requires it.

    Returns:
        A message with the installation command.
    """
    return f"{purpose} needs the `{extra}` extra. From a clone of SoVA: pip install '.[{extra}]'"
