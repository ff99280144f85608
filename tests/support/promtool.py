"""promtool, which conda-forge lacks: the machine's own, else unpacked from Debian's package."""

import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pytest
from filelock import FileLock

# Later releases of Debian moved it into a package of its own.
PACKAGES = "?or(?exact-name(prometheus),?exact-name(promtool))"


def promtool(*arguments, given=None):
    done = subprocess.run([_program(), *arguments], input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@cache
def _program():
    if found := shutil.which("promtool"):
        return found
    if not shutil.which("apt-get"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("promtool is not installed")
    program = Path(tempfile.gettempdir(), f"memwarden-promtool-{os.getuid()}")
    with FileLock(f"{program}.lock"):
        if not program.exists():
            _unpack(program)
    return program


def _unpack(program):
    """With package lists of its own, so it needs no root and installs no service."""
    with tempfile.TemporaryDirectory() as scratch:
        apt = ["apt-get", "-qq", f"-oDir::State::Lists={scratch}", f"-oDir::Cache={scratch}"]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "download", PACKAGES], cwd=scratch, check=True)
        for package in Path(scratch).glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, scratch], check=True)
        Path(scratch, "usr/bin/promtool").rename(program)
