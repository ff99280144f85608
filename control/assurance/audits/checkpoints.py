"""Keeps signed checkpoints in a folder or a bucket. They are only ever added.

A file's name gives the size and the root that it signs, so one listing says what the log must be.
"""

import re
from pathlib import Path
from typing import NamedTuple

from control.core.audit_log.places import place_of
from control.core.settings.audits import PlaceSettings

MAX_NOTE_BYTES = 64 * 1024
_NAME = re.compile(r"([0-9]{12})-([0-9a-f]{64})\.checkpoint")


class Head(NamedTuple):
    size: int
    root: bytes

    @property
    def name(self) -> str:
        return f"{self.size:012}-{self.root.hex()}.checkpoint"


class Shelf:
    """One tenant's checkpoints. Every failure is a StoreError."""

    def __init__(self, settings: PlaceSettings, base: Path, tenant: str) -> None:
        self._place, self._tenant = place_of(settings, base, "checkpoints"), tenant

    def heads(self) -> set[Head]:
        matches = filter(None, map(_NAME.fullmatch, self._place.names(self._tenant)))
        return {Head(int(each[1]), bytes.fromhex(each[2])) for each in matches}

    def read(self, head: Head) -> str:
        return self._place.read(self._tenant, head.name, MAX_NOTE_BYTES).decode(errors="replace")

    def add(self, head: Head, note: str) -> None:
        self._place.write(self._tenant, head.name, note.encode())
