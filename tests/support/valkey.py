"""Valkey from conda-forge, filled and read as another program would."""

from contextlib import ExitStack, contextmanager

import redis
from redis.crc import key_slot

from tests.support.processes import eventually, free_port, listening
from tests.support.programs import installed
from tests.support.stores import Filled
from tests.support.world import TENANT, read_tree

# Without compression, a search of the files for plain text sees what they hold.
PERSISTENT = ("--appendonly", "yes", "--save", "3600 1", "--rdbcompression", "no")


class Server:
    def __init__(self, folder, *options):
        self.folder, self.port, self.options = folder, free_port(), options
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url, protocol=2, socket_timeout=90)
        self._stack = ExitStack()
        folder.mkdir(exist_ok=True)

    def __enter__(self):
        command = [
            *(installed("valkey-server") / "bin/valkey-server", "--dir", self.folder),
            *("--bind", "127.0.0.1", "--port", self.port, "--appendfsync", "always"),
            *("--repl-diskless-sync-delay", "0", *self.options),
        ]
        log = self.folder.with_suffix(".log")
        self.process = self._stack.enter_context(listening(command, self.port, log))
        self._stack.callback(self.process.kill)
        eventually(lambda: not self.client.info("persistence")["loading"])
        return self

    def __exit__(self, *_):
        self.client.close()
        self._stack.close()

    stop = __exit__

    def do(self, *command):
        return self.client.execute_command(*command)

    def is_idle(self):
        info = self.client.info("persistence")
        return not (info["aof_rewrite_in_progress"] or info["rdb_bgsave_in_progress"])

    def files(self):
        return read_tree(self.folder)


@contextmanager
def cluster(folder):
    """Three primaries, each with a third of the slots."""
    with ExitStack() as stack:
        servers, buses = [], []
        for number in range(3):
            buses.append(free_port())
            options = ("--cluster-enabled", "yes", "--cluster-port", buses[-1], *PERSISTENT)
            options += ("--enable-debug-command", "local")
            server = stack.enter_context(Server(folder / f"node{number}", *options))
            server.do("CLUSTER", "ADDSLOTSRANGE", 5462 * number, min(5462 * number + 5461, 16383))
            server.do("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
            for other, bus in zip(servers, buses, strict=False):
                server.do("CLUSTER", "MEET", "127.0.0.1", other.port, bus)
            servers.append(server)
        eventually(lambda: all(b"state:ok" in each.do("CLUSTER", "INFO") for each in servers))
        yield servers


class Cache(Filled):
    """The keys of a lone server, or of a cluster."""

    def __init__(self, *servers):
        self.servers = servers

    def config(self, **more):
        block = {"kind": "redis", "url": self.servers[0].url, "layout": "mem:{tenant}:{subject}:"}
        return {**block, "purge": True, "tenants": [TENANT], **more}

    def remove(self):
        self.servers[0].stop()

    def exists(self):
        return self.servers[0].process.poll() is None

    def server_of(self, key):
        return self.servers[key_slot(key.encode()) // 5462 if len(self.servers) > 1 else 0]

    def fill(self, notes):
        for note in notes:
            key = f"mem:{note.tenant}:{note.subject}:{note.number}"
            self.server_of(key).client.set(key, note.text)
        for server in self.servers:
            if server.client.config_get("save")["save"]:
                server.client.save()
        return self

    def contents(self):
        return sorted(
            (*key.decode().split(":")[1:3], server.client.get(key).decode())
            for server in self.servers
            for key in server.client.keys("*")
        )

    def decoded(self):
        return b"".join(server.files() for server in self.servers)
