import pytest

from tests.support.audits import receiving
from tests.support.stores import SqliteTable, notes_of
from tests.support.world import open_world


@pytest.fixture
def table(tmp_path):
    return SqliteTable(tmp_path).fill(notes_of("bob", "alice"))


@pytest.fixture
def attached(tmp_path, table):
    with open_world(tmp_path, {"notes": table.config()}) as world:
        yield world


@pytest.fixture
def receiver():
    with receiving() as opened:
        yield opened
