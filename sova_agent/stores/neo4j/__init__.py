"""Packs in Neo4j, as real nodes and relationships. See docs/neo4j.md."""

from sova_agent.stores.neo4j.store import Neo4jStore

__all__ = ["Neo4jStore"]
