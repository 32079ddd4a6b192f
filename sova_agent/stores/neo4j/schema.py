"""The graph schema that the reader and the writer share. docs/neo4j.md describes it.

Every push writes a new version: nodes with their own label and vector index, so that the results
of one pack never displace those of another. `SovaHead` names the version that is served.
"""

import json
import re
from typing import Any, get_args

import numpy as np
from pydantic import BaseModel

from sova_agent.errors import StoreError
from sova_agent.pack import RelationKind, Vectors

SCHEMA = 2
"""Increment it with any change to the graph, `FAN_OUT` and `TRAVERSED_RELATIONS` included."""
PREFIX = "Sova_"
RELATIONS = "|".join(kind.upper() for kind in get_args(RelationKind))
STRUCTURE = "HAS_COMMUNITY|PART_OF|IN_COMMUNITY|HAS_EXAMPLE|HAS_PASSAGE|LEADS_TO"
_FLOAT16 = np.dtype("<f2")


def get_version_label(version: str) -> str:
    """Return the name of a version's label and vector index.

    It is the only value that is interpolated into Cypher.

    Raises:
        StoreError: If `version` is not 16 hexadecimal digits.
    """
    if not re.fullmatch("[0-9a-f]{16}", version):
        raise StoreError(f"Neo4j holds a SoVA node with the version {version!r}. Delete that node.")
    return PREFIX + version


def require_schema(name: str, schema: int) -> None:
    """Raise `StoreError` if the pack `name` has a `schema` newer than `SCHEMA`."""
    if schema > SCHEMA:
        raise StoreError(
            f"The pack '{name}' in Neo4j has schema {schema}, and this SoVA reads up to {SCHEMA}. "
            "Upgrade sova-agent."
        )


def to_properties(row: BaseModel) -> dict[str, Any]:
    """Convert `row` to node properties. A property cannot be a map, so `check` becomes JSON."""
    properties = row.model_dump(exclude_none=True)
    if "check" in properties:
        properties["check"] = json.dumps(properties["check"])
    return properties


def from_properties[Row: BaseModel](model: type[Row], properties: dict[str, Any]) -> Row:
    """Invert `to_properties`. Raises `ValueError` if `properties` are not a valid `model`."""
    fields = {key: value for key, value in properties.items() if value is not None}
    if isinstance(fields.get("check"), str):
        fields["check"] = json.loads(fields["check"])
    return model.model_validate(fields)


def encode_vector(vector: Vectors) -> bytes:
    """Return the value of `packed_vector`. The driver decodes bytes much faster than a list."""
    return vector.astype(_FLOAT16).tobytes()


def decode_vector(value: bytes | list[float]) -> Vectors:
    """Decode a `packed_vector`, or the `vector` of a node in schema 1."""
    array = value if isinstance(value, list) else np.frombuffer(value, _FLOAT16)
    return np.asarray(array, dtype=np.float32)
