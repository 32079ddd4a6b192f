"""The Neo4j settings in compose.yaml, on the release that its image names."""

import re
from pathlib import Path

import yaml
from neo4j import GraphDatabase

from sova_agent.stores.neo4j import Neo4jStore
from tests.servers import get_free_port
from tests.sova_agent.stores.conftest import TemporaryServer, require_java
from tests.sova_agent.stores.packs import EMBEDDER, create_queries, is_same_pack, make_pack
from tests.sova_agent.stores.test_stores import search_exhaustively

SERVICE = yaml.safe_load((Path(__file__).parents[3] / "compose.yaml").read_text())["services"][
    "neo4j"
]


def test_server_starts_with_the_compose_settings_and_serves_a_pack(tmp_path):
    require_java()
    # The image's entry point converts "_" to "." and "__" to "_".
    settings = [
        f"{name.removeprefix('NEO4J_').replace('_', '.').replace('..', '_')}={value}"
        for name, value in SERVICE["environment"].items()
        if name != "NEO4J_AUTH"
    ]
    server = TemporaryServer(
        tmp_path,
        get_free_port(),
        SOVA_NEO4J_VERSION=re.fullmatch(r"neo4j:(.*)-community", SERVICE["image"])[1],
        SOVA_NEO4J_SETTINGS="\n".join([*settings, "server.config.strict_validation.enabled=true"]),
    )
    try:
        environment = server.start()
        uri, password = environment["NEO4J_URI"], environment["NEO4J_PASSWORD"]
        with GraphDatabase.driver(uri, auth=("neo4j", password), telemetry_disabled=True) as driver:
            records = driver.execute_query(
                "SHOW SETTINGS WHERE name =~ '.*(telemetry|usage_report).*'"
            ).records
        assert [record["value"] for record in records] == ["false"] * 3
        with Neo4jStore(
            "desk", uri=uri, username="neo4j", password=password, database="neo4j"
        ) as store:
            store.save(pack := make_pack())
            assert is_same_pack(store.load(), pack)
            assert store.get_principles() == pack.principles
            assert store.get_principles(["3"]) == [pack.principles[3]]
            assert len(store.get_top_communities(2, 2)) == 2
            expected = [principle for principle, *_ in search_exhaustively(pack, create_queries())]
            assert [m.principle for m in store.search(create_queries(), EMBEDDER)] == expected
    finally:
        server.stop()
