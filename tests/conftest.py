import gc
import os
import random
import shlex
import sys
import traceback
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, settings
from sqlalchemy import Engine, event

from control.app.main import main
from tests.support import postgresql
from tests.support.oidc import issuer
from tests.support.world import open_world

pytest.register_assert_rewrite("tests.connectors.conformance")
os.environ |= {"GRPC_VERBOSITY": "NONE", "AWS_EC2_METADATA_DISABLED": "true"}
os.environ |= {"AWS_ACCESS_KEY_ID": "testkey", "AWS_SECRET_ACCESS_KEY": "testsecret123"}
for _name in [name for name in os.environ if name.startswith("MEMWARDEN_")]:
    if _name != "MEMWARDEN_TEST_DATA":
        del os.environ[_name]
# Tests read the verdict on a store that failed, which a retry would replace at any moment.
os.environ["MEMWARDEN_ERASURE_RETRY_SECONDS"] = "0"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@event.listens_for(Engine, "before_execute")
def _refuse_what_a_restore_would_undo(_db, statement, _rows, _row, options):
    """Whatever the test, the service must change a journalled table through the journal."""
    if getattr(statement, "is_dml", False) and getattr(statement.table, "info", {}).get(
        "journalled"
    ):
        callers = (frame.f_globals["__name__"] for frame, _ in traceback.walk_stack(None))
        assert options.get("journalled") or not any(each.startswith("control.") for each in callers)


def pytest_collection_finish():
    gc.freeze()  # or every collection walks all that the tests have imported
    gc.set_threshold(100_000, 3, 10)  # by default, collections take a fifth of the run


@pytest.fixture(autouse=True)
def calls_under_a_lock(monkeypatch):
    """Fails any test in which OPA, a KMS, a model or a store is called under a write lock. They
    are noted and not raised, since callers turn any exception into a refusal."""
    calls = []
    monkeypatch.setattr(
        "control.base.outside.called_under_lock",
        lambda name: calls.append(f"{name}:\n{''.join(traceback.format_stack(limit=25))}"),
    )
    yield calls
    assert not calls, f"Called under a write lock: {calls[0]}"


@pytest.fixture(scope="session")
def postgresql_server():
    with postgresql.running() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def databases(request):
    """Makes the settings for a new pair of databases."""
    if request.param == "sqlite":
        return dict
    server = request.getfixturevalue("postgresql_server")
    return lambda: {
        key: postgresql.new_own_database(server) for key in ("database_url", "key_store_url")
    }


@pytest.fixture
def days_pass(monkeypatch):
    """Moves the service's clock forward."""
    passed = []
    monkeypatch.setattr(
        "control.base.clock.now", lambda: datetime.now(UTC) + timedelta(sum(passed))
    )
    return passed.append


@pytest.fixture
def world(tmp_path, databases):
    """An installation on each of the two databases."""
    with open_world(tmp_path, **databases()) as opened:
        yield opened


@pytest.fixture
def embedded(tmp_path):
    """An installation on SQLite, for what is about its files or about no database at all."""
    with open_world(tmp_path) as opened:
        yield opened


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["memwarden", *shlex.split(line)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return exit_.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def idp():
    with issuer() as provider:
        yield provider


@pytest.fixture
def rng():
    return random.Random(1)
