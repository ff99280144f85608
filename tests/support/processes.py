"""Runs the installed command, and real servers on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[2]


def memwarden(*arguments, cwd=None, **variables):
    return subprocess.run(
        [BIN / "memwarden", *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **variables},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(check, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


@contextmanager
def listening(command, port, log, **options):
    def is_up():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with log.open("ab") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, **options)
    try:
        eventually(is_up)
        yield process
    finally:
        process.terminate()
        process.wait(60)


@contextmanager
def serving(config, *arguments, **variables):
    """Yields the server's URL. Its output goes to server.log beside the config."""
    port = free_port()
    command = [BIN / "memwarden", "serve", "--config", config, "--port", port, *arguments]
    with listening(command, port, config.parent / "server.log", env={**os.environ, **variables}):
        url = f"http://127.0.0.1:{port}"
        httpx.get(f"{url}/healthz", timeout=120)  # it listens before it has loaded the detectors
        yield url
