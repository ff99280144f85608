"""Lets whichever worker is scraped answer with the counts of all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"  # prometheus-client reads it when it is imported


@contextmanager
def shared_counts() -> Iterator[None]:
    """For the workers that start within. The folder is new, so no earlier server's counts add."""
    with TemporaryDirectory(prefix="memwarden-metrics-") as folder:
        os.environ[FOLDER_VARIABLE] = folder
        try:
            yield
        finally:
            del os.environ[FOLDER_VARIABLE]
