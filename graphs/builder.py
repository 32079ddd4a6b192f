"""The extraction graph. Packs are written under SoVA's state directory, in packs/studio.

A run names its sources, so they are confined to the built-in packs and the files under seeds/.
"""

from pathlib import Path

from kg_builder.api import start_build
from kg_builder.graph import BuildInput, create_builder
from kg_builder.state import Build
from sova_agent.errors import InputError
from sova_agent.settings import Settings
from sova_agent.stores import BUILT_IN

SEEDS = Path(__file__).parent.parent / "seeds"


def resolve_source(source: str) -> str | Path:
    """Return a built-in name or a path under seeds/. Raises `InputError` for any other."""
    path = (SEEDS.parent / source).resolve()
    if source not in BUILT_IN and not path.is_relative_to(SEEDS.resolve()):
        raise InputError(f"'{source}' is neither a built-in pack nor under seeds/.")
    return source if source in BUILT_IN else path


def start_studio_build(build_input: BuildInput) -> Build:
    sources = [resolve_source(source) for source in build_input["sources"]]
    out = Settings().state_dir / "packs" / "studio"
    return start_build(sources, out, quick=build_input.get("quick", False))


graph = create_builder(start_studio_build)
