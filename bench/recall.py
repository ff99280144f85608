"""Measures whether one subject's recall slows down as the rest of her bank grows.

Run it as `python -m bench.recall`. It exits 1 if the target is missed.
"""

import sqlite3
import statistics
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

from bench.installation import PLACE, bank, sentences

OWN, SIZES, MOST_GROWTH = 1000, (50_000, 500_000), 1.5
QUERIES = 300
# What makes a copy of a row another subject's. Ids interleave, as in a bank that grew over time.
_COPIES = {
    "memories": {"id": "id || n"},
    "revisions": {"id": "id * :subjects + n", "memory_id": "memory_id || n"},
    "terms": {"revision_id": "revision_id * :subjects + n"},
    "consents": {"id": "id || n"},
}


def add_bystanders(database: Path, subjects: int) -> None:
    """Copies her rows in SQL, as half a million writes would take a quarter of an hour."""
    with closing(sqlite3.connect(database)) as db, db:
        scale = {"subjects": subjects}
        for table, changed in _COPIES.items():
            columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
            values = ", ".join({"key_id": "n", **changed}.get(name, name) for name in columns)
            db.execute(f"CREATE TEMP TABLE hers AS SELECT * FROM {table}")
            for name in {"revisions": ["id"], "terms": ["revision_id"]}.get(table, []):
                db.execute(f"UPDATE {table} SET {name} = -{name}")
                db.execute(f"UPDATE {table} SET {name} = -{name} * :subjects", scale)
            db.execute(
                "WITH RECURSIVE others(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM others "
                f"WHERE n + 1 < :subjects) INSERT INTO {table} SELECT {values} FROM others, hers",
                scale,
            )
            db.execute("DROP TABLE hers")
        db.execute("UPDATE audit_heads SET bars = bars + 1")  # so that no cache is believed
        assert db.execute("SELECT count(*) FROM revisions").fetchone() == (subjects * OWN,)
    with closing(sqlite3.connect(database)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def main() -> int:
    texts = list(dict.fromkeys(sentences()))
    timings: dict[int, list[float]] = {size: [] for size in SIZES}
    with ExitStack() as resources:
        agents = {}
        for size in SIZES:
            agents[size], database = resources.enter_context(bank(texts[:OWN]))
            add_bystanders(database, size // OWN)
        for query in texts[OWN : OWN + QUERIES]:
            found = []
            for size, agent in agents.items():
                started = time.perf_counter()
                found.append([m["text"] for m in agent.recall(**PLACE, query=query)["memories"]])
                timings[size].append(time.perf_counter() - started)
            assert found[0] == found[1]
    small, large = (statistics.median(timings[size]) for size in SIZES)
    for size, seconds in zip(SIZES, (small, large), strict=True):
        print(f"Recall among {OWN:,} memories in a bank of {size:,}: {seconds * 1000:.1f} ms")
    print(f"Ratio: {large / small:.2f} (target: at most {MOST_GROWTH})")
    return int(large / small > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
