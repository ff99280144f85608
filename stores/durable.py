"""Changes to files that are whole, or not made, after a crash."""

import os
from pathlib import Path


def replace(path: Path, *, draft: Path) -> None:
    _sync(draft)
    draft.replace(path)
    _sync(path.parent)


def remove(path: Path) -> None:
    path.unlink()
    _sync(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
