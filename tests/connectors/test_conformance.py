"""The conformance suite on the stores that need no server."""

import pytest

from control.erasures.governed.ledger import LedgerStore
from tests.connectors.conformance import AnyStore, AttachedStore, StoreWithReadableFiles, UnderTest
from tests.support.stores import Folder, MilvusJson, MilvusLite, SqliteFts, SqliteJson, SqliteTable
from tests.support.world import TENANT, body, open_world


class TestEmbeddedStoresOfRows(StoreWithReadableFiles):
    @pytest.fixture(
        params=[
            *(SqliteTable, SqliteJson, MilvusLite),
            *(pytest.param(kind, marks=pytest.mark.slow) for kind in (SqliteFts, MilvusJson)),
        ]
    )
    def store(self, request, tmp_path):
        return request.param(tmp_path)


class TestFolder(AttachedStore):
    @pytest.fixture
    def store(self, tmp_path):
        return Folder(tmp_path)


class Ledger(UnderTest):
    name, best = "ledger", "purged"

    def __init__(self, folder):
        self.folder = folder

    def fill(self, notes):
        self.notes, self.tenants = notes, sorted({TENANT, *(note.tenant for note in notes)})
        with self.open() as world:
            for tenant in self.tenants:
                writes = [body(n.text, n.subject) for n in notes if n.tenant == tenant]
                world.add_tenant(tenant).client.remember_many(writes)

    def open(self):
        return open_world(self.folder)

    def contents(self):
        with self.open() as world:
            agents = {tenant: world.add_tenant(tenant) for tenant in self.tenants}
            owners = {(note.tenant, note.subject) for note in self.notes}
            return sorted((t, s, text) for t, s in owners for text in agents[t].texts("note", s))

    def connector_class(self):
        return LedgerStore


class TestLedger(AnyStore):
    @pytest.fixture
    def it(self, tmp_path):
        return Ledger(tmp_path)
