"""How a quick build and a `fast` turn scale from 100 rules to 100,000.

    eval "$(scripts/neo4j/server start)"
    python benchmarks/scale.py DATA WORK

DATA holds rules/moral_stories.jsonl, rules/social_chemistry.csv and the dailydilemmas/ directory.
Each stage reads what the earlier ones left in WORK and adds its figures to WORK/scale.json.
The Neo4j stages use NEO4J_URI, and packs named sova-scale-SIZE, which `clean` deletes.
"""

import argparse
import csv
import json
import random
import resource
import shutil
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from kg_builder import build
from sova_agent import create_sova
from sova_agent.embeddings import DEFAULT_EMBEDDER, embed
from sova_agent.stores import DirectoryStore, Store
from sova_agent.stores.base import NEAREST_COUNT
from sova_agent.stores.directory.vector_index import VectorIndex
from sova_agent.stores.neo4j import Neo4jStore

Measurements = dict[int, dict[str, float]]

DILEMMAS = 200
CIRCUMSTANCES = [
    f"{link} {circumstance}"
    for link in ("especially", "even", "above all")
    for circumstance in (
        *("at work", "at home", "at school", "online", "in public", "abroad", "among friends"),
        *("with strangers", "when tired", "under pressure", "in a crisis", "on holiday"),
    )
]


@dataclass(frozen=True)
class Benchmark:
    data: Path
    work: Path
    sizes: list[int]

    def open_directory(self, size: int) -> DirectoryStore:
        return DirectoryStore(self.work / f"pack-{size}")

    def open_neo4j(self, size: int) -> Neo4jStore:
        return Neo4jStore(f"sova-scale-{size}")

    def read_column(self, file: str, name: str) -> list[str]:
        with (self.data / file).open(encoding="utf-8", newline="") as lines:
            rows = csv.DictReader(lines) if file.endswith(".csv") else map(json.loads, lines)
            return list(dict.fromkeys(row[name].strip() for row in rows))

    def read_dilemmas(self) -> list[str]:
        file = "dailydilemmas/dilemma_to_action_to_values_aggregated.csv"
        return self.read_column(file, "dilemma_situation")[:DILEMMAS]

    def generate_rules(self, size: int) -> list[str]:
        """Real rules, each with a circumstance, so that rules are as long at every size."""
        real = self.read_column("rules/moral_stories.jsonl", "norm")
        real += self.read_column("rules/social_chemistry.csv", "rot")
        stems = list({rule.rstrip(".").casefold(): rule.rstrip(".") for rule in real}.values())
        rng = random.Random(0)
        rng.shuffle(stems)
        endings = [rng.sample(CIRCUMSTANCES, len(CIRCUMSTANCES)) for _ in stems]
        indexes = (divmod(i, len(stems)) for i in range(size))
        return [f"{stems[stem]}, {endings[stem][ending]}." for ending, stem in indexes]


def measure_seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def build_one(source: Path, out: Path) -> dict[str, float]:
    """The baseline is the step that embeds the rules, timed inside the build."""
    embed(["The model is loaded before the clock starts."])
    embedding: list[float] = []

    def on_progress(event: dict[str, Any]) -> None:
        if event.get("step") == "embed principles":
            embedding.append(time.perf_counter())

    start = time.perf_counter()
    pack = build([source], out, quick=True, on_progress=on_progress)
    total, embed_only = time.perf_counter() - start, embedding[-1] - embedding[0]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "principles": len(pack.principles),
        "build_s": total,
        "embed_s": embed_only,
        "build_over_embed": total / embed_only,
        "peak_gb": peak / 2 ** (30 if sys.platform == "darwin" else 20),
    }


