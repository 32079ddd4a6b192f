"""Reads tool definitions in OpenAI's format."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, model_validator

from sova_evals.files import read_rows


class ToolSchema(BaseModel):
    """A function definition, with or without its `{"type": "function"}` wrapper."""

    name: str = Field(min_length=1)
    description: str = ""
    parameters: dict[str, Any] = {"type": "object", "properties": {}}

    @model_validator(mode="before")
    @classmethod
    def _unwrap_function(cls, value: Any) -> Any:
        return value.get("function", value) if isinstance(value, dict) else value


def read_tools(path: Path) -> list[ToolSchema]:
    """Read a JSON list of tool definitions.

    Args:
        path: The file.

    Returns:
        The definitions.

    Raises:
        InputError: The file is unreadable, empty or not in OpenAI's format.
    """
    return read_rows(path, ToolSchema)
