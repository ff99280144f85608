"""Third-party systems, each in a pinned environment of its own, run where only loopback exists.

A system's pins are in tests/layers/SYSTEM.txt, complete, as `uv pip compile` writes them.
"""

import hashlib
import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from filelock import FileLock

from tests.support.processes import BIN, ROOT

PINS = ROOT / "tests/layers"
ISOLATED = [
    *("unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"),
    *("sh", "-c", 'ip link set lo up && exec "$@"', "sh"),
]
QUIET = {
    "ANONYMIZED_TELEMETRY": "False",
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "MEM0_TELEMETRY": "False",
    "OPENAI_API_KEY": "unused",
    "TELEMETRY_DISABLED": "1",
}


@cache
def python_of(system):
    """The interpreter of the system's environment, which is installed once for the machine."""
    pins = PINS / f"{system}.txt"
    pinned = hashlib.sha256(pins.read_bytes() + sys.version.encode()).hexdigest()
    prefix = Path(tempfile.gettempdir(), f"memwarden-{system}-{os.getuid()}-{pinned[:8]}")
    python = prefix / "bin/python"
    with FileLock(f"{prefix}.lock"):
        if not (prefix / ".installed").exists():
            uv = [BIN / "uv", "--quiet", "--no-config"]
            subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, prefix], check=True)
            subprocess.run([*uv, "pip", "sync", "--python", python, pins], check=True)
            (prefix / ".installed").touch()
    return python


def environment(system, home, **variables):
    """Nothing of the caller's is passed on but its PATH: no key, proxy or import path."""
    path = f"{python_of(system).parent}{os.pathsep}{os.environ['PATH']}"
    given = {name: str(value) for name, value in variables.items()}
    return {"PATH": path, "HOME": str(home), "LANG": "C.UTF-8", **QUIET, **given}


def run(system, *arguments, stdin="", **variables):
    """Runs `python ARGUMENTS` to its end and returns what it printed."""
    with tempfile.TemporaryDirectory(prefix="memwarden-home-") as home:
        done = subprocess.run(
            [*ISOLATED, python_of(system), *map(str, arguments)],
            env=environment(system, home, **variables),
            cwd=home,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=900,
        )
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def served(system, command, ports, log, **variables):
    """Runs a server, and yields for each of its `ports` the port outside that leads to it.

    The system's programs are on its PATH. Whatever the command starts ends with the block.
    """
    doors = [socket.create_server(("127.0.0.1", 0)) for _ in ports]
    routes = ",".join(f"{door.fileno()}:{port}" for door, port in zip(doors, ports, strict=True))
    relay = [sys.executable, "-I", Path(__file__).with_name("relay.py"), routes]
    with (
        tempfile.TemporaryDirectory(prefix="memwarden-home-") as home,
        log.open("ab") as output,
        subprocess.Popen(
            [*ISOLATED, *map(str, [*relay, *command])],
            env=environment(system, home, **variables),
            cwd=home,
            pass_fds=[door.fileno() for door in doors],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
        ) as process,
    ):
        outside = [door.getsockname()[1] for door in doors]
        for door in doors:
            door.close()
        assert process.stdout.readline() == b"ready\n", log.read_text()
        yield outside


@contextmanager
def client(system, script, home, *, isolated=False, **variables):
    """Yields a way to call a script's functions. Unless `isolated`, it shares the tests' network,
    which is only for a library that connects to nothing but the database that it is given."""
    with subprocess.Popen(
        [*(ISOLATED if isolated else ()), python_of(system), "-IWignore", PINS / script],
        env=environment(system, home, **variables),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def call(name, *arguments, **options):
            print(json.dumps([name, arguments, options]), file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
            assert "error" not in answer, answer["error"]
            return answer["result"]

        yield call
