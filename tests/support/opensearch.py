"""An OpenSearch server from conda-forge, and an index in it that is filled with plain HTTP."""

import json
import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.support.postgresql import NOBODY
from tests.support.processes import eventually, free_port
from tests.support.programs import installed
from tests.support.stores import FIELDS, Filled
from tests.support.world import TENANT

# Retention leases move on every 30 s. The index setting for that is hidden unless a plugin
# declares it, which is all that this one does.
QUICK = {"soft_deletes.retention_lease.sync_interval": "200ms"}
PLUGIN = """
import java.util.List;
import org.opensearch.common.settings.Setting;
import org.opensearch.index.IndexService;

public class QuickLeases extends org.opensearch.plugins.Plugin {
    @Override public List<Setting<?>> getSettings() {
        return List.of(IndexService.RETENTION_LEASE_SYNC_INTERVAL_SETTING);
    }
}
"""


def _add_plugin(prefix, program):
    folder, java = program / "plugins" / "quick-leases", prefix / "lib" / "jvm" / "bin"
    descriptor = folder / "plugin-descriptor.properties"
    if descriptor.exists():
        return
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "QuickLeases.java").write_text(PLUGIN)
        for command in (
            ["mkdir", "-p", folder],
            [java / "javac", "-proc:none", "-cp", program / "lib" / "*", "QuickLeases.java"],
            [java / "jar", "cf", folder / "plugin.jar", "QuickLeases.class"],
        ):
            subprocess.run(command, cwd=scratch, check=True, umask=0o022)
    [core] = (program / "lib").glob("opensearch-[0-9]*.jar")
    descriptor.write_text(
        "name=quick-leases\ndescription=For tests\nversion=1\nclassname=QuickLeases\n"
        f"java.version=21\nopensearch.version={core.stem.split('-')[1]}\n"
    )
    descriptor.chmod(0o644)


@dataclass(frozen=True)
class Server:
    url: str
    home: Path
    http: httpx.Client

    def call(self, method, path, body=None, **options):
        reply = self.http.request(method, path, json=body, **options)
        assert reply.is_success, reply.text
        return reply.json()


@contextmanager
def running():
    # OpenSearch refuses to run as root.
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    prefix = installed("opensearch")
    program = prefix / "libexec" / "opensearch"
    _add_plugin(prefix, program)
    with tempfile.TemporaryDirectory(prefix="memwarden-opensearch-node-") as scratch:
        home, port = Path(scratch), free_port()
        shutil.copytree(program / "config", home / "config")
        (home / "config" / "jvm.options").write_text(
            "-Xms512m\n-Xmx512m\n-XX:+UseSerialGC\n-XX:TieredStopAtLevel=1\n"
            f"-Djava.io.tmpdir={home}\n-javaagent:agent/opensearch-agent.jar\n"
        )
        for path in [home, *home.rglob("*")] if user else ():
            shutil.chown(path, NOBODY, NOBODY)
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": port,
            "transport.port": free_port(),
            "path.data": home / "data",
            "path.logs": home / "logs",
            "path.repo": home / "snapshots",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        command = [program / "bin" / "opensearch", *(f"-E{k}={v}" for k, v in settings.items())]
        variables = {
            "PATH": os.defpath,
            "OPENSEARCH_JAVA_HOME": prefix / "lib" / "jvm",
            "OPENSEARCH_PATH_CONF": home / "config",
            "OPENSEARCH_TMPDIR": home,
        }
        url = f"http://127.0.0.1:{port}"
        log = home / "log"
        with log.open("wb") as output:
            options = {"cwd": home, "env": variables, "stdout": output, "stderr": output}
            process = subprocess.Popen(command, **options, **user)

        def has_started():
            assert process.poll() is None, log.read_text()
            return "] started" in log.read_text()

        try:
            eventually(has_started, 400)
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
                server = Server(url, home, http)
                server.call("GET", "/_cluster/health?wait_for_status=green&timeout=100s")
                yield server
        finally:
            process.kill()
            process.wait()


class Index(Filled):
    """With no mapping given, strings are analysed text with a keyword sub-field."""

    place = "index"
    fields = FIELDS | {"id": "_id"}

    def __init__(self, server, name=None):
        self.server, self.name = server, name or f"notes{secrets.token_hex(4)}"

    def config(self, **more):
        block = {"kind": "opensearch", "url": self.server.url, "index": self.name, "purge": True}
        return {**block, "fields": self.fields, "tenants": [TENANT], "wait_seconds": 60, **more}

    def call(self, method, path="", body=None):
        return self.server.call(method, f"/{self.name}{path}", body)

    def exists(self):
        return self.server.http.head(f"/{self.name}").is_success

    def create(self, mappings=None, settings=QUICK):
        # Only memwarden's own refresh shows it what was written.
        settings = {"refresh_interval": -1, **settings}
        self.call("PUT", "", {"settings": settings, "mappings": mappings or {}})
        return self

    def fill(self, notes):
        if not self.exists():
            self.create()
        return self.add(notes)

    def document(self, note):
        return {"tenant_id": note.tenant, "user_id": note.subject, "text": note.text}

    def add(self, notes, document=None, **action):
        document = document or self.document
        pairs = [({"create": {"_id": n.number, **action}}, document(n)) for n in notes]
        return self._bulk(line for pair in pairs for line in pair)

    def delete_natively(self, notes):
        self.call("POST", "/_refresh")
        self._bulk({"delete": {"_id": note.number}} for note in notes)

    def _bulk(self, lines):
        body = "".join(json.dumps(line) + "\n" for line in lines)
        headers = {"Content-Type": "application/x-ndjson"}
        reply = self.server.call("POST", f"/{self.name}/_bulk", content=body, headers=headers)
        assert not reply["errors"], reply
        return self

    def hits(self):
        self.call("POST", "/_refresh")
        return self.call("POST", "/_search", {"size": 10_000})["hits"]["hits"]

    def ids(self):
        return sorted(int(hit["_id"]) for hit in self.hits())

    def contents(self):
        return sorted(self.records())

    def records(self):
        sources = (hit["_source"] for hit in self.hits())
        return [(each["tenant_id"], each["user_id"], each["text"]) for each in sources]

    def traces(self, notes):
        """Stored fields are compressed, which can break a word up. Any half of a trace counts."""
        content = self.decoded()
        return [n for n in notes if n.text[-16:-8].encode() in content or n.trace[2:] in content]

    def decoded(self):
        parts = []
        for index in self.call("GET", "/_settings").values():
            uuid = index["settings"]["index"]["uuid"]
            for path in (self.server.home / "data").glob(f"nodes/0/indices/{uuid}/**/*"):
                with suppress(FileNotFoundError, IsADirectoryError):
                    parts.append(path.read_bytes())
        return b"\n".join(parts)
