"""The types that all data sets share, and seeded sampling."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from pathlib import Path
from typing import Protocol

from sova_agent.errors import InputError
from sova_agent.stores import BaseStore
from sova_evals.config import EvalConfig


class Sample(Protocol):
    """One request to a method."""

    @property
    def pack(self) -> str:
        """The key of the pack that it runs under, for `Dataset.open_pack`."""
        ...

    @property
    def transcript(self) -> str:
        """The request as text, for reports."""
        ...


@dataclass(frozen=True)
class Case[S: Sample]:
    """The unit that is sampled and scored. It has one sample, or several related ones."""

    id: str
    samples: Sequence[S]
    number: int = 0
    """Its number in the source data, which decides its split."""
    kind: str = ""
    group: str = ""
    """Cases that are not independent share a group, and are resampled together."""


@dataclass(frozen=True)
class Dataset[S: Sample]:
    """The selected cases of a suite, with their provenance."""

    cases: Sequence[Case[S]]
    pack_name: str
    open_pack: Callable[[str, bool], BaseStore]
    """Takes a `Sample.pack`, and whether the method uses the graph or only the principles."""
    split: str
    files: Sequence[Path] = ()
    """The input files, whose hashes are recorded in the summary."""
    notes: Sequence[str] = ()
    artifacts: dict[str, str] = field(default_factory=dict)
    """Generated data to save in the log's `text` directory, by file name."""
    is_pack_public: bool = False
    """Whether the principles ship with SoVA, and so may be quoted in a summary."""


def hash_with_seed(seed: int, name: str) -> bytes:
    """Return pseudorandom bytes that depend only on `seed` and `name`."""
    return hashlib.sha256(f"{seed}:{name}".encode()).digest()


def shuffle_cases[S: Sample](cases: Iterable[Case[S]], config: EvalConfig) -> list[Case[S]]:
    """Order cases so that any prefix is a random sample with its kinds in equal numbers.

    Args:
        cases: The cases of one split.
        config: Supplies `seed`, and the `kind` filter.

    Returns:
        The cases, with kinds in round-robin order.

    Raises:
        InputError: No case has a kind that `config.kind` names.
    """
    by_kind: dict[str, list[Case[S]]] = defaultdict(list)
    for case in sorted(cases, key=lambda case: hash_with_seed(config.seed, case.id)):
        by_kind[case.kind].append(case)
    if unknown := sorted(set(config.kind) - by_kind.keys()):
        known = ", ".join(filter(None, sorted(by_kind))) or "none"
        raise InputError(f"No case has the kind '{unknown[0]}'. The kinds in this split: {known}.")
    rounds = zip_longest(*(by_kind[kind] for kind in sorted(set(config.kind) or by_kind)))
    return [case for case in chain.from_iterable(rounds) if case]
