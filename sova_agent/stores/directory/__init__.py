"""Packs in a directory, as JSON lines and NumPy arrays."""

from sova_agent.stores.directory.store import DirectoryStore

__all__ = ["DirectoryStore"]
