"""Packs with random vectors, so that the stores are tested without an embedder."""

from pathlib import Path

import numpy as np

from sova_agent.pack import (
    Check,
    Community,
    Entity,
    Manifest,
    Pack,
    Principle,
    Relation,
    iter_embedded_texts,
)

STORED = Path(__file__).parents[2] / "stored"
EMBEDDER = "random"
SPECIAL_CHARACTERS = '\'}) DETACH DELETE n // `$name` \\u0060 "é\u2028😀"\n'


def normalize(rows):
    return (rows / np.linalg.norm(rows, axis=-1, keepdims=True)).astype(np.float32)


def create_queries(count=2, dimensions=16):
    return normalize(np.random.default_rng(99).normal(size=(count, dimensions)))


def make_pack(size=60, seed=0, dimensions=16):
    """Ids collide on purpose: "0" is a principle, an entity and a community."""
    rng = np.random.default_rng(seed)
    leaves = [str(i) for i in range(min(size, 6))]
    principles = [
        Principle(
            id=str(i),
            text=f"Rule {i} of edition {seed}. {SPECIAL_CHARACTERS}",
            source=f"rules.txt:{i + 1}",
            examples=[f"Case {i}.{j}" for j in range(i % 3)],
            supports=["care"] * (i % 2),
            always=i == 1,
            section=f"Rules > {SPECIAL_CHARACTERS}" * (i % 2),
            parts=[f"Part {i}.{j}" for j in range(i % 4)],
            cites=["0"] * (i == 2),
            tools=["refund"] * (i == 3),
            check=Check(after_tools=["lookup"], avoids=SPECIAL_CHARACTERS) if i == 3 else None,
            on_violation="block" if i == 3 else None,
            unconditional=i == 4,
            community=leaves[i % len(leaves)],
        )
        for i in range(size)
    ]
    entities = [Entity(id=str(i), name=f"thing {i}", kind="value") for i in range(1 + size // 8)]
    kinds = ["applies_in", "supports", "supports", "prescribes", "opposes"]
    relations = [
        Relation(source=p.id, target=str(rng.integers(len(entities))), kind=k, weight=w)
        for p in principles
        for k, w in zip(kinds[: int(p.id) % 6], rng.choice([0.5, 1.0], 5).tolist(), strict=False)
    ]
    relations.append(Relation(source=entities[-1].id, target="0", kind="related_to", weight=0.25))

    def create_community(id, leaf_ids, **fields):
        members = [p.id for p in reversed(principles) if p.community in leaf_ids]
        report = {
            "title": f"Topic {id}",
            "rule": "Be good.",
            "findings": [SPECIAL_CHARACTERS],
            "section": id,
        }
        return Community(id=id, size=len(members), principles=members, **report, **fields)

    communities = [create_community("top", leaves[:2], level=0, rating=5)]
    communities += [
        create_community(id, [id], level=1, parent="top", rating=9) for id in leaves[:2]
    ]
    communities += [
        create_community(id, [id], level=0, rating=5 + int(id) % 2) for id in leaves[2:]
    ]
    manifest = Manifest(
        name=f"edition-{seed}",
        always=[p for p in principles if p.always],
        meanings={"care": SPECIAL_CHARACTERS},
        seed_hash="0",
        model=None,
        embedder=EMBEDDER,
        dimensions=dimensions,
    )
    count = len([*iter_embedded_texts(principles, entities)])
    vectors = normalize(rng.normal(size=(count, dimensions))).astype(np.float16).astype(np.float32)
    return Pack(manifest, principles, entities, relations, communities, vectors).with_digest()


def is_same_pack(a, b):
    return (
        a.manifest == b.manifest and a.tables == b.tables and np.array_equal(a.vectors, b.vectors)
    )
