import pytest

from tests.support import postgresql
from tests.support.kms import running_vault


@pytest.fixture
def urls(postgresql_server):
    keys = ("database_url", "key_store_url")
    return {key: postgresql.new_own_database(postgresql_server) for key in keys}


@pytest.fixture(scope="package")
def vault(tmp_path_factory):
    with running_vault(tmp_path_factory.mktemp("vault")) as server:
        yield server
