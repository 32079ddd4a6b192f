"""Builds a pack from seed files and documents."""

from kg_builder.api import build

__all__ = ["build"]
