"""Imports the libraries of an extra on first use."""

from importlib import import_module
from typing import Any

from sova_agent.errors import InputError, format_missing_extra


def import_optional(module: str, extra: str, purpose: str) -> Any:
    """Import a module that an extra installs.

    Args:
        module: The module's name.
        extra: The extra's name.
        purpose: What needs it, as the subject of the error message.

    Returns:
        The module.

    Raises:
        InputError: The module is not installed.
    """
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(format_missing_extra(extra, purpose)) from error
