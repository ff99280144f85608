"""The machine's PgBouncer, in transaction mode."""

import os
import shutil
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

from tests.support.attached_postgresql import USER
from tests.support.processes import free_port, listening

SIZE = 3
_SETTINGS = "SELECT name, setting, source FROM pg_settings"
# With round robin, a client's next transaction is on another server connection than its last.
_CONFIG = """
[databases]
{name} = host=127.0.0.1 port={server} user={user} connect_query='{on_connect}'
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = {size}
server_round_robin = 1
"""


class Pool:
    def __init__(self, url, size):
        self.url, self._size = url, size

    def on_each(self, query):
        """What the application's clients get, on every server connection at once."""
        with ExitStack() as stack:
            clients = [stack.enter_context(psycopg.connect(self.url)) for _ in range(self._size)]
            return [client.execute(query).fetchall() for client in clients]

    def settings(self):
        """Without where they came from for those that PgBouncer itself sets for each client."""
        its_own = ("application_name", "client_encoding")
        return {
            (name, setting, name in its_own or source)
            for rows in self.on_each(_SETTINGS)
            for name, setting, source in rows
            if "." not in name  # an extension's appear once it is loaded
        }


@contextmanager
def before(url, size=SIZE, on_connect="SELECT 1"):
    """A full pool of connections to this database, as this role."""
    if not (program := shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pgbouncer is not installed")
    parts, port = urlsplit(url), free_port()
    target = {"name": parts.path[1:], "server": parts.port, "user": parts.username}
    with tempfile.TemporaryDirectory(prefix="memwarden-pgbouncer-") as home:
        os.chmod(home, 0o755)  # it refuses to run as root
        config = Path(home, "pgbouncer.ini")
        config.write_text(_CONFIG.format(**target, port=port, size=size, on_connect=on_connect))
        config.chmod(0o644)
        with listening([program, config], port, Path(home, "log"), cwd=home, **USER) as process:
            pool = Pool(url.replace(f":{parts.port}/", f":{port}/"), size)
            pool.on_each("SELECT 1")
            try:
                yield pool
            finally:
                process.kill()  # newer versions would wait for their clients
