import pytest

from tests.support import mem0
from tests.support.world import by_store, open_world


@pytest.fixture
def erase(tmp_path):
    """Erases from one store through the whole service, and gives that store's verdict."""

    def run(config, *subjects, **options):
        with open_world(tmp_path, {"store": config}) as world:
            return by_store(world.erase(*subjects, **options))["store"]

    return run


@pytest.fixture(scope="session")
def mem0_applications():
    with mem0.running() as applications:
        yield applications
