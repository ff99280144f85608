"""A kind's settings load without its store."""

import subprocess
import sys
from pkgutil import resolve_name

import pytest

from stores.kinds import _BUILT_IN, settings_class
from stores.settings import StoreSettings

CLIENTS = {"boto3", "ladybug", "lance", "plyvel", "psycopg", "pymilvus", "pymysql", "redis"}


def test_no_kinds_settings_load_a_client_library():
    script = (
        "import sys; from stores import kinds\n"
        "for kind in kinds._BUILT_IN: kinds.settings_class(kind)\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "stores.seekdb.settings" in loaded
    assert not CLIENTS.intersection(loaded)


@pytest.mark.parametrize("kind", _BUILT_IN)
def test_each_kind_names_a_factory_that_exists_or_builds_its_store_itself(kind):
    settings = settings_class(kind)
    if hasattr(settings, "factory"):
        assert callable(resolve_name(settings.factory))
    else:
        assert settings.connector is not StoreSettings.connector
