import pytest

from tests.support import postgresql


@pytest.fixture
def urls(postgresql_server):
    keys = ("database_url", "key_store_url")
    return {key: postgresql.new_own_database(postgresql_server) for key in keys}
