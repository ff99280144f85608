"""A replica may have a folder of its own only if no key would be kept in it."""

import shutil

import pytest

from control.base.errors import SetupError
from control.core import replicas, serving_lock
from tests.support.world import TENANT, open_world, refused

pytestmark = pytest.mark.slow


@pytest.fixture
def other(tmp_path):
    (folder := tmp_path / "other").mkdir()
    return folder


def test_local_keys_tie_every_process_to_one_folder(tmp_path, other, urls, monkeypatch):
    monkeypatch.setattr(replicas, "PATIENCE_SECONDS", 0)
    with open_world(tmp_path, **urls) as world:
        world.write()
        with pytest.raises(SetupError, match="root keys are not in"), open_world(other, **urls):
            pass
        shutil.copytree(world.data_dir / "kms", other / "data/kms")
        with serving_lock.serving(world.warden.config, world.warden.data):
            with pytest.raises(SetupError, match="another data folder"), open_world(other, **urls):
                pass
            with open_world(tmp_path, **urls) as beside:
                assert beside.texts("tea") == {"Likes green tea"}
    with open_world(other, **urls) as moved:
        assert moved.texts("tea") == {"Likes green tea"}


def test_keys_that_were_rotated_to_vault_free_the_replicas_of_the_folder(
    tmp_path, other, urls, vault
):
    def assert_needs_the_folder():
        with pytest.raises(SetupError, match="root keys are not in"), open_world(other, **far):
            pass

    far = {"kms": vault.settings(), **urls}
    with open_world(tmp_path, **urls) as world:
        world.write()
    with open_world(tmp_path, **far) as world:
        assert_needs_the_folder()
        world.admin.rotate_signing_key()
        assert_needs_the_folder()
        world.admin.rotate_key(TENANT)
    shutil.rmtree(world.data_dir)
    with open_world(other, **far) as world:
        assert world.texts("tea") == {"Likes green tea"}
        with refused(422, "invalid_request"):
            world.admin.create_tenant_with_key("stray", provider="local")
    assert not (other / "data/kms").exists()
