"""Measures the memory of a replica whose caches 400 busy tenants have filled.

Run it as `python -m bench.caches`. It exits 1 if the target is missed. One replica is filled with
vectors, which are few and large, and one with query words, which are many and small. Each is
offered more than it may keep, and nothing leaves its caches by age.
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
from bench.scale import MOST_MB, TENANTS, peak_megabytes, wait_until_idle
from bench.served import Served, place, remember_all, served
from control.base import cache
from control.base.db import in_batches
from tests.support import postgresql

SUBJECT, CLIENTS, ROUNDS = "measured", 16, 3
DIMENSIONS = 3072  # as many as common models have at most, so that few writes fill the caches
OFFERED = 1.5 * cache.MAX_BYTES
OWN = round(OFFERED / TENANTS / (DIMENSIONS * 4))
NEW_WORDS = round(OFFERED / TENANTS / ROUNDS / cache.ENTRY_BYTES)  # in a query


def fill(ours: Served, texts: list[str]) -> list[str]:
    """Returns each tenant's token."""

    def one(number: int) -> str:
        token = ours.tenant(f"tenant-{number}", [SUBJECT])
        remember_all(ours.agent(token), SUBJECT, texts)
        return token

    with ThreadPoolExecutor(3) as pool:
        return list(pool.map(one, range(TENANTS)))


def keep_busy(ours: Served, tokens: list[str], queries: list[str], arm: str) -> float:
    """Returns the replica's peak, in megabytes."""
    for query in queries:
        recall = {**place(SUBJECT), "query": query}
        requests = [traffic.post("/v1/recall", recall, token) for token in tokens]
        _, answers = traffic.send(ours.port, list(in_batches(requests, TENANTS // CLIENTS)))
        assert all(arm in answer["memories"][0]["scores"] for own in answers for answer in own)
    return peak_megabytes(ours.pid)


def main() -> int:
    texts = list(dict.fromkeys(sentences()))[:OWN]
    numbers = np.random.default_rng(0).integers(-9, 10, (OWN, DIMENSIONS))  # short, as JSON
    wordy = [
        " ".join([texts[0], *(f"w{turn}x{n}" for n in range(NEW_WORDS))]) for turn in range(ROUNDS)
    ]
    peaks = {}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(postgresql.running())
        model = stack.enter_context(embedder(dict(zip(texts, numbers.tolist(), strict=True))))
        names = "database_url", "key_store_url"
        urls = {name: postgresql.new_own_database(server) for name in names}
        settings = {**urls, "kms": {"cache_seconds": 900}, "sweep_seconds": 3600}
        with served(folder, **settings, embedder=model) as ours:
            tokens = fill(ours, texts)
            peaks["vectors"] = keep_busy(ours, tokens, texts[:ROUNDS], "dense")
        with served(folder, **settings) as ours:
            wait_until_idle(server)
            peaks["words"] = keep_busy(ours, tokens, wordy, "keyword")
    for kind, megabytes in peaks.items():
        print(f"Peak memory, full of {kind}: {megabytes:.0f} MB (target: under {MOST_MB})")
    return int(max(peaks.values()) >= MOST_MB)


if __name__ == "__main__":
    sys.exit(main())
