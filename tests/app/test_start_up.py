"""A command loads only what it needs, and still finds all that it calls."""

import subprocess
import sys
from pathlib import Path

import pytest
from alembic.script import ScriptDirectory

import control
from control.app.routes import MODULES, routes_about, topic_of
from control.core.migrations.chains import alembic_config
from control.core.migrations.versions import head


def test_every_router_is_listed():
    root = Path(control.__file__).parent
    having = (each for each in root.rglob("*.py") if "= APIRouter(" in each.read_text())
    assert {".".join(e.relative_to(root).with_suffix("").parts) for e in having} == set(MODULES)


def test_each_route_is_loaded_for_its_own_topic():
    routes = routes_about()
    assert len(routes) > 100
    for route in routes:
        assert any(each is route for each in routes_about([topic_of(route.path)])), route.path


@pytest.mark.parametrize("chain", ["data", "keys"])
def test_the_newest_version_is_alembics_own(chain):
    assert head(chain) == ScriptDirectory.from_config(alembic_config(chain)).get_current_head()


def test_listing_tenants_loads_no_heavy_library(embedded):
    script = (
        "import atexit, sys; from control.app.main import start\n"
        "atexit.register(lambda: print(*sys.modules)); start()"
    )
    command = [sys.executable, "-c", script, "tenants", "list", "--data-dir", embedded.data_dir]
    subprocess.check_output(
        command
    )  # the first start after a tenant's creation replays its journal
    loaded = set(subprocess.check_output(command, text=True).split())
    assert {"acme", "sqlalchemy"} <= loaded
    assert sorted(loaded & {"alembic", "boto3", "numpy", "wasmtime", "erase.workflow"}) == []
