"""Third-party systems, each in a pinned environment of its own, run where only loopback exists.

A system's pins are in tests/layers/SYSTEM.txt, complete, as `uv pip compile` writes them.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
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
