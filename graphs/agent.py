"""SoVA itself, for Studio and the server. A run's context picks the pack, mode and gate."""

from sova_agent import create_sova
from sova_agent.stores import BUILT_IN

graph = create_sova(packs={name: name for name in BUILT_IN}, steps=True)
