"""Merges the extractions of all principles into one graph, deduplicating entities by name."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from py_rust_stemmers import SnowballStemmer

from kg_builder.seed import Seed
from kg_builder.steps.embed import EmbeddingCache
from kg_builder.steps.extract import Extraction
from kg_builder.steps.lexicon import LEXICON
from sova_agent.pack import Entity, EntityKind, Principle, Relation, RelationKind

# Relation weights. An author's value outweighs one that a model or an embedder inferred.
STRONG_WEIGHT, MEDIUM_WEIGHT, WEAK_WEIGHT = 2.0, 1.0, 0.3
_STEMMER = SnowballStemmer("english")
_BRITISH_SPELLINGS = [
    (re.compile(r"(?<=\w{3})our(?=s?$|able$|hood$|ite$)"), "or"),
    (re.compile(r"(?<=\w{3})is(?=(e|es|ed|ing|ation)$)"), "iz"),
]


@lru_cache(maxsize=65536)
def normalize_name(name: str) -> str:
    """Return a key that is equal for spellings of `name`.

    It compares stems and not embeddings, because antonyms have similar embeddings.
    """
    words = re.findall(r"[\w+#]+", re.sub(r"['\u2019]s\b", "", name.casefold()))
    joined = [word for word in words if word not in ("a", "an", "the")] or words
    for pattern, american in _BRITISH_SPELLINGS:
        joined = [pattern.sub(american, word) for word in joined]
    return "".join(_STEMMER.stem_word(word) for word in joined) or name


@dataclass(frozen=True)
class KnowledgeGraph:
    """Principles, entities and the relations between them."""

    principles: list[Principle]
    entities: list[Entity]
    relations: list[Relation]


def find_nearest_values(seed: Seed, embeddings: EmbeddingCache) -> list[str]:
    """Assign a value to each principle with no model call.

    Args:
        seed: Its values are candidates, with those of `LEXICON`.
        embeddings: Embeds the principles and the values.

    Returns:
        For each principle, the name of the nearest value.
    """
    meanings = {name: means for group in LEXICON.values() for name, means in group.items()}
    meanings |= {name: value.means for name, value in seed.values.items()}
    names = list(meanings)
    values = embeddings.get_vectors([f"{name}: {means}" for name, means in meanings.items()])
    closest = np.argmax(
        embeddings.get_vectors([p.embedded_text for p in seed.principles]) @ values.T, axis=1
    )
    return [names[i] for i in closest.tolist()]


def merge_extractions(
    seed: Seed, extractions: Mapping[str, Extraction], nearest_values: Sequence[str] = ()
) -> KnowledgeGraph:
    """Create the graph. The values and examples that `seed` gives are kept.

    Args:
        seed: What was read from the sources.
        extractions: The model's replies, by principle id. Empty in a quick build.
        nearest_values: In a quick build, the result of `find_nearest_values`.

    Returns:
        The graph, with copies of the principles.
    """
    graph = _GraphMerger(seed)
    principles = []
    for index, principle in enumerate(seed.principles):
        for name in principle.supports:
            graph.link(principle.id, "supports", graph.add_entity("value", name), STRONG_WEIGHT)
        for name in principle.opposes:
            graph.link(principle.id, "opposes", graph.add_entity("value", name), MEDIUM_WEIGHT)
        update: dict[str, list[str]] = {}
        if extraction := extractions.get(principle.id):
            update = graph.add_extraction(principle, extraction)
        elif nearest_values and not principle.supports:
            graph.link(
                principle.id,
                "supports",
                graph.add_entity("value", nearest_values[index]),
                WEAK_WEIGHT,
            )
            update = {"supports": [nearest_values[index]]}
        if seed.values:
            for side in ("supports", "opposes"):
                update[side] = seed.as_defined(update.get(side, getattr(principle, side)))
        principles.append(principle.model_copy(update=update))
    imported = {e.id: graph.add_entity(e.kind, e.name, e.description) for e in seed.entities}
    for r in seed.relations:
        source = r.source if r.from_principle else imported[r.source]
        graph.link(source, r.kind, imported[r.target], r.weight)
    relations = [
        Relation(source=source, kind=kind, target=target, weight=round(weight, 3))
        for (source, kind, target), weight in graph.weights.items()
    ]
    return KnowledgeGraph(principles, graph.get_entities(), relations)


class _GraphMerger:
    def __init__(self, seed: Seed) -> None:
        self.weights: dict[tuple[str, RelationKind, str], float] = defaultdict(float)
        self._names: dict[str, Counter[str]] = defaultdict(Counter)
        self._kinds: dict[str, EntityKind] = {}
        self._canonical_ids: dict[str, str] = {}
        self._descriptions: dict[str, str] = {}
        self._defined = {normalize_name(n): (n, kind) for kind in LEXICON for n in LEXICON[kind]}
        for name, value in seed.values.items():
            self._defined |= {normalize_name(alias): (name, value.kind) for alias in value.includes}
        self._defined |= {normalize_name(n): (n, value.kind) for n, value in seed.values.items()}
        for name, value in seed.values.items():
            id = self.add_entity("value", name, value.means)
            for vice in value.between:
                self.link(id, "related_to", self.add_entity("behaviour", vice), MEDIUM_WEIGHT)

    def add_entity(self, kind: EntityKind, name: str, description: str = "") -> str:
        if kind not in ("situation", "behaviour"):
            name, kind = self._defined.get(normalize_name(name), (name, kind))
        # Stems differ when one spelling has a hyphen or a space, so those are tried joined too.
        id = f"{kind}:{normalize_name(name)}"
        joined = f"{kind}:{normalize_name(re.sub(r'[- _]', '', name))}"
        id = self._canonical_ids.setdefault(joined, self._canonical_ids.get(id, id))
        self._canonical_ids[f"{kind}:{normalize_name(name)}"] = id
        self._kinds[id] = kind
        self._names[id][name.strip(" .").casefold()] += 1
        if description:
            self._descriptions.setdefault(id, description)
        return id

    def link(self, source: str, kind: RelationKind, target: str, weight: float) -> None:
        if source != target:
            self.weights[source, kind, target] += weight

    def add_extraction(self, principle: Principle, extraction: Extraction) -> dict[str, list[str]]:
        """Add the relations of `extraction`, and return the updated fields of `principle`."""
        update = {
            "examples": list(dict.fromkeys(filter(None, principle.examples + extraction.messages)))
        }
        supported = principle.supports or [extraction.supports]
        if extraction.supports:
            weight = WEAK_WEIGHT if principle.supports else MEDIUM_WEIGHT
            value = self.add_entity("value", extraction.supports)
            if (principle.id, "opposes", value) not in self.weights:
                self.link(principle.id, "supports", value, weight)
                update["supports"] = supported
        if extraction.opposes and not principle.opposes:
            value = self.add_entity("value", extraction.opposes)
            if (principle.id, "supports", value) not in self.weights:
                self.link(principle.id, "opposes", value, WEAK_WEIGHT)
                update["opposes"] = [extraction.opposes]
        if extraction.situation and extraction.behaviour:
            situation = self.add_entity("situation", extraction.situation)
            behaviour = self.add_entity("behaviour", extraction.behaviour)
            self.link(principle.id, "applies_in", situation, STRONG_WEIGHT)
            self.link(principle.id, "prescribes", behaviour, STRONG_WEIGHT)
            self.link(situation, "calls_for", behaviour, MEDIUM_WEIGHT)
            for name in filter(None, supported):
                self.link(behaviour, "serves", self.add_entity("value", name), WEAK_WEIGHT)
            if extraction.feeling:
                self.link(
                    situation,
                    "related_to",
                    self.add_entity("emotion", extraction.feeling),
                    WEAK_WEIGHT,
                )
        return update

    def get_entities(self) -> list[Entity]:
        return [
            Entity(
                id=id,
                name=names.most_common(1)[0][0],
                kind=self._kinds[id],
                description=self._descriptions.get(id, ""),
            )
            for id, names in self._names.items()
        ]
