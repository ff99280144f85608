import json
from functools import partial

import pytest

from tests.erase.crosscheck.conftest import Operator
from tests.support import mem0, rehearsal
from tests.support.world import by_store, open_world


@pytest.fixture
def erase(tmp_path):
    """Erases from one store through the whole service, and gives that store's verdict."""

    def run(config, *subjects, **options):
        with open_world(tmp_path, {"store": config}) as world:
            return by_store(world.erase(*subjects, **options))["store"]

    return run


@pytest.fixture
def rehearse(tmp_path):
    """As `erase`, after a dry run that must show the same hits."""
    return partial(rehearsal.rehearsed, tmp_path)


@pytest.fixture
def operator(tmp_path):
    return Operator(tmp_path)


@pytest.fixture
def measure(record_property):
    """Notes a store's verdict, and what its own delete left of all that was there."""

    def note(kind, state, left=None, of=None, unit="records"):
        record_property("measured", json.dumps([kind, state, left, of, unit]))

    return note


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "measure" in item.fixturenames:
            item.add_marker("measures")


@pytest.fixture(scope="session")
def mem0_applications():
    with mem0.running() as applications:
        yield applications
