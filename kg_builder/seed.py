"""What the readers make of seed files, and the builder starts from."""

import hashlib

from pydantic import BaseModel

from sova_agent.pack import Entity, EntityKind, Principle, Relation, Stance


class Value(BaseModel):
    """A value that a seed file defines under `values`."""

    kind: EntityKind = "value"
    means: str = ""
    when: str = ""
    """When it is at stake. With this and `means`, a value is a rule in itself."""
    includes: list[str] = []
    """Narrower values that count as this one."""
    between: list[str] = []
    """For a virtue, its deficiency and its excess."""


class Seed(BaseModel):
    name: str
    description: str = ""
    stance: Stance = "assistant"
    priorities: list[str] = []
    values: dict[str, Value] = {}
    principles: list[Principle]
    entities: list[Entity] = []
    relations: list[Relation] = []
    """With `entities`, a graph that came with the principles (from `GraphDocument`s)."""

    def as_defined(self, names: list[str]) -> list[str]:
        """Each name in the letter case that it has under `values`, if it is there."""
        defined = {name.casefold(): name for name in self.values}
        return [defined.get(name.casefold(), name) for name in names]

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:16]
