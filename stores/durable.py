"""Changes to files that are whole, or not made, after a crash."""

import os
from pathlib import Path


def replace(path: Path, *, draft: Path) -> None:
    sync(draft)
    draft.replace(path)
    sync(path.parent)


def remove(path: Path) -> None:
    path.unlink()
    sync(path.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
