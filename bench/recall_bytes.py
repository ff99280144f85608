"""The bytes that a recall leaves in the database, while it is logged and once its retention has
passed. Nothing is archived. The number of recalls, and then `sqlite` or `postgresql`, can be given.
"""

import sys
import time
from contextlib import ExitStack
from datetime import timedelta
from unittest.mock import patch

from bench.installation import PLACE, installed, sentences
from control.base import clock
from control.base.db import Database
from tests.support import postgresql

TENANT, SERVED, MOST_BYTES = "bench", 10, 500


def used(database: Database) -> int:
    """In whole pages, with the indexes. Pages that are free for other rows do not count."""
    if database.is_sqlite:
        with database.read() as db:
            pages, free, size = (
                db.exec_driver_sql(f"PRAGMA {name}").scalar_one()
                for name in ("page_count", "freelist_count", "page_size")
            )
        return int((pages - free) * size)
    with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as db:
        # As free pages on SQLite, dead rows do not count. The audit log has none, and stays as is.
        others = "SELECT relid::regclass FROM pg_stat_user_tables WHERE relname <> 'audit_events'"
        db.exec_driver_sql(f"VACUUM FULL {', '.join(db.exec_driver_sql(others).scalars())}")
        ours = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        return int(db.exec_driver_sql(ours).scalar_one())


def on(name: str, count: int) -> bool:
    with ExitStack() as stack:
        urls = {}
        if name == "postgresql":
            server = stack.enter_context(postgresql.running())
            urls = {
                u: postgresql.new_own_database(server) for u in ("database_url", "key_store_url")
            }
        local, agent = stack.enter_context(installed("contract", **urls))
        source, admin = {"kind": "user", "id": "bench"}, local.client()
        texts = list(dict.fromkeys(sentences()))[:100]
        agent.remember_many([{**PLACE, "text": f"Note: {t}", "source": source} for t in texts])
        before = used(local.warden.data)
        for n in range(count):
            query = f"note {texts[n % len(texts)]}"
            found = agent.recall(**PLACE, query=query, limit=SERVED, trace_id=f"turn-{n}")
            assert len(found["memories"]) == SERVED
        logged = (used(local.warden.data) - before) / count
        later = clock.now() + timedelta(1 + admin.retention(TENANT)["recall_days"])
        with patch.object(clock, "now", lambda: later):
            started = time.perf_counter()
            assert admin.sweep(TENANT)["recalls"] == count
            rate = count / (time.perf_counter() - started)
        lasting = (used(local.warden.data) - before) / count
    print(
        f"{name}: a recall of {SERVED} memories takes {logged:,.0f} bytes while it is logged, and "
        f"{lasting:,.0f} for good. The sweep deleted {rate:,.0f} a second.",
        flush=True,
    )
    return lasting <= MOST_BYTES


def main(count: str = "5000", *databases: str) -> int:
    met = [on(name, int(count)) for name in databases or ("sqlite", "postgresql")]
    print(f"Target: at most {MOST_BYTES} bytes for good")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
