"""Servers from conda-forge, installed once for the machine."""

import hashlib
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from filelock import FileLock

from tests.support.processes import ROOT
from tools.conda import VERSIONS


@cache
def installed(*names):
    """The prefix that holds these packages. It lies where a server's own user can enter it."""
    pinned = hashlib.sha256(repr([(name, VERSIONS[name]) for name in names]).encode()).hexdigest()
    prefix = Path(tempfile.gettempdir(), f"memwarden-{names[0]}-{os.getuid()}-{pinned[:8]}")
    with FileLock(f"{prefix}.lock"):
        if not (prefix / ".installed").exists():
            install = [sys.executable, "-m", "tools.conda", prefix, *names]
            # py-rattler can crash on a loaded machine, and installing again is harmless.
            tries = (subprocess.run(install, cwd=ROOT, umask=0o022) for _ in range(2))
            assert any(each.returncode == 0 for each in tries)
            (prefix / ".installed").touch()
    return prefix
