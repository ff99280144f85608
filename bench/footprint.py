"""Measures how soon commands answer, and how much memory an idle server holds.

Each figure is set beside its target, and beside a floor measured in the same run.
"""

import os
import platform
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from memwarden import Client

MEMWARDEN = str(Path(sys.executable).with_name("memwarden"))
HELP_TARGET_SECONDS, IDLE_TARGET_MB = 0.5, 300
LIBRARIES, MOST_COST = "import fastapi, sqlalchemy, httpx, typer", 2
COMMANDS = (
    "tenants list",
    "holds list --tenant acme",
    "erasures list --tenant acme",
    "requests list --tenant acme",
)
BARE_SERVER = "import sys, fastapi, uvicorn; uvicorn.run(fastapi.FastAPI(), port=int(sys.argv[2]))"


def median_seconds(*command: str) -> float:
    timings = []
    for _ in range(15):
        started = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        timings.append(time.perf_counter() - started)
    return statistics.median(timings)


@contextmanager
def server(*command: str) -> Iterator[tuple[int, str]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, quiet = f"http://127.0.0.1:{port}", subprocess.DEVNULL
    process = subprocess.Popen([*command, "--port", str(port)], stdout=quiet, stderr=quiet)
    try:
        for _ in range(600):
            with suppress(httpx.ConnectError):
                httpx.get(f"{url}/readyz", timeout=60)
                break
            time.sleep(0.1)
        yield process.pid, url
    finally:
        process.terminate()
        process.wait()


def idle_megabytes(pid: int) -> float:
    time.sleep(3)
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) * 1024 / 1e6


def report(what: str, figure: float, unit: str, target: float, floor: float, of: str) -> bool:
    ratios = f"{figure / target:.2f} of the target, {figure / floor:.1f} times {of}"
    print(f"{what}: {figure:.3g} {unit} ({ratios})")
    return figure < target


def main() -> bool:
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    python = median_seconds(sys.executable, "-c", "pass")
    seconds = median_seconds(MEMWARDEN, "--help")
    met = [report("memwarden --help", seconds, "s", HELP_TARGET_SECONDS, python, "bare Python")]

    with server(sys.executable, "-c", BARE_SERVER) as (pid, _):
        limits = ("MB", IDLE_TARGET_MB, idle_megabytes(pid), "an empty FastAPI server")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([MEMWARDEN, "demo", "--data-dir", folder], check=True, capture_output=True)
        config = ("--config", f"{folder}/memwarden.toml")
        floor = median_seconds(sys.executable, "-c", LIBRARIES)
        for command in COMMANDS:
            seconds = median_seconds(MEMWARDEN, *command.split(), *config)
            met.append(report(command, seconds, "s", MOST_COST * floor, floor, "four libraries"))
        with server(MEMWARDEN, "serve", *config) as (pid, url):
            met.append(report("Idle server", idle_megabytes(pid), *limits))
            with Client(url, Path(folder, "admin.token").read_text()) as admin:
                assert admin.erase("acme", "customer-0001")["status"] == "complete"
            met.append(report("Idle after an erasure", idle_megabytes(pid), *limits))
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
