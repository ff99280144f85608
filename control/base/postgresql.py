"""The connection to memwarden's own PostgreSQL."""

from typing import Any

from stores import deadline
from stores.sql.postgresql.bounded import Bounded

# So that a machine that vanishes loses its locks in half a minute, and not in two hours.
_SET_UP = """SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5;
SET tcp_keepalives_count = 3; SET tcp_user_timeout = 30000; SELECT pg_backend_pid()"""
_IS_BUSY = """SELECT count(*) FROM pg_stat_activity WHERE pid = {pid}
AND (state IN ('active', 'disabled') OR state_change > now() - interval '{seconds} s' / 2)"""


class _Own(Bounded):
    pid = 0  # a pooler tells its clients another

    def is_worth_waiting_for(self, silences: int) -> bool:
        """A migration or a wait for a lock may take any time, while the server is at it."""
        return self.ask_aside(_IS_BUSY.format(pid=self.pid, seconds=self.seconds))


def connect(seconds: float, *arguments: Any, **options: Any) -> Any:
    with deadline.of(seconds):
        connection = _Own.connect(*arguments, **options)
    connection.pid = connection.execute(_SET_UP).set_result(-1).fetchone()[0]
    connection.commit()
    connection.prepare_threshold = 1  # planning a look-up takes longer than running it
    return connection
