"""VACUUM FULL copies every deleted row that anyone could still see. This finds who could."""

import time

from stores.sql.postgresql.connection import Connection, value

WAIT_SECONDS = 5.0
# A healthy replica or subscriber reports its progress only every ten seconds or so.
REPLICA_WAIT_SECONDS = 40.0

# A writer in any database holds back this query's own snapshot, as it would the rewrite's.
# A plain VACUUM holds back nothing. The second column says whether it will pass by itself.
_HOLDERS = """
    SELECT 'an older transaction', false FROM pg_stat_activity
    WHERE age(backend_xmin) > age($1::xid) AND datname = current_database()
    AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
    UNION
    SELECT 'a replica''s snapshot', true FROM pg_stat_activity
    WHERE age(backend_xmin) > age($1::xid) AND datid IS NULL
    UNION
    SELECT 'a prepared transaction', false FROM pg_prepared_xacts
    WHERE age(transaction) > age($1::xid)
    UNION
    SELECT format('the replication slot %I', slot_name), active FROM pg_replication_slots
    WHERE age(xmin) > age($1::xid) OR $2 AND age(catalog_xmin) > age($1::xid)
    ORDER BY 1
"""


def holders(db: Connection, *, of_catalogs: bool, patient: bool = True) -> list[str]:
    """Wait a little for all that is older than now to end, and name what has not."""
    now = value(db, "SELECT xid(pg_snapshot_xmax(pg_current_snapshot()))::text")
    started = time.monotonic()
    while found := dict[str, bool](db.execute(_HOLDERS, [now, of_catalogs]).fetchall()):
        limit = REPLICA_WAIT_SECONDS if all(found.values()) else WAIT_SECONDS
        if not patient or time.monotonic() - started > limit:
            break
        time.sleep(0.1)
    return list(found)
