"""Real servers that share PostgreSQL and Vault, and no folder."""

import os
import shutil
import subprocess
from contextlib import ExitStack, suppress

import httpx

from memwarden import Client
from tests.support.processes import BIN, ROOT, eventually, free_port
from tests.support.world import write_config

TOKEN = "the-admins-token"
_MIGRATION = """from alembic import op
revision, down_revision = "data_next", "{head}"
def upgrade():
    op.execute("ALTER TABLE erasures ADD COLUMN added_later text")
"""


class Replica:
    def __init__(self, folder, config, arguments, variables):
        self.folder, self.log, self.port = folder, folder.with_suffix(".log"), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.admin = self.client(TOKEN)
        command = [BIN / "memwarden", "serve", "--config", config, "--data-dir", folder]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                list(map(str, [*command, "--port", self.port, *arguments])),
                env={**os.environ, "MEMWARDEN_ADMIN_TOKEN": TOKEN, **variables},
                stdout=log,
                stderr=log,
            )

    def client(self, token):
        return Client(self.url, token, timeout=120)

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.ConnectError):
            return httpx.get(f"{self.url}/readyz", timeout=300).is_success

    def stop(self):
        self.admin.close()
        self.process.terminate()
        self.process.wait(60)


class Fleet(ExitStack):
    def __init__(self, folder, stores, **settings):
        super().__init__()
        self.folder, self.replicas = folder, []
        self.config = write_config(folder, stores, **settings)

    def launch(self, *arguments, **variables):
        folder = self.folder / f"replica-{len(self.replicas)}"
        self.replicas.append(replica := Replica(folder, self.config, arguments, variables))
        self.callback(replica.stop)
        return replica

    def start(self, count, *arguments, **variables):
        """All at once."""
        started = [self.launch(*arguments, **variables) for _ in range(count)]
        for replica in started:
            eventually(replica.is_ready, 300)
        return started


def next_release(folder, head):
    """The variables that run a copy of the server with one more migration."""
    code = shutil.copytree(ROOT / "control", folder / "next-release/control")
    (code / "core/migrations/data/next.py").write_text(_MIGRATION.format(head=head))
    return {"PYTHONPATH": os.pathsep.join(map(str, [code.parent, ROOT, ROOT / "client"]))}
