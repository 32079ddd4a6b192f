"""Builds the JSON schemas of structured replies."""

from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    create_model,
)
from pydantic_core import core_schema

type JsonSchema = dict[str, Any]

_CONSTRAINT_KEYWORDS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "default"),
)


class AtMost:
    """Annotates a `str` or `list` field with a length limit. A longer value is truncated.

    Args:
        max_length: The maximum number of characters or items.
        min_length: The minimum number of items that a list's JSON schema requests.
    """

    def __init__(self, max_length: int, min_length: int = 0) -> None:
        self.max_length, self.min_length = max_length, min_length

    def __get_pydantic_core_schema__(
        self, source: Any, handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        return core_schema.no_info_after_validator_function(self._truncate_value, handler(source))

    def __get_pydantic_json_schema__(
        self, schema: core_schema.CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchema:
        json_schema = handler(schema)
        if json_schema["type"] == "array":
            return {**json_schema, "minItems": self.min_length, "maxItems": self.max_length}
        return {**json_schema, "maxLength": self.max_length}

    def _truncate_value(self, value: str | list[Any]) -> str | list[Any]:
        return (" ".join(value.split()) if isinstance(value, str) else value)[: self.max_length]


@lru_cache(maxsize=256)
def create_choice_schema(key: str, choices: tuple[str | int, ...]) -> type[BaseModel]:
    """Create a model whose one field, `key`, takes one of `choices`."""

    def normalize_choice(value: object) -> object:
        """An unconstrained model writes "b." for "B", and "2" for 2."""
        text = str(value).strip(" .)").casefold()
        return next((choice for choice in choices if str(choice).casefold() == text), value)

    field: Any = Annotated[Literal[choices], BeforeValidator(normalize_choice)]
    return create_model("Pick", **{key: field})


def create_json_schema(schema: type[BaseModel]) -> JsonSchema:
    """Return the JSON schema of `schema`, without additional top-level properties."""
    return {**schema.model_json_schema(), "additionalProperties": False}


def create_response_format(schema: type[BaseModel], *, strict: bool = False) -> dict[str, Any]:
    """Create an OpenAI `response_format`.

    Args:
        schema: The expected type.
        strict: Whether to use the subset of JSON Schema that hosted providers accept: closed
            objects, required properties, and constraints moved into descriptions.

    Returns:
        The value of the request field.
    """
    json_schema = create_json_schema(schema)
    definition = {"name": schema.__name__, "schema": json_schema}
    if strict:
        _restrict_schema(json_schema)
    return {"type": "json_schema", "json_schema": definition | ({"strict": True} if strict else {})}


def _restrict_schema(node: JsonSchema) -> None:
    constraints = [f"{key}: {node.pop(key)}" for key in _CONSTRAINT_KEYWORDS if key in node]
    if "$ref" in node:
        node.pop("description", None)  # OpenAI allows no keyword beside a reference
    elif constraints:
        node["description"] = f"{node.get('description', '')} ({', '.join(constraints)})".strip()
    if "properties" in node:
        node |= {"required": list(node["properties"]), "additionalProperties": False}
    children = [*node.get("properties", {}).values(), *node.get("$defs", {}).values()]
    for child in [*children, *node.get("anyOf", []), node.get("items")]:
        if isinstance(child, dict):
            _restrict_schema(child)
