import pytest

from tests.support.applications import Memo, Table, attached

START = {
    1: Memo("Refunds go to the card"),
    2: Memo("Has a knee operation"),
    3: Memo("Likes green tea", "bob"),
    4: Memo("Another tenant's note", "bob", tenant="acme-corp"),
}


@pytest.fixture
def site(tmp_path):
    """A SQLite table, attached to an installation on SQLite."""
    with attached(tmp_path, Table(tmp_path).fill(START)) as opened:
        yield opened


@pytest.fixture
def either(tmp_path, databases):
    """The same, with the installation on each of the two databases."""
    with attached(tmp_path, Table(tmp_path).fill(START), **databases()) as opened:
        yield opened


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("control.recovery.store_snapshots.sealing.BATCH_RECORDS", 2)
