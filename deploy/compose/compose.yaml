# memwarden with PostgreSQL and OPA, and a Milvus collection and an S3 bucket attached.
name: memwarden

x-hardened: &hardened
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-memwarden: &memwarden
  <<: *hardened
  build: {context: ../.., dockerfile: deploy/Dockerfile}

x-s3-login: &s3-login
  AWS_ACCESS_KEY_ID: memwarden
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?is missing from .env}

services:
  memwarden:
    <<: *memwarden
    command: [serve, --host, 0.0.0.0, --port, "8750"]
    environment:
      <<: *s3-login
      MEMWARDEN_CONFIG: /etc/memwarden/memwarden.toml
      MEMWARDEN_DATABASE_URL: postgresql://memwarden:${DATABASE_PASSWORD:?is missing from .env}@postgres:5432/memwarden
      MEMWARDEN_KEY_STORE_URL: postgresql://memwarden:${DATABASE_PASSWORD}@postgres:5432/memwarden_keys
      MEMWARDEN_ADMIN_TOKEN: ${ADMIN_TOKEN:?is missing from .env}
      MEMWARDEN_METRICS__TOKEN: ${METRICS_TOKEN:?is missing from .env}
    volumes:
      - ./memwarden.toml:/etc/memwarden/memwarden.toml:ro
      - memwarden:/var/lib/memwarden
    ports: ["127.0.0.1:8750:8750"]
    networks: [default, database, policy, stores]
    depends_on:
      postgres: {condition: service_healthy}
      opa: {condition: service_started}
      make-stores: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8750/readyz')"]
      interval: 10s
      start_period: 2m
    stop_grace_period: 60s
    restart: unless-stopped

  postgres:
    image: postgres:18
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?is missing from .env}
      DATABASE_PASSWORD: ${DATABASE_PASSWORD}
    volumes:
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
      - postgres:/var/lib/postgresql
    networks: [database]
    healthcheck:
      # Over TCP, which is closed until databases.sql has run.
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  export-policy:
    <<: *memwarden
    command: [policy, export, /policy]
    volumes: ["policy:/policy"]
    network_mode: none

  opa:
    <<: *hardened
    image: openpolicyagent/opa:1.17.0
    command: [run, --server, --addr, "0.0.0.0:8181", --skip-version-check, --log-level, error, /policy]
    volumes: ["policy:/policy:ro"]
    # Whoever reaches OPA can replace the policy, so it shares a network with memwarden alone.
    networks: [policy]
    depends_on:
      export-policy: {condition: service_completed_successfully, restart: true}
    restart: unless-stopped

  milvus:
    image: milvusdb/milvus:v2.6.9
    command: [milvus, run, standalone]
    environment:
      DEPLOY_MODE: STANDALONE
      COMMON_STORAGETYPE: local
      ETCD_USE_EMBED: "true"
      ETCD_DATA_DIR: /var/lib/milvus/etcd
    security_opt: ["seccomp:unconfined"]
    volumes: ["milvus:/var/lib/milvus"]
    networks: [stores]
    healthcheck:
      test: [CMD, curl, --fail, "http://127.0.0.1:9091/healthz"]
      interval: 10s
      start_period: 2m
    restart: unless-stopped

  s3:
    image: chrislusf/seaweedfs:4.18
    command: [server, -s3, -ip=s3, -ip.bind=0.0.0.0, -master.telemetry=false]
    environment: *s3-login
    volumes: ["s3:/data"]
    networks: [stores]
    restart: unless-stopped

  make-stores:
    <<: *memwarden
    entrypoint: [python]
    command: [/etc/memwarden/make_stores.py, /etc/memwarden/memwarden.toml]
    environment: *s3-login
    volumes:
      - ./make_stores.py:/etc/memwarden/make_stores.py:ro
      - ./memwarden.toml:/etc/memwarden/memwarden.toml:ro
    networks: [stores]
    depends_on:
      milvus: {condition: service_healthy}
      s3: {condition: service_started}

networks:
  database: {internal: true}
  policy: {internal: true}
  stores: {internal: true}

volumes:
  memwarden:
  postgres:
  policy:
  milvus:
  s3:
