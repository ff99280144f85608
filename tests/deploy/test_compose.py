import json
import os
import re
import subprocess
import tomllib
from pathlib import Path

import httpx
import psycopg
import pytest

from memwarden import Client
from tests.support.containers import Machine
from tests.support.processes import ROOT, eventually, free_port
from tests.support.programs import installed
from tests.support.s3 import SECRET, seaweedfs
from tests.support.world import by_store

COMPOSE = ROOT / "deploy/compose/compose.yaml"
DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()
NAMES = ["POSTGRES_PASSWORD", "DATABASE_PASSWORD", "ADMIN_TOKEN", "METRICS_TOKEN"]
SECRETS = {name: f"a-secret-for-{name}" for name in NAMES} | {"S3_SECRET": SECRET}


def compose_config(secrets):
    program = installed("kubernetes-helm", "docker-compose") / "bin/docker-compose"
    line = [program, "--file", COMPOSE, "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(line, env=secrets, capture_output=True, text=True)


def test_the_image_is_given_all_that_the_package_is_built_from():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {Path(each).parts[0] for each in packages} | {project["project"]["readme"]}
    let_in = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert needed | {"pyproject.toml", "constraints.txt"} <= set(let_in)


@pytest.mark.slow
def test_no_secret_has_a_default_and_only_memwarden_has_a_port():
    for name in SECRETS:
        assert f"{name} is missing" in compose_config({**SECRETS, name: ""}).stderr
    services = json.loads(compose_config(SECRETS).stdout)["services"]
    ports = [(name, p["host_ip"]) for name, each in services.items() for p in each.get("ports", [])]
    assert ports == [("memwarden", "127.0.0.1")]


@pytest.mark.slow
def test_the_rendered_services_run(tmp_path, postgresql_server):
    services = json.loads(compose_config(SECRETS).stdout)["services"]
    postgres = services["postgres"]
    psql = [installed("postgresql", "pgvector") / "bin/psql", "--set=ON_ERROR_STOP=1"]
    script = ["--file", postgres["volumes"][0]["source"], postgresql_server]
    subprocess.run([*psql, *script], env=postgres["environment"], check=True)
    port, opa_port = free_port(), free_port()
    of_image = dict(re.findall(r"(MEMWARDEN_\w+)=(\S+)", DOCKERFILE))

    def process(name, program="memwarden"):
        service, mounts = services[name], {}
        for each in service["volumes"]:
            if each["type"] == "bind":
                source = Path(each["source"])
                text = {source.name: machine.translate(source.read_text())}
                mounts[each["target"]] = machine.volume("files", text) / source.name
            else:
                mounts[each["target"]] = machine.volume(each["source"])
        variables = of_image | service.get("environment", {}) | {"AWS_ACCESS_KEY_ID": "testkey"}
        mounts.setdefault("/var/lib/memwarden", machine.volume(f"of-{name}"))
        return program, service["command"], variables, mounts

    with seaweedfs() as (s3, _):
        addresses = {
            "8750": port,
            "8181": opa_port,
            "opa:8181": f"127.0.0.1:{opa_port}",
            "postgres:5432": postgresql_server.partition("@")[2],
            "http://s3:8333": s3,
            "http://milvus:19530": tmp_path / "milvus.db",
        }
        machine, url = Machine(tmp_path, addresses), f"http://127.0.0.1:{port}"
        machine.run(*process("export-policy"))
        machine.run(*process("make-stores", "python"))
        with (
            machine.start(opa_port, *process("opa", "opa")),
            machine.start(port, *process("memwarden")),
            Client(url, SECRETS["ADMIN_TOKEN"]) as admin,
        ):
            eventually(lambda: "startup complete" in (tmp_path / "memwarden.log").read_text(), 240)
            machine.run("python", services["memwarden"]["healthcheck"]["test"][2:], {}, {})
            stores = by_store(admin.erase("demo", "alice"))
            assert stores.keys() == {"ledger", "vectors", "transcripts"}
            assert "unchecked" not in {each["state"] for each in stores.values()}, stores

            with psycopg.connect(postgresql_server, autocommit=True) as db:
                for name in ("memwarden", "memwarden_keys"):
                    db.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
                    ending = "SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity"
                    db.execute(f"{ending} WHERE datname = %s", [name])
                    assert httpx.get(f"{url}/readyz", timeout=60).status_code == 503
                    db.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
                    eventually(lambda: httpx.get(f"{url}/readyz", timeout=60).is_success)
    assert not list(machine.volume("root").iterdir())
