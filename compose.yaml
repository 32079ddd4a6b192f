# Servers for SoVA, all on loopback. Put the passwords in the environment or in .env.
#
#   docker compose up -d                       Neo4j
#   docker compose --profile postgres up -d    and Postgres, for checkpoints
#   docker compose --profile vllm up -d        and the paper's model
name: sova

services:
  neo4j:
    image: neo4j:5.26.30-community
    restart: unless-stopped
    ports: ["127.0.0.1:7474:7474", "127.0.0.1:7687:7687"]
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?choose a password of 8 or more characters}
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_server_bolt_telemetry_enabled: "false"
      NEO4J_server_memory_heap_max__size: 1g
      NEO4J_server_memory_pagecache_size: 1g
      # A large vector index then has few segments, each of which a search visits.
      NEO4J_internal_dbms_index_vector_population__ram__buffer__size: "64"
    volumes: ["neo4j:/data"]
    healthcheck:
      test: ["CMD", "wget", "-q", "--spider", "http://localhost:7474"]
      interval: 5s
      start_period: 60s

  postgres:
    profiles: [postgres]
    image: postgres:17
    restart: unless-stopped
    ports: ["127.0.0.1:5432:5432"]
    environment:
      POSTGRES_USER: sova
      # `:?` would demand it without this profile too. The image refuses an empty one.
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes: ["postgres:/var/lib/postgresql/data"]

  vllm:
    profiles: [vllm]
    image: vllm/vllm-openai:v0.33.0
    command:
      - ${VLLM_MODEL:-meta-llama/Llama-3.3-70B-Instruct}
      - --tensor-parallel-size=${VLLM_GPUS:-4}
      - --max-model-len=16384
      - --enable-prefix-caching
    ports: ["127.0.0.1:8000:8000"]
    environment:
      HF_HOME: /models
      HF_TOKEN: ${HF_TOKEN:-}
      HF_HUB_DISABLE_TELEMETRY: "1"
      VLLM_NO_USAGE_STATS: "1"
      DO_NOT_TRACK: "1"
    volumes: ["models:/models"]
    shm_size: 16g
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

volumes:
  neo4j:
  postgres:
  models:
