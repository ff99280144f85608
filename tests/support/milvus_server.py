"""The real Milvus server in PyPI's `milvus` package.

It binds nine ports on every interface, so it runs in a network namespace that has only loopback.
This file is also the program inside, which relays to the server from one socket made outside.
"""

import asyncio
import os
import runpy
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock

VERSION = "2.3.5"
ROOT_TOKEN = "root:Milvus"  # the account that a new server has
PACKAGE = Path(tempfile.gettempdir(), f"memwarden-milvus-{os.getuid()}-{VERSION}")
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
SETTINGS = {
    "proxy.timeTickInterval": 20,  # a strong read waits for the next tick
    "queryCoord.checkInterval": 200,
    "queryCoord.distPullInterval": 100,
    "dataCoord.segment.assignmentExpiration": 200,
    "dataCoord.compaction.enableAutoCompaction": "false",  # so a test sees whose doing it is
    "dataCoord.gc.interval": 2,  # hours, by default
    "dataCoord.gc.dropTolerance": 1,
    "rootCoord.dmlChannelNum": 2,
}
UNLISTED_SETTINGS = {"DATACOORD_COMPACTION_CHECK_INTERVAL": "1"}  # not in the config template


@contextmanager
def real_milvus(authentication=False, folder=None):
    """Yields the server's URI. Its `data` and `logs` go under `folder`, if one is given."""
    _install()
    with (
        tempfile.TemporaryDirectory(prefix="memwarden-milvus-") as scratch,
        socket.create_server(("127.0.0.1", 0)) as door,
    ):
        home = Path(folder or scratch)
        (home / "bin").symlink_to(PACKAGE / "bin")
        inside = [sys.executable, "-P", __file__, home, door.fileno(), int(authentication)]
        with subprocess.Popen(
            [*ISOLATED, *map(str, inside)],
            env={**os.environ, "PYTHONPATH": str(PACKAGE), **UNLISTED_SETTINGS},
            pass_fds=[door.fileno()],
            stdin=subprocess.PIPE,  # when it closes, everything in the namespace ends
            stdout=subprocess.PIPE,
        ) as process:
            assert process.stdout.readline() == b"ready\n", "the Milvus server did not start"
            yield f"http://127.0.0.1:{door.getsockname()[1]}"


def _install():
    with FileLock(f"{PACKAGE}.lock"):
        if not (PACKAGE / ".installed").exists():
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade"]
            subprocess.run([*pip, "--target", PACKAGE, f"milvus=={VERSION}"], check=True)
            unpack = "import milvus; milvus._initialize_data_files('.')"
            subprocess.run([sys.executable, "-c", unpack], cwd=PACKAGE, check=True)
            (PACKAGE / ".installed").touch()


async def _serve(home, door, authentication):
    import milvus

    relay = runpy.run_path(Path(__file__).with_name("relay.py"))["relay"]
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    server = milvus.MilvusServer()
    server.set_base_dir(home)
    for key, value in {**SETTINGS, "authorization_enabled": authentication}.items():
        server.config.set(key, value)
    server.start()
    await asyncio.start_server(partial(relay, server.listen_port), sock=door)
    print("ready", flush=True)
    await asyncio.to_thread(sys.stdin.read)
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(_serve(sys.argv[1], socket.socket(fileno=int(sys.argv[2])), sys.argv[3] == "1"))
