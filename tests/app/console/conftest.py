import pytest

from tests.app.console.scene import staged


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    with staged(tmp_path_factory.mktemp("scene")) as made:
        yield made
