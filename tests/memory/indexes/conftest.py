from contextlib import closing

import pytest

from tests.support import postgresql
from tests.support.embedding import model_server
from tests.support.indexes import Collections, Tables, milvus_lite


@pytest.fixture(scope="session")
def lite_server(tmp_path_factory):
    with milvus_lite(tmp_path_factory.mktemp("milvus-lite")) as url:
        yield url


@pytest.fixture
def model():
    with model_server() as server:
        server.synonyms = {"automobile": "car"}
        yield server


@pytest.fixture
def tables(postgresql_server):
    with closing(Tables(postgresql.new_database(postgresql_server))) as opened:
        yield opened


@pytest.fixture(params=["pgvector", pytest.param("milvus", marks=pytest.mark.slow)])
def outside(request):
    if request.param == "pgvector":
        yield request.getfixturevalue("tables")
        return
    with closing(Collections(request.getfixturevalue("lite_server"))) as opened:
        yield opened


@pytest.fixture
def indexed(tmp_path, outside, model):
    with outside.world(tmp_path, model, candidates=2) as world:
        yield world
