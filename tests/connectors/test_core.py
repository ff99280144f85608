"""A connector that has the core of the contract, and no capability."""

import json
from contextlib import nullcontext

import pytest

from stores import kinds
from stores.contract import Reading, Record, Store
from stores.settings import StoreSettings
from tests.support.world import TENANT


class BareSettings(StoreSettings):
    factory = f"{__name__}:BareStore"


class BareStore(Store):
    def __init__(self, settings, base):
        self.file = base / "owners.json"

    def _session(self):
        return nullcontext()

    def _verify(self, person, saved_ids):
        records = [Record(*each) for each in json.loads(self.file.read_text()).items()]
        owned = [each for each in records if each.subject in person.subjects]
        return Reading(owned, [each for each in records if each.id in saved_ids], [])

    def _delete(self, person):
        owners = json.loads(self.file.read_text()).items()
        self.file.write_text(json.dumps({k: v for k, v in owners if v not in person.subjects}))


@pytest.mark.parametrize("purge", [False, True])
def test_it_erases_and_neither_claims_nor_advises_a_purge(erase, tmp_path, monkeypatch, purge):
    monkeypatch.setitem(kinds._BUILT_IN, "bare", f"{__name__}:BareSettings")
    (tmp_path / "owners.json").write_text(json.dumps({"1": "alice", "2": "bob"}))
    verdict = erase({"kind": "bare", "tenants": [TENANT], "purge": purge}, "alice")
    assert (verdict["state"], verdict["found"], verdict["remaining"]) == ("deleted", 1, 0)
    assert BareStore.leftovers in verdict["detail"]
    assert "purge = true" not in verdict["detail"]
    assert json.loads((tmp_path / "owners.json").read_text()) == {"2": "bob"}
