from functools import partial

import pytest

from tests.connectors.conformance import note_measure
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
    return partial(note_measure, record_property)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "measure" in item.fixturenames:
            item.add_marker("measures")


@pytest.fixture(scope="session")
def mem0_applications():
    with mem0.running() as applications:
        yield applications
