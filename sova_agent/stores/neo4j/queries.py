"""The Cypher that reads a pack."""

from pydantic import BaseModel

from sova_agent.pack import Principle, Report
from sova_agent.stores.base import NEAREST_COUNT
from sova_agent.stores.neo4j.schema import PREFIX

_BEAM_WIDTH = 160
"""HNSW explores only as many nodes as it is asked for, so this exceeds `NEAREST_COUNT`."""


def project_fields(node: str, model: type[BaseModel]) -> str:
    """Return a map projection of the variable `node` to the fields of `model`."""
    return f"{node} {{{', '.join(f'.{field}' for field in model.model_fields)}}}"


def project_vector(node: str) -> str:
    """Return an expression for the vector of the variable `node`, in either schema."""
    return f"coalesce({node}.packed_vector, {node}.vector)"


def _wrap_in_served_version(body: str) -> str:
    """Run `body`, which returns `rows`, on the version that the head of `$name` names.

    Neo4j has no snapshot isolation, but a version is deleted only after its head has changed. So
    if the head is unchanged after `body`, `body` saw the whole version. The manifest is returned
    as an empty string if the version is `$cached_version`.
    """
    return f"""
    MATCH (head:SovaHead {{name: $name}})
    WITH head.version AS version, head.schema AS schema
    OPTIONAL MATCH (pack:SovaPack {{version: version}})
    WITH version, schema, pack,
      CASE WHEN pack.version = $cached_version THEN '' ELSE pack.manifest END AS manifest
    CALL (version, pack) {{ {body} }}
    RETURN version, schema, manifest, rows,
      COLLECT {{ MATCH (now:SovaHead {{name: $name}}) RETURN now.version }} = [version] AS unchanged
    """


def _match_principle(id: str) -> str:
    return (
        f"MATCH (p:SovaPrinciple {{version: version, id: {id}}}) "
        "USING INDEX p:SovaPrinciple(version, id)"
    )


_PRINCIPLE = project_fields("p", Principle)

MANIFEST = _wrap_in_served_version("RETURN [] AS rows")

# Schema 1 indexed `always` principles too, so they are filtered before the limit.
SEARCH = _wrap_in_served_version(f"""
    WITH version WHERE pack.embedder = $embedder
    CALL (version) {{
      UNWIND $query AS q
      CALL (version, q) {{
        CALL db.index.vector.queryNodes('{PREFIX}' + version, {_BEAM_WIDTH}, q) YIELD node, score
        WITH node ORDER BY score DESC
        WITH [p IN CASE
          WHEN node:SovaPrinciple THEN [node]
          WHEN node:SovaEntity THEN [(node)-[:LEADS_TO]->(p:SovaPrinciple) | p]
          ELSE [(node)<-[:HAS_EXAMPLE|HAS_PASSAGE]-(p:SovaPrinciple) | p]
        END WHERE NOT p.always] AS principles
        WHERE principles <> []
        RETURN principles LIMIT {NEAREST_COUNT}
      }}
      UNWIND principles AS p
      RETURN p
      UNION
      UNWIND $include AS id
      {_match_principle("id")}
      RETURN p
    }}
    WITH p ORDER BY p.row
    RETURN collect(p.id) AS rows
""")

MATCHES = _wrap_in_served_version(f"""
    UNWIND $ids AS id
    {_match_principle("id")}
    MATCH (p)-[:IN_COMMUNITY]->(c:SovaCommunity)
    RETURN collect([
      {_PRINCIPLE},
      {project_fields("c", Report)},
      [{project_vector("p")}] + COLLECT {{
        MATCH (p)-[:HAS_EXAMPLE|HAS_PASSAGE]->(x:SovaExample|SovaPassage)
        RETURN {project_vector("x")} ORDER BY x.row
      }},
      COLLECT {{
        MATCH (p)-[:APPLIES_IN]->(e:SovaEntity)
        WITH DISTINCT e
        RETURN {project_vector("e")} ORDER BY e.row
      }}
    ]) AS rows
""")

PRINCIPLES_BY_ID = _wrap_in_served_version(f"""
    UNWIND $ids AS id
    {_match_principle("id")}
    WITH p ORDER BY p.row
    RETURN collect({_PRINCIPLE}) AS rows
""")

ALL_PRINCIPLES = _wrap_in_served_version(f"""
    MATCH (p:SovaPrinciple {{version: version}}) USING INDEX p:SovaPrinciple(version, id)
    WHERE p.id IS NOT NULL
    WITH p ORDER BY p.row
    RETURN collect({_PRINCIPLE}) AS rows
""")

TOP_COMMUNITIES = _wrap_in_served_version(f"""
    MATCH (pack)-[:HAS_COMMUNITY]->(c:SovaCommunity)
    WITH c ORDER BY c.rating DESC, c.size DESC, c.id LIMIT $limit
    RETURN collect([{project_fields("c", Report)}, COLLECT {{
      WITH c.principles[..$members] AS ids
      UNWIND range(0, size(ids) - 1) AS position
      {_match_principle("ids[position]")}
      RETURN {_PRINCIPLE} ORDER BY position
    }}]) AS rows
""")
