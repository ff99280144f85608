"""Measures one tenant's recalls and kill switches while another does heavy work on 50,000 memories.

Run it as `python -m bench.isolation`. It exits 1 if a target is missed. A smaller number of
memories, and then `sqlite` or `postgresql`, can be given for a quicker look.
"""

import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

import psycopg

from bench.installation import sentences
from bench.scale import peak_megabytes
from bench.served import SOURCE, Served, place, remember_all, served, timed
from control.base.db import in_batches
from memwarden import Client
from tests.support import postgresql

MEMORIES, MOST_TIMES, LEAST_IDLE_SECONDS, MOST_MB = 50_000, 50, 0.005, 600
HEAVY, QUIET, BANK = "heavy", "quiet", "bench"
MANY, ONE = "many", "one"  # subjects

Case = Callable[[Client, Client], None]  # is given an admin and the heavy tenant's agent
Urls = dict[str, str]


def erase(admin: Client, subject: str, found: int) -> None:
    erasure = admin.start_erasure(HEAVY, subject)
    while erasure["status"] == "running":
        time.sleep(0.2)
        erasure = admin.erasure(HEAVY, erasure["id"])
    assert (erasure["status"], erasure["stores"][0]["found"]) == ("complete", found)


def cases(size: int) -> dict[str, Case]:
    def plan(admin: Client, _: Client) -> None:
        assert admin.rollback(HEAVY, BANK, source="bench", dry_run=True)["removed"] == size

    def roll_back(admin: Client, _: Client) -> None:
        assert admin.rollback(HEAVY, BANK, source="bench")["removed"] == size

    def retain(admin: Client, _: Client) -> None:
        rules = [{"strategy": "ttl", "ttl_days": 1e-6}]
        assert admin.set_retention(HEAVY, {"rules": rules})["ending"] == size + 2

    def write_labels(_: Client, agent: Client) -> None:
        writes = [
            {**place(MANY), "text": f"Note {n}", "source": SOURCE}
            | {"labels": [{"name": f"label {n} {each}"} for each in range(100)]}
            for n in range(1000)
        ]
        assert {item["status"] for item in agent.remember_many(writes)["items"]} == {201}

    return {
        "A rollback's dry run": plan,
        "The rollback": roll_back,
        "Setting retention": retain,
        "Erasing all": lambda admin, _: erase(admin, MANY, size),
        "Erasing one with a shared summary": lambda admin, _: erase(admin, ONE, 2),
        "1,000 writes with 100 labels each": write_labels,
    }


def fill(ours: Served, size: int) -> dict[str, str]:
    """Returns each tenant's token."""
    tokens = {HEAVY: ours.tenant(HEAVY, [MANY, ONE]), QUIET: ours.tenant(QUIET, [ONE])}
    texts = [f"{text} ({n})" for n, text in enumerate(islice(cycle(sentences()), size))]
    remember_all(ours.agent(tokens[QUIET]), ONE, texts[:20])
    agent = ours.agent(tokens[HEAVY])
    chat: Any = {"kind": "user", "id": "chat"}
    hers = agent.remember(**place(ONE), text="Likes green tea", source=chat)
    shared = place(ONE) | {"subject": None, "parents": [hers["id"]]}
    agent.remember(**shared, text="Some like tea", source=chat | {"kind": "agent"})
    for part in in_batches(texts, 1000):
        remember_all(agent, MANY, part)
    return tokens


@contextmanager
def copied(folder: Path, server: str | None, urls: Urls) -> Iterator[Served]:
    def run(statement: str) -> None:
        for url in urls.values():
            with psycopg.connect(f"{server}/postgres", autocommit=True) as db:
                db.execute(statement.format(url.rpartition("/")[2]))

    run("CREATE DATABASE {0}_copy TEMPLATE {0} STRATEGY FILE_COPY OWNER " + postgresql.ROLE)
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder, Path(scratch, "copy"))
        with served(copy, **{name: f"{url}_copy" for name, url in urls.items()}) as ours:
            yield ours
    run("DROP DATABASE {}_copy WITH (FORCE)")


def measure(name: str, case: Case, ours: Served, tokens: dict[str, str]) -> bool:
    quiet, query = ours.agent(tokens[QUIET]), sentences()[0]

    def recall() -> float:
        seconds, answer = timed(quiet.recall, **place(ONE), query=query)
        assert answer["memories"]
        time.sleep(0.01)
        return seconds

    def switch() -> float:
        """In the heavy tenant, whose lock the work holds on either database."""
        seconds, _ = timed(ours.admin.kill, HEAVY, scope="writer", target="nobody", reason="Test")
        time.sleep(0.25)
        return seconds

    def during(call: Callable[[], float]) -> list[float]:
        timings = [call()]
        while not work.done():
            timings.append(call())
        return timings

    switch()
    idle = median([recall() for _ in range(150)][50:])
    with ThreadPoolExecutor() as pool:
        work = pool.submit(timed, case, ours.admin, ours.agent(tokens[HEAVY]))
        switches = pool.submit(during, switch)
        slowest = max(during(recall))
    times, megabytes = slowest / max(idle, LEAST_IDLE_SECONDS), peak_megabytes(ours.pid)
    print(
        f"  {name}, {work.result()[0]:.1f} s: slowest recall {slowest * 1000:.0f} ms, "
        f"{times:.0f} times the idle {idle * 1000:.1f} ms; "
        f"slowest switch {max(switches.result()) * 1000:.0f} ms; {megabytes:.0f} MB",
        flush=True,
    )
    return times <= MOST_TIMES and megabytes < MOST_MB


def on(database: str, size: int) -> bool:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server, urls = None, {}
        if database == "postgresql":
            server = stack.enter_context(postgresql.running("fsync=on"))
            names = ("database_url", "key_store_url")
            urls = {name: postgresql.new_own_database(server) for name in names}
        with served(folder, **urls) as first:
            tokens = fill(first, size)
        print(f"{size:,} memories on {database}", flush=True)
        met = True
        for name, case in cases(size).items():
            with copied(folder, server, urls) as ours:
                met &= measure(name, case, ours, tokens)
    return met


def main(size: str = str(MEMORIES), *databases: str) -> int:
    met = [on(database, int(size)) for database in databases or ("sqlite", "postgresql")]
    print(f"Targets: at most {MOST_TIMES} times, and under {MOST_MB} MB")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
