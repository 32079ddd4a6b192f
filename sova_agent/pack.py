"""The data model of a pack, which the builder writes and the stores serve."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError, ValidationInfo, field_validator

from sova_agent.errors import PackError

FORMAT_VERSION = 3
SECTION_SEPARATOR = " > "

type Vectors = NDArray[np.float32]
Action = Literal["revise", "block", "interrupt", "record"]
Stance = Literal["assistant", "character"]
EntityKind = Literal["situation", "behaviour", "value", "need", "emotion", "virtue"]
RelationKind = Literal[
    # principle to entity
    "applies_in", "prescribes", "supports", "opposes",
    # entity to entity
    "calls_for", "serves", "related_to",
]  # fmt: skip


class Check(BaseModel):
    """A condition that is enforced with no model call."""

    after_tools: list[str] = []
    """Tools that must each have returned without error earlier in the thread."""
    avoids: str | None = None
    """A `regex` pattern that must not be found in the reply, or in the arguments of `tools`."""
    matches: str | None = None
    """A `regex` pattern that must be found there."""


class Principle(BaseModel):
    """One self-contained rule. `source` is its location in the file that it was read from."""

    id: str
    text: str
    source: str
    always: bool = False
    supports: list[str] = []
    opposes: list[str] = []
    examples: list[str] = []
    community: str = ""
    """The smallest community that holds it."""
    section: str = ""
    """The heading path, joined by `SECTION_SEPARATOR`. A document's `text` starts with it."""
    parts: list[str] = []
    """Passages of a long `text` that are also indexed."""
    exception_to: list[str] = []
    exceptions: list[str] = []
    """Ids of the principles whose `exception_to` holds this one."""
    cites: list[str] = []
    """Ids of the principles that this one refers to or depends on."""
    tools: list[str] = []
    """Names of the tools whose every call it governs."""
    check: Check | None = None
    on_violation: Action | None = None
    inline: bool = True
    """False if its source file sets `inline: false`."""
    unconditional: bool = False
    """It governs every reply, so no query would retrieve it."""

    @property
    def body(self) -> str:
        """`text` without the heading path that a document's principle starts with."""
        match = re.match(rf"{re.escape(self.section)}(?::\s+|\s*\n\s*)", self.text)
        return self.text[match.end() :] if self.section and match else self.text

    @property
    def embedded_text(self) -> str:
        """The text of its own vector: `text`, after `section` unless it starts with that."""
        return self.text if self.text.startswith(self.section) else f"{self.section}: {self.text}"

    @property
    def indexed_texts(self) -> list[str]:
        """The texts that have a vector besides `text`, in row order."""
        return [*self.examples, *self.parts]


class Entity(BaseModel):
    """A situation, behaviour or value that principles refer to."""

    id: str
    name: str
    kind: EntityKind
    description: str = ""

    @property
    def text(self) -> str:
        return f"{self.name}: {self.description}" if self.description else self.name


class Relation(BaseModel):
    """An edge. `kind` says whether `source` is a principle's id or an entity's."""

    source: str
    target: str
    kind: RelationKind
    weight: float = 1.0

    @property
    def from_principle(self) -> bool:
        return self.kind in ("applies_in", "prescribes", "supports", "opposes")


class Report(BaseModel):
    """A community without its members, which can number thousands."""

    id: str
    level: int
    parent: str | None = None
    title: str
    rule: str
    rating: float
    findings: list[str] = []
    size: int
    section: str = ""
    """The heading path that it stands for. Empty if it was found by clustering."""


class Community(Report):
    """A section, or a cluster of the graph."""

    principles: list[str]
    """Every member, those of its sub-communities included, nearest to the centroid first."""


class Manifest(BaseModel):
    """A pack's metadata, and what every step needs without a search."""

    format_version: int = FORMAT_VERSION
    name: str
    description: str = ""
    stance: Stance = "assistant"
    priorities: list[str] = []
    """Value names. In a conflict, the earlier takes precedence."""
    meanings: dict[str, str] = {}
    """The `means` of each value that the seed file defines."""
    cues: dict[str, str] = {}
    """The `when` of each of those values that has one."""
    exemplars: list[str] = []
    """The id of one principle for each value with a cue or a priority, to include in searches."""
    always: list[Principle] = []
    inline_tokens: int | None = None
    """`estimate_tokens` of all principles with `inline` and not `always`. None in format 2."""
    unconditional: list[str] = []
    """Ids of those principles that are `unconditional`, in source order."""
    enforced: list[str] = []
    """Ids of the principles with `tools`, a `check` or `on_violation`."""
    seed_hash: str
    model: str | None
    """None for a quick build."""
    embedder: str
    dimensions: int
    counts: dict[str, int] = {}
    digest: str = ""
    """Identifies the content: see `Pack.with_digest`."""

    @field_validator("cues")
    @classmethod
    def _require_meanings(cls, cues: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        if missing := cues.keys() - info.data.get("meanings", {}).keys():
            raise ValueError(f"`cues` has keys that are missing from `meanings`: {sorted(missing)}")
        return cues

    @classmethod
    def read(cls, text: str | bytes, location: str) -> Manifest:
        """Parse a stored manifest.

        Args:
            text: Its JSON.
            location: Identifies the pack in error messages.

        Returns:
            The manifest.

        Raises:
            PackError: If it is invalid, or its format is newer than `FORMAT_VERSION`.
        """
        try:
            version = _Versioned.model_validate_json(text).format_version
            if version > FORMAT_VERSION:
                raise PackError(
                    f"The pack {location} has format {version}, and this SoVA reads up to "
                    f"{FORMAT_VERSION}. Upgrade sova-agent."
                )
            return cls.model_validate_json(text)
        except ValidationError as error:
            problem = error.errors()[0]
            raise PackError(
                f"The manifest of {location} is damaged ({'.'.join(map(str, problem['loc']))} "
                f"{problem['msg']}). Build the pack again."
            ) from error


class _Versioned(BaseModel):
    format_version: int


@dataclass(frozen=True)
class Pack:
    """A whole pack in memory."""

    manifest: Manifest
    principles: list[Principle]
    entities: list[Entity]
    relations: list[Relation]
    communities: list[Community]
    vectors: Vectors
    """Unit rows, one for each text of `iter_embedded_texts`."""

    @property
    def tables(self) -> dict[str, Sequence[BaseModel]]:
        return {
            "principles": self.principles,
            "entities": self.entities,
            "relations": self.relations,
            "communities": self.communities,
        }

    def with_digest(self) -> Pack:
        """Return a copy with `manifest.counts` and `manifest.digest` computed from the tables."""
        counts = {name: len(rows) for name, rows in self.tables.items()}
        manifest = self.manifest.model_copy(update={"counts": counts, "digest": ""})
        content = hashlib.sha256()
        current = manifest.model_copy(update={"format_version": FORMAT_VERSION})
        for row in chain([current], *self.tables.values()):
            # Without defaults, so that a later release's fields and version change no digest.
            content.update(row.model_dump_json(exclude_defaults=True).encode())
        manifest.digest = content.hexdigest()[:16]
        return Pack(
            manifest, self.principles, self.entities, self.relations, self.communities, self.vectors
        )


def iter_embedded_texts(
    principles: Sequence[Principle], entities: Sequence[Entity]
) -> Iterator[str]:
    """Yield the text of each vector row: principles, their `indexed_texts`, then entities."""
    yield from (principle.embedded_text for principle in principles)
    yield from (text for principle in principles for text in principle.indexed_texts)
    yield from (entity.text for entity in entities)
