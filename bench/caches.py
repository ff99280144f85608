"""Measures the memory of a replica whose caches 400 busy tenants have filled.

Run it as `python -m bench.caches`. It exits 1 if the target is missed. The replica is offered more
vectors than it may keep, and nothing leaves its caches by age.
"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from bench import traffic
from bench.installation import sentences
from bench.peer import embedder
from bench.scale import MOST_MB, TENANTS, peak_megabytes
from bench.served import Served, place, remember_all, served
from control.base import cache
from control.base.db import in_batches
from tests.support import postgresql

SUBJECT, CLIENTS, ROUNDS = "measured", 16, 3
DIMENSIONS = 3072  # as many as common models have at most, so that few writes fill the caches
OFFERED = 1.5 * cache.MAX_BYTES
OWN = round(OFFERED / TENANTS / (DIMENSIONS * 4))


def fill(ours: Served, texts: list[str]) -> list[str]:
    """Returns each tenant's token."""

    def one(number: int) -> str:
        token = ours.tenant(f"tenant-{number}", [SUBJECT])
        remember_all(ours.agent(token), SUBJECT, texts)
        return token

    with ThreadPoolExecutor(3) as pool:
        return list(pool.map(one, range(TENANTS)))


def keep_busy(ours: Served, tokens: list[str], queries: list[str]) -> float:
    """Returns the replica's peak, in megabytes."""
    for query in queries:
        recall = {**place(SUBJECT), "query": query}
        requests = [traffic.post("/v1/recall", recall, token) for token in tokens]
        _, answers = traffic.send(ours.port, list(in_batches(requests, TENANTS // CLIENTS)))
        assert all("dense" in answer["memories"][0]["scores"] for own in answers for answer in own)
    return peak_megabytes(ours.pid)


def main() -> int:
    texts = list(dict.fromkeys(sentences()))[:OWN]
    numbers = np.random.default_rng(0).integers(-9, 10, (OWN, DIMENSIONS))  # short, as JSON
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(postgresql.running())
        model = stack.enter_context(embedder(dict(zip(texts, numbers.tolist(), strict=True))))
        names = "database_url", "key_store_url"
        urls = {name: postgresql.new_own_database(server) for name in names}
        settings = {**urls, "kms": {"cache_seconds": 900}, "sweep_seconds": 3600}
        with served(folder, **settings, embedder=model) as ours:
            tokens = fill(ours, texts)
            megabytes = keep_busy(ours, tokens, texts[:ROUNDS])
    print(f"Peak memory: {megabytes:.0f} MB (target: under {MOST_MB})")
    return int(megabytes >= MOST_MB)


if __name__ == "__main__":
    sys.exit(main())
