"""Sends what schemathesis makes of the OpenAPI document, valid and not, to every operation:

    python -m tests.support.fuzzing [--cases 60] [--seed 1] [--postgresql] [OPERATION...]

A made-up id only ever gets a 404. So each operation is tried on a copy of the installation as the
tour reaches it, and generated and extreme values are mixed into the tour's own, sound request.
It is a program of its own because schemathesis changes Hypothesis for the whole process.
"""

import argparse
import gc
import json
import random
import shutil
import sys
from collections import Counter
from contextlib import contextmanager, redirect_stderr
from copy import deepcopy
from dataclasses import replace
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import hypothesis
import psycopg
import schemathesis
from schemathesis.core import NotSet

from control.app.local import open_local
from control.app.sweep import sweep
from control.core.settings.config import load_config
from control.core.transaction import SYSTEM
from tests.support import postgresql, tour
from tests.support.world import TENANT, open_world, write_config

TURNED_AWAY = {401, 403, 404}
EDGES = {
    "string": ["a\0", "\ud800"],
    "integer": [2**63, -(2**63)],
    "number": [1e308],
    "date": ["0001-01-01", "9999-12-31"],
    "date-time": ["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "9998-12-31T00:00:00Z"],
}
_DISCONNECT = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"


def without_tenants(document):
    """Generating is most of the work, and a made-up tenant or token is only turned away."""
    paths = {}
    for route, methods in deepcopy(document["paths"]).items():
        paths[route.replace("{tenant}", TENANT)] = methods
        for each in methods.values():
            each["parameters"] = [p for p in each.get("parameters", ()) if p["name"] != "tenant"]
            each.pop("security", None)
    return {**document, "paths": paths}


def generated(operation, count, seed):
    cases = []
    for mode in schemathesis.GenerationMode:

        @hypothesis.seed(seed)
        @hypothesis.settings(
            max_examples=count,
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(operation.as_strategy(mode))
        def collect(case):
            cases.append(case)

        try:
            collect()
        except (Exception, schemathesis.core.control.SkipTest):
            if mode is schemathesis.GenerationMode.POSITIVE:  # some have nothing to get wrong
                raise
    return cases


def mixed(good, case, chance):
    """The case with real ids in its path, and the good request with one or some of its values."""
    made = {
        "query": case.query or {},
        "headers": {k: v.strip().encode("latin-1") for k, v in (case.headers or {}).items()},
        "body": None if isinstance(case.body, NotSet | bytes) else case.body,
    }
    yield replace(good, **made)
    made["path"] = case.path_parameters or {}
    tables = {part: values for part, values in made.items() if isinstance(values, dict)}
    values = [(part, *each) for part, values in tables.items() for each in values.items()]
    for count in sorted({1, chance.randint(1, len(values))}) if values else ():
        call = good
        for part, name, value in chance.sample(values, count):
            call = replace(call, **{part: {**(getattr(call, part) or {}), name: value}})
        yield call


def edges_of(schema, document, value=None, depth=0):
    """Values that chance seldom finds, each in one field of a value that works."""
    if "$ref" in schema:
        schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    for option in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from edges_of(option, document, value, depth)
    if "enum" not in schema and "const" not in schema:
        yield from EDGES.get(schema.get("format", schema.get("type")), ())
    if "maximum" in schema:
        yield int(schema["maximum"])
    if "items" in schema and depth < 4:
        first = value[0] if value and isinstance(value, list) else None
        yield from ([each] for each in edges_of(schema["items"], document, first, depth + 1))
    for name, field in schema.get("properties", {}).items() if depth < 4 else ():
        others = value if isinstance(value, dict) else {}
        for each in edges_of(field, document, others.get(name), depth + 1):
            yield {**others, name: each}


def at_the_edges(good, definition, document):
    for each in definition.get("parameters", ()):
        if part := {"path": "path", "query": "query"}.get(each["in"]):
            for edge in edges_of(each["schema"], document):
                yield replace(good, **{part: {**getattr(good, part), each["name"]: edge}})
    for body in definition.get("requestBody", {}).get("content", {}).values():
        yield from (replace(good, body=b) for b in edges_of(body["schema"], document, good.body))


class Fuzzer:
    def __init__(self, world, settings, server, options):
        self.world, self.settings, self.server, self.options = world, settings, server, options
        self.document = without_tenants(world.local.app.openapi())
        self.schema = schemathesis.openapi.from_dict(deepcopy(self.document))
        self.statuses, self.failures, self._cases = Counter(), 0, {}

    def __call__(self, good):
        options = self.options
        if options.operations and good.operation not in options.operations:
            return
        operation = self.schema[good.route.replace("{tenant}", TENANT)][good.method]
        inputs = repr(
            [operation.definition.raw.get(part) for part in ("parameters", "requestBody")]
        )
        if inputs not in self._cases:
            self._cases[inputs] = generated(operation, options.cases, options.seed)
        chance = random.Random(f"{options.seed} {good.operation}")
        calls = list(at_the_edges(good, operation.definition.raw, self.document))
        calls += [call for case in self._cases[inputs] for call in mixed(good, case, chance)]
        gc.freeze()  # or every collection walks all the strategies
        with self._copy(good) as local:
            statuses = Counter(self._send(call, local) for call in [*calls, good])
            if good.method != "get" and local.warden.key_store.row(TENANT).state == "enabled":
                local.run_jobs()  # what was accepted must not break them later
                sweep(local.warden, TENANT, SYSTEM)
        if statuses.keys() <= TURNED_AWAY:
            self._fail(f"{good.operation}: every request was turned away")
        self.statuses += statuses
        print(good.operation, dict(statuses), flush=True)

    def _fail(self, report):
        self.failures += 1
        print("FAILED", report, flush=True)

    def _send(self, call, local):
        token = local.owner_token if call.token == self.world.local.owner_token else call.token
        with redirect_stderr(StringIO()) as log:
            try:
                answer = replace(call, token=token).send(local)
            except (httpx.InvalidURL, UnicodeEncodeError):
                return 400  # it cannot be put in a URL
        if answer.is_server_error:
            sent = json.dumps([call.path, call.query, call.body])[:2000]
            self._fail(f"{call.operation} {sent}\n{answer.text}\n{log.getvalue()[-700:]}")
        return answer.status_code

    @contextmanager
    def _copy(self, good):
        if good.method == "get":
            yield self.world.local
            return
        warden, settings = self.world.warden, dict(self.settings)
        databases = {"database_url": warden.data, "key_store_url": warden.key_store.database}
        with TemporaryDirectory(prefix="memwarden-fuzzed-") as scratch:
            for name, database in databases.items():
                database.close()
                if name in settings:
                    settings[name] = self._clone(settings[name])
            index = settings.pop("index")
            if "/index" in good.route or self.options.postgresql:  # a clone takes time
                settings["index"] = {**index, "url": self._clone(index["url"])}
            shutil.copytree(self.world.data_dir.parent, scratch, dirs_exist_ok=True)
            with open_local(load_config(write_config(Path(scratch), **settings))) as local:
                yield local

    def _clone(self, url):
        name = url.rpartition("/")[2]
        with psycopg.connect(f"{self.server}/postgres", autocommit=True) as db:
            db.execute(_DISCONNECT, [name])
            db.execute(f"DROP DATABASE IF EXISTS {name}_copy WITH (FORCE)")
            db.execute(f"CREATE DATABASE {name}_copy TEMPLATE {name} OWNER {postgresql.ROLE}")
        return f"{url}_copy"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("operations", nargs="*")
    parser.add_argument("--cases", type=int, default=60, help="valid ones, and as many invalid")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--postgresql", action="store_true")
    options = parser.parse_args()
    with (
        TemporaryDirectory(prefix="memwarden-toured-") as folder,
        postgresql.running() as server,
        tour.settings(Path(folder), server) as settings,
    ):
        for name in tour.DATABASES if options.postgresql else ():
            settings[name] = postgresql.new_own_database(server)
        with open_world(Path(folder), **settings) as world:
            fuzzer = Fuzzer(world, settings, server, options)
            tour.Tour(world, fuzzer).take()
    print(f"{fuzzer.statuses.total()} requests: {dict(sorted(fuzzer.statuses.items()))}")
    return bool(fuzzer.failures)


if __name__ == "__main__":
    sys.exit(main())
