"""Maps between vector rows and principles. Computing the map also validates a pack."""

import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sova_agent.errors import PackError
from sova_agent.pack import Community, Entity, Pack, Principle, Vectors
from sova_agent.stores.base import FAN_OUT, TRAVERSED_RELATIONS

type Rows = NDArray[np.int64]


class GraphIndex(NamedTuple):
    """Row numbers only, so that a large pack can store them and open without parsing its rows."""

    id_hashes: Rows
    community: Rows
    """For each principle, the row of its smallest community."""
    top: Rows
    """The top-level communities, in the order of `get_top_communities`."""
    text_starts: Rows
    """Principle i's `indexed_texts` are the vectors from [i] to [i + 1]. Entities start at [-1]."""
    situation_starts: Rows
    situations: Rows
    """The vector rows of `applies_in` entities, grouped by principle."""
    entity_principles: Rows
    """For each entity, the `FAN_OUT` principles that it leads to, padded with -1."""
    excluded: Rows
    """Vector rows that a search skips: `always` principles, and entities that lead to none."""

    @classmethod
    def from_pack(cls, pack: Pack) -> GraphIndex:
        """Index `pack`. Raises `ValueError`, naming the id, if a reference does not resolve."""
        principles = _RowLookup("principle", pack.principles)
        entities = _RowLookup("entity", pack.entities)
        communities = _RowLookup("community", pack.communities)
        for community in pack.communities:
            for member in community.principles:
                principles.get_row(member)
            if community.parent is not None:
                communities.get_row(community.parent)

        text_counts = (len(principle.indexed_texts) for principle in pack.principles)
        starts = [*accumulate(text_counts, initial=len(pack.principles))]
        require_vectors(pack.vectors, starts[-1] + len(pack.entities), pack.manifest.dimensions)

        situations: list[set[int]] = [set() for _ in pack.principles]
        entity_principles: list[list[int]] = [[] for _ in pack.entities]
        for relation in sorted(pack.relations, key=lambda r: (-r.weight, r.source)):
            source = (principles if relation.from_principle else entities).get_row(relation.source)
            target = entities.get_row(relation.target)
            if relation.kind == "applies_in":
                situations[source].add(starts[-1] + target)
            if relation.kind in TRAVERSED_RELATIONS and not pack.principles[source].always:
                rows = entity_principles[target]
                if len(rows) < FAN_OUT and source not in rows:
                    rows.append(source)

        excluded = [row for row, rows in enumerate(entity_principles, starts[-1]) if not rows]
        for row, principle in enumerate(pack.principles):
            if principle.always:
                excluded += [row, *range(starts[row], starts[row + 1])]

        top = [c for c in pack.communities if c.level == 0]
        top.sort(key=lambda c: (-c.rating, -c.size, c.id))
        return cls(
            id_hashes=_to_rows([_hash_id(p.id) for p in pack.principles]),
            community=_to_rows([communities.get_row(p.community) for p in pack.principles]),
            top=_to_rows([communities.get_row(c.id) for c in top]),
            text_starts=_to_rows(starts),
            situation_starts=_to_rows([*accumulate(map(len, situations), initial=0)]),
            situations=_to_rows([*chain.from_iterable(map(sorted, situations))]),
            entity_principles=_to_rows(
                [rows + [-1] * (FAN_OUT - len(rows)) for rows in entity_principles]
            ),
            excluded=_to_rows(excluded),
        )

    @property
    def first_entity_row(self) -> int:
        return int(self.text_starts[-1])

    @property
    def vector_count(self) -> int:
        return self.first_entity_row + len(self.entity_principles)

    def find_by_id_hash(self, ids: Collection[str]) -> list[int]:
        """Return the sorted rows of the principles whose id has the hash of one of `ids`."""
        is_match = np.isin(self.id_hashes, [_hash_id(id) for id in ids])
        rows: list[int] = np.flatnonzero(is_match).tolist()
        return rows

    def get_principle_rows(self, vector_row: int) -> list[int]:
        """Return the principles that `vector_row` leads to."""
        if vector_row < len(self.community):
            return [vector_row]
        if (entity := vector_row - self.first_entity_row) >= 0:
            return [row for row in self.entity_principles[entity].tolist() if row >= 0]
        return [int(self.text_starts.searchsorted(vector_row, side="right")) - 1]

    def get_text_rows(self, row: int) -> range:
        """Return the vector rows of the `indexed_texts` of the principle at `row`."""
        return range(self.text_starts[row], self.text_starts[row + 1])

    def get_situation_rows(self, row: int) -> Rows:
        """Return the vector rows of the entities that the principle at `row` applies in."""
        return self.situations[self.situation_starts[row] : self.situation_starts[row + 1]]


def prepare_pack(pack: Pack) -> tuple[Pack, GraphIndex]:
    """Validate a pack before it is saved.

    Args:
        pack: The pack to save.

    Returns:
        A copy with its digest and with vectors rounded to float16, and its index.

    Raises:
        PackError: If a reference does not resolve, or the vectors do not fit the rows.
    """
    pack = replace(pack, vectors=pack.vectors.astype(np.float16).astype(np.float32)).with_digest()
    try:
        return pack, GraphIndex.from_pack(pack)
    except ValueError as error:
        raise PackError(f"The pack '{pack.manifest.name}' was not saved: {error}.") from error


def verify_pack(pack: Pack) -> GraphIndex:
    """Index a pack that was read from a store. Raises `ValueError` if it has been modified."""
    graph = GraphIndex.from_pack(pack)
    if pack.with_digest().manifest.digest != pack.manifest.digest:
        raise ValueError("its content does not match its digest")
    return graph


def require_vectors(vectors: Vectors, count: int, dimensions: int) -> None:
    """Raise `ValueError` unless `vectors` is `count` unit rows of length `dimensions`."""
    if vectors.shape != (count, dimensions):
        raise ValueError(f"its vectors have the shape {vectors.shape}, not {(count, dimensions)}")
    if not np.allclose(np.einsum("ij,ij->i", vectors, vectors), 1, atol=0.01):
        raise ValueError("its vectors are not of unit length")


class _RowLookup:
    def __init__(self, kind: str, rows: Sequence[Principle | Entity | Community]) -> None:
        self._kind = kind
        self._rows = {row.id: index for index, row in enumerate(rows)}
        if len(self._rows) < len(rows):
            [(duplicate, _)] = Counter(row.id for row in rows).most_common(1)
            raise ValueError(f"the {kind} {duplicate!r} is duplicated")

    def get_row(self, id: str) -> int:
        if id not in self._rows:
            raise ValueError(f"the {self._kind} {id!r} is missing")
        return self._rows[id]


def _hash_id(id: str) -> int:
    return zlib.crc32(id.encode(errors="surrogatepass"))


def _to_rows(values: Sequence[object]) -> Rows:
    return np.array(values, dtype=np.int64)