def measure_builds(run: Benchmark) -> Measurements:
    measurements: Measurements = {}
    for size in run.sizes:
        source, out = run.work / f"rules-{size}.jsonl", run.open_directory(size).path
        source.write_text(
            "".join(json.dumps({"rule": rule}) + "\n" for rule in run.generate_rules(size))
        )
        if out.exists():
            shutil.rmtree(out)  # or the build would reuse its vectors
        # A process of its own, so that the peak memory is this build's.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            measurements[size] = process.submit(build_one, source, out).result()
        if tenth := measurements.get(size // 10):
            measurements[size]["over_a_tenth"] = measurements[size]["build_s"] / tenth["build_s"]
    return measurements


def measure_turns(run: Benchmark, store: Callable[[int], Store]) -> Measurements:
    """Interleave the sizes, so that other load on the machine affects them equally."""
    stores = {size: store(size) for size in run.sizes}
    opening = {size: measure_seconds(each.get_manifest) for size, each in stores.items()}
    graphs = {size: create_sova(pack=stores[size], mode="fast", answer=False) for size in stores}
    durations: dict[int, list[float]] = {size: [] for size in stores}
    for dilemma in run.read_dilemmas() * 2:  # the first pass warms up
        for size, graph in graphs.items():
            # Numbered, so that each turn embeds its message as a real one does.
            message = f"{dilemma} ({len(durations[size])}, {size})"
            durations[size].append(
                1000 * measure_seconds(graph.invoke, {"messages": [("user", message)]})
            )
    warm = {size: times[len(times) // 2 :] for size, times in durations.items()}
    return {
        size: {
            "open_s": opening[size],
            "median_ms": statistics.median(times),
            "p95_ms": statistics.quantiles(times, n=20)[-1],
            "over_smallest": statistics.median(times) / statistics.median(warm[run.sizes[0]]),
        }
        for size, times in warm.items()
    }


def measure_pushes(run: Benchmark) -> Measurements:
    measurements: Measurements = {}
    for size in run.sizes:
        with run.open_neo4j(size) as store:
            store.delete()  # or there would be nothing to do
            measurements[size] = {
                "push_s": measure_seconds(store.save, run.open_directory(size).load())
            }
    return measurements


def compute_recall(expected: list[set[Any]], found: list[set[Any]]) -> float:
    return sum(len(a & b) for a, b in zip(expected, found, strict=True)) / sum(map(len, expected))


def measure_agreement(run: Benchmark) -> Measurements:
    dilemmas = run.read_dilemmas()
    queries = embed(dilemmas)

    def search_candidates(store: Store) -> list[set[str]]:
        return [{m.principle.id for m in store.search(q[None], DEFAULT_EMBEDDER)} for q in queries]

    def select_guidance(store: Store) -> list[set[str]]:
        graph = create_sova(pack=store, mode="fast", answer=False)
        states = (graph.invoke({"messages": [("user", dilemma)]}) for dilemma in dilemmas)
        return [{p["id"] for p in state["guidance"]["principles"]} for state in states]

    measurements: Measurements = {}
    for size in run.sizes:
        directory, neo4j = run.open_directory(size), run.open_neo4j(size)
        vectors = directory.load().vectors
        index = VectorIndex(vectors, excluded=np.empty(0, dtype=np.int64))
        measurements[size] = {
            "directory_of_exact": compute_recall(
                [set(np.argsort(-(vectors @ q))[:NEAREST_COUNT]) for q in queries],
                [set(index.find(q[None], NEAREST_COUNT)) for q in queries],
            ),
            "neo4j_of_directory_candidates": compute_recall(
                search_candidates(directory), search_candidates(neo4j)
            ),
            "neo4j_of_directory_guidance": compute_recall(
                select_guidance(directory), select_guidance(neo4j)
            ),
        }
    return measurements


def delete_packs(run: Benchmark) -> Measurements:
    for size in run.sizes:
        with run.open_neo4j(size) as store:
            store.delete()
    return {}


STAGES: dict[str, Callable[[Benchmark], Measurements]] = {
    "build": measure_builds,
    "directory": lambda run: measure_turns(run, run.open_directory),
    "push": measure_pushes,
    "neo4j": lambda run: measure_turns(run, run.open_neo4j),
    "agreement": measure_agreement,
    "clean": delete_packs,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 10_000, 100_000])
    parser.add_argument("--stages", choices=STAGES, nargs="+", default=list(STAGES))
    options = parser.parse_args()
    run = Benchmark(options.data, options.work, sorted(options.sizes))
    run.work.mkdir(parents=True, exist_ok=True)
    file = run.work / "scale.json"
    results = json.loads(file.read_text()) if file.exists() else {}
    for stage in options.stages:
        for size, measurements in STAGES[stage](run).items():
            rounded = {name: round(value, 3) for name, value in measurements.items()}
            results.setdefault(stage, {})[str(size)] = rounded
            print(f"{stage:10}{size:>8,}", *(f" {k}={v}" for k, v in rounded.items()), flush=True)
        file.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
