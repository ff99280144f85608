"""The tests that every memwarden connector must pass."""

# ruff: noqa: E402, F401
import pytest

# Before the imports, so that a failed assertion shows its values.
pytest.register_assert_rewrite(f"{__name__}.connectors")

from .connectors.conformance import AttachedStore, Requests, StoreOfRows, StoreWithReadableFiles
from .connectors.conformance_snapshots import Snapshots, SnapshotsOfFiles
from .support.stores import Filled, Note
from .support.world import TENANT
