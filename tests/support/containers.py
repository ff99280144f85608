"""Runs a container's command as a plain process, with its mounts in a folder and on loopback."""

import os
import re
import subprocess
from contextlib import contextmanager

from tests.support.processes import BIN, ROOT, listening

PROGRAMS = {
    "memwarden": BIN / "memwarden",
    "python": BIN / "python",
    "opa": ROOT / ".tools/bin/opa",
}


class Machine:
    def __init__(self, folder, addresses):
        self.folder, self.addresses = folder, {"0.0.0.0": "127.0.0.1", **addresses}

    def translate(self, text, mounts=None):
        places = {**self.addresses, **(mounts or {})}
        known = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
        return re.sub(rf"(?<![\w-])({known})", lambda found: str(places[found[0]]), text)

    def volume(self, name, files=None):
        folder = self.folder / "volumes" / name
        folder.mkdir(parents=True, exist_ok=True)
        for file, text in (files or {}).items():
            (folder / file).write_text(text)
        return folder

    def run(self, *container):
        command, options = self._process(*container)
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
        assert done.returncode == 0, done.stderr

    @contextmanager
    def start(self, port, *container):
        command, options = self._process(*container)
        with listening(command, port, self.folder / f"{container[0]}.log", **options) as process:
            yield process

    def _process(self, program, arguments, variables, mounts):
        """Its home and working folder are `root`, which a read-only root would leave empty."""
        root = self.volume("root")
        given = {name: self.translate(value, mounts) for name, value in variables.items()}
        command = [PROGRAMS[program], *(self.translate(each, mounts) for each in arguments)]
        return command, {"env": {**os.environ, "HOME": str(root), **given}, "cwd": root}
