import json
import tomllib

import pytest

from tests.erase.crosscheck.conftest import db, postgres, sqlite

__all__ = ["db", "postgres", "sqlite"]


@pytest.fixture
def init(run):
    def initialised(*addresses, tenant="acme", status=0):
        given = " ".join(map(str, addresses))
        done = run(f"init --tenant {tenant} --from {given} --purge --yes --json")
        assert done[0] == status, done
        return json.loads(done[1])

    return initialised


@pytest.fixture
def inspect(run):
    def proposed(address):
        """The config that is printed, and the notes beside it."""
        _, printed, notes = run(f"stores inspect {address} --tenant acme")
        return {"stores": {}, "links": {}} | tomllib.loads(printed), notes

    return proposed


@pytest.fixture
def erase(run):
    def erased(who, tenant="acme"):
        _, printed, errors = run(f"erase --tenant {tenant} {who} --yes --json")
        assert printed, errors
        return json.loads(printed)["status"]

    return erased
