"""Measures whether writes and recalls slow down as 400 tenants on PostgreSQL grow tenfold.

Run it as `python -m bench.scale`. It exits 1 if a target is missed, and needs about 10 GB of disk.
"""

import shutil
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import psycopg

from bench.installation import sentences
from bench.served import SOURCE, Served, place, remember_all, served, timed
from control.base.db import in_batches
from tests.support import postgresql

TENANTS, SIZES = 400, (100_000, 1_000_000)
MOST_GROWTH, MOST_MB = 1.5, 600
# Each tenant has one subject whose memories are written through the API: 5,000 in all.
FEW, MANY, LARGE, SUBJECT = 10, 1010, "tenant-0", "measured"
_SETTINGS = ("fsync=on", "max_wal_size=8GB", "wal_level=minimal", "max_wal_senders=0")
# What makes a copy of a row another subject's.
_KEY, _LATER = "hashint8extended({}, n)", "{} + n * 1000000"
_OF_ANOTHER = {"key_id": _KEY, "memory_id": "{} || n"}
_COPIES = {
    "database_url": {
        "terms": {"revision_id": _LATER},
        "revisions": {"id": _LATER},
        "memories": {"id": "{} || n"},
        "audit_events": {"tenant_id": "{} || '/' || n"},  # in no tenant's log, which stays valid
        "changes": {},
        "consents": {"id": "{} || n"},
    },
    "key_store_url": {"data_keys": {"id": _KEY, "owner": "{} || n", "value_hash": "{} || n"}},
}

Urls = dict[str, str]
OWN = {f"tenant-{n}": FEW for n in range(TENANTS)} | {LARGE: MANY}


def fill(ours: Served, texts: list[str]) -> dict[str, str]:
    """Returns each tenant's token."""

    def one(tenant: str) -> str:
        token = ours.tenant(tenant, [SUBJECT])
        for part in in_batches(texts[: OWN[tenant]], 1000):
            remember_all(ours.agent(token), SUBJECT, part)
        return token

    with ThreadPoolExecutor(3) as pool:
        return dict(zip(OWN, pool.map(one, OWN), strict=True))


def grown(server: str, urls: Urls, size: int) -> Urls:
    """Copies the databases, and then their rows in SQL, as a million writes would take an hour."""
    for setting, url in urls.items():
        name = url.rpartition("/")[2]
        with psycopg.connect(f"{server}/postgres", autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name}_{size} TEMPLATE {name} OWNER {postgresql.ROLE}")
        copy = partial(multiply, f"{server}/{name}_{size}", size // sum(OWN.values()))
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(copy, _COPIES[setting], _COPIES[setting].values()))
        with psycopg.connect(f"{server}/{name}_{size}", autocommit=True) as db:
            db.execute("ANALYZE; CHECKPOINT")
            if setting == "database_url":
                assert db.execute("SELECT count(*) FROM revisions").fetchone() == (size,)
    return {setting: f"{url}_{size}" for setting, url in urls.items()}


def multiply(url: str, times: int, table: str, changed: dict[str, str]) -> None:
    """The table's indexes rest meanwhile, as building them at the end is much quicker."""
    with psycopg.connect(url, autocommit=True) as db:
        db.execute("SET session_replication_role = replica")  # checks no foreign keys
        db.execute("SET maintenance_work_mem = '1GB'")
        columns = db.execute(f"SELECT * FROM {table} LIMIT 0").description or []
        forms = _OF_ANOTHER | changed
        values = ", ".join(forms.get(c.name, "{}").format(c.name) for c in columns)
        others = f"generate_series(1, {times - 1}) n"
        db.execute("UPDATE pg_index SET indisready = false WHERE indrelid = %s::regclass", [table])
        db.execute(f"INSERT INTO {table} SELECT {values} FROM {table}, {others}")
        db.execute(f"REINDEX TABLE {table}")
        db.execute(f"VACUUM {table}")


def wait_until_idle(server: str) -> None:
    """A replica sweeps every tenant when it starts."""
    busy = "SELECT count(*) FROM pg_stat_activity WHERE usename = %s AND xact_start IS NOT NULL"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as db:
        calm = 0
        while calm < 20:
            calm = calm + 1 if db.execute(busy, [postgresql.ROLE]).fetchone() == (0,) else 0
            time.sleep(0.05)


def measure(
    servers: dict[int, Served], tokens: dict[str, str], texts: list[str]
) -> dict[str, dict[int, list[float]]]:
    timings: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for tenant, text in zip(OWN, texts, strict=False):
        recalled = {FEW: tenant, MANY: LARGE}
        found = []
        for size, ours in servers.items():
            agent = ours.agent(tokens[tenant])
            seconds, _ = timed(agent.remember, **place(SUBJECT), text=text, source=SOURCE)
            timings["A write"][size].append(seconds)
            for kind, whose in recalled.items():
                agent = ours.agent(tokens[whose])
                seconds, answer = timed(agent.recall, **place(SUBJECT), query=text)
                timings[f"A recall among about {kind:,}"][size].append(seconds)
                found.append([memory["text"] for memory in answer["memories"]])
        assert found[0]
        assert found[:2] == found[2:]
    return timings


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def main() -> int:
    texts = list(dict.fromkeys(sentences()))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(postgresql.running(*_SETTINGS))
        urls = {setting: postgresql.new_own_database(server) for setting in _COPIES}
        with served(folder / "first", **urls) as first:
            tokens = fill(first, texts)
        servers = {}
        for size in SIZES:
            its_folder = shutil.copytree(folder / "first", folder / str(size))
            servers[size] = stack.enter_context(served(its_folder, **grown(server, urls, size)))
        wait_until_idle(server)
        timings = measure(servers, tokens, texts[MANY:])
        megabytes = peak_megabytes(servers[SIZES[-1]].pid)
    met = megabytes < MOST_MB
    for name, by_size in timings.items():
        small, large = (median(by_size[size]) for size in SIZES)
        times = f"{small * 1000:.1f} ms at {SIZES[0]:,}, {large * 1000:.1f} ms at {SIZES[1]:,}"
        print(f"{name}: {times}: {large / small:.2f} (target: at most {MOST_GROWTH})")
        met &= large / small <= MOST_GROWTH
    print(f"Peak memory of the larger one's replica: {megabytes:.0f} MB (target: under {MOST_MB})")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
