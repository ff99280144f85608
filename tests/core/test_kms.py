"""Tenants' keys at AWS KMS, played by moto, and at a real Vault."""

import re
import socket
from datetime import UTC, datetime, timedelta

import pytest
from moto.core import DEFAULT_ACCOUNT_ID
from moto.kms.models import kms_backends

from control.access.tenant_keys import lifecycle
from control.access.tenant_keys.status import shredding_remark
from control.app.local import open_local
from control.base.errors import Problem
from control.core.settings.config import load_config
from memwarden import ApiError, Client
from tests.support.kms import (
    REGION,
    copy_key_store,
    key_in_copy,
    query,
    running_moto,
    running_vault,
)
from tests.support.processes import ROOT, free_port
from tests.support.stores import SqliteTable
from tests.support.world import TENANT, open_world, refused, write_config

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("kms")]


@pytest.fixture(scope="module")
def aws():
    with running_moto() as server:
        yield server


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    with running_vault(tmp_path_factory.mktemp("vault")) as server:
        yield server


@pytest.fixture(params=["aws", "vault"])
def kms(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def remote(tmp_path, kms):
    with open_world(tmp_path, kms=kms.settings()) as world:
        yield world


def test_an_old_copy_of_the_key_store_ends_with_the_old_kms_key(remote, kms, tmp_path):
    remote.write()
    remote.write("Bob likes tea", subject="bob")
    old, copy = remote.admin.key(TENANT)["key_id"], copy_key_store(remote, tmp_path / "copy.db")
    remote.erase("alice")
    assert key_in_copy(remote, copy, "alice")
    assert kms.works(old)

    new = remote.admin.rotate_key(TENANT)["key_id"]

    with pytest.raises(Problem, match="KMS"):
        key_in_copy(remote, copy, "alice")
    assert (kms.works(old), kms.works(new)) == (False, True)
    assert remote.texts("tea", subject="bob") == {"Bob likes tea"}
    assert not (remote.data_dir / "kms").exists()


def test_a_wrapped_key_opens_only_in_its_own_context_and_under_its_own_key(remote, kms):
    provider = remote.warden.key_store.kms.named("far")
    made, brought = provider.create_key(), kms.own_key()
    for key_id, another in ((made, brought), (brought, made)):
        wrapped = provider.wrap(key_id, b"secret", ("tenant key", "acme"))
        with pytest.raises(Problem, match="refused"):
            provider.unwrap(key_id, wrapped, ("tenant key", "globex"))
        assert provider.unwrap(key_id, wrapped, ("tenant key", "acme")) == b"secret"
        with pytest.raises(Problem, match="refused"):
            provider.unwrap(another, wrapped, ("tenant key", "acme"))


def test_a_destroyed_key_is_not_made_again_by_using_it(remote, kms):
    key_id = remote.admin.destroy_key(TENANT, confirm=TENANT)["key_id"]
    with pytest.raises(Problem):
        remote.warden.key_store.kms.named("far").wrap(key_id, b"secret", ())
    assert not kms.works(key_id)


def test_a_folder_opens_after_the_default_changes_and_a_rotation_moves_the_tenant(tmp_path, kms):
    with open_world(tmp_path) as world:
        world.write()
        world.admin.create_tenant_with_key("staying", provider="local")
    with open_world(tmp_path, kms=kms.settings()) as world:
        assert world.texts("tea")
        assert world.admin.key(TENANT)["provider"] == "local"
        assert world.admin.rotate_key(TENANT)["provider"] == "far"
        assert world.admin.rotate_key("staying")["provider"] == "local"
        assert world.texts("tea")
    with open_local(load_config(write_config(tmp_path))) as local:
        assert "does not declare" in local.client().key(TENANT)["detail"]
        assert local.erase("staying", "alice")["status"] == "complete"


def test_a_brought_key_is_never_disabled_or_deleted_at_its_kms(remote, kms):
    admin, first, second = remote.admin, kms.own_key(), kms.own_key()
    admin.create_tenant_with_key("globex", provider="far", key_id=first)
    agent = remote.add_tenant("globex")
    agent.write()
    with remote.warden.read("globex") as tx:
        assert "its owner has deleted" in shredding_remark(tx)
    with refused(409, "key_brought"):
        admin.rotate_key("globex")
    assert admin.rotate_key("globex", provider="far", key_id=second)["key_id"] == second
    assert agent.texts("tea")
    assert admin.disable_key("globex")["state"] == "disabled"
    ended = admin.destroy_key("globex", confirm="globex")
    assert [ended["state"], *(k["state"] for k in ended["retired"])] == ["released", "kept", "kept"]
    assert (kms.works(first), kms.works(second)) == (True, True)


def test_nobody_brings_a_key_that_serves_something_else(remote, kms):
    admin, spare = remote.admin, kms.own_key()
    admin.create_tenant_with_key("globex", provider="far", key_id=(once := kms.own_key()))
    others = admin.rotate_key("globex", provider="far")["key_id"]
    [(signing,)] = query(remote.data_dir / "keys.db", "SELECT kms_key_id FROM signing_keys")
    for key_id in (others, signing, once, admin.key(TENANT)["key_id"]):
        with refused(409, "key_in_use"):
            admin.rotate_key(TENANT, provider="far", key_id=key_id)
    for key_id in ("no-such-key", f"../keys/{spare}"):
        with refused(422, "invalid_request"):
            admin.rotate_key(TENANT, provider="far", key_id=key_id)
    token = admin.create_token(TENANT, name="a", role="admin")["token"]
    own_admin = Client(token=token, transport=remote.local)
    for choice in ({"provider": "far", "key_id": spare}, {"provider": "local"}):
        with refused(403, "role_forbidden"):
            own_admin.rotate_key(TENANT, **choice)
    own_admin.rotate_key(TENANT)
    own_admin.destroy_key(TENANT, confirm=TENANT)
    assert all(map(kms.works, (others, signing, once, spare)))


def test_a_key_is_known_under_its_alias_and_one_for_signing_will_not_do(tmp_path, aws):
    with open_world(tmp_path, kms=aws.settings()) as world:
        arn = world.admin.key(TENANT)["key_id"]
        aws.client.create_alias(AliasName="alias/acme", TargetKeyId=arn)
        for name in ("alias/acme", arn.rpartition("/")[2]):
            with refused(409, "key_in_use"):
                world.admin.create_tenant_with_key("globex", provider="far", key_id=name)
        signing = aws.own_key(KeySpec="ECC_NIST_P256", KeyUsage="SIGN_VERIFY")
        with refused(422, "invalid_request"):
            world.admin.create_tenant_with_key("globex", provider="far", key_id=signing)


def test_a_deletion_at_aws_is_pending_with_its_date_until_it_is_done(tmp_path, aws):
    with open_world(tmp_path, kms=aws.settings()) as world:
        admin = world.admin
        with world.warden.read(TENANT) as tx:
            assert "waiting period of 7 days" in shredding_remark(tx)
        ended = admin.destroy_key(TENANT, confirm=TENANT)
        arn, date = ended["key_id"], datetime.fromisoformat(ended["deletion_date"])
        assert (ended["state"], date) == ("pending_deletion", aws.describe(arn)["DeletionDate"])
        assert round((date - datetime.now(UTC)) / timedelta(days=1)) == 7
        assert "destroyed" not in str([ended, world.events()])

        aws.client.cancel_key_deletion(KeyId=arn)
        assert admin.key(TENANT)["state"] == "released"
        assert admin.destroy_key(TENANT, confirm=TENANT)["state"] == "pending_deletion"

        del kms_backends[DEFAULT_ACCOUNT_ID][REGION].keys[arn.rpartition("/")[2]]
        assert admin.key(TENANT)["retired"][0]["state"] == "missing"  # before its date
        query(world.data_dir / "keys.db", "UPDATE retired_keys SET deletion_date = '2020-01-01'")
        assert admin.key(TENANT)["state"] == "destroyed"
        lifecycle.finish(world.warden, TENANT)
        assert world.events()[-1]["facts"]["state"] == "destroyed"


def test_a_disable_reaches_aws_and_a_change_made_there_holds_once_the_cache_ends(tmp_path, aws):
    with open_world(tmp_path, kms=aws.settings(cache_seconds=900)) as world:
        world.write()
        arn = world.admin.disable_key(TENANT)["key_id"]
        assert not aws.works(arn)
        world.admin.enable_key(TENANT)
        assert aws.works(arn)

        aws.client.schedule_key_deletion(KeyId=arn)
        assert world.texts("tea")
        assert world.admin.key(TENANT)["state"] == "pending_deletion"
        with refused(503, "key_unavailable"):
            world.admin.rotate_key(TENANT)
        cache = world.warden.key_store._cache
        cache.expire(cache.timer() + 900)
        with refused(503, "key_unavailable"):
            world.recall("tea")


def test_a_kms_that_hangs_is_waited_for_once_and_stops_only_its_own_tenants(tmp_path, kms):
    with open_world(tmp_path, kms=kms.settings(default="local")) as world:
        world.admin.create_tenant_with_key("globex", provider="far")
        world.admin.declare_purpose("globex", "support", basis="contract")  # or the start would ask
    with socket.create_server(("127.0.0.1", 0)) as silent:
        down = kms.settings(default="local", timeout_seconds=0.2, pause_seconds=300)
        down = at_port(down, silent.getsockname()[1])
        with open_world(tmp_path, kms=down) as world:
            details = []
            for _ in range(2):
                with pytest.raises(ApiError) as caught:
                    world.erase("alice", tenant="globex")
                assert (caught.value.status, caught.value.code) == (503, "key_unavailable")
                details.append(str(caught.value))
            assert "cannot be reached" in details[0]
            assert "was down a moment ago" in details[1]
            assert world.write()["id"]
            assert world.admin.key("globex")["state"] == "unavailable"
            assert world.admin.destroy_key("globex", confirm="globex")["state"] == "destroying"
    with open_world(tmp_path, kms=kms.settings(default="local")) as world:
        key_id = world.admin.key("globex")["key_id"]
        assert kms.works(key_id)
        lifecycle.finish(world.warden, "globex")
        assert not kms.works(key_id)


def at_port(settings, port):
    kind, key = ("aws", "endpoint_url") if "aws" in settings else ("vault", "url")
    return {**settings, kind: {"far": {**settings[kind]["far"], key: f"http://127.0.0.1:{port}"}}}


def test_a_new_tenant_whose_kms_is_down_does_not_stop_the_start(tmp_path):
    with open_world(tmp_path):
        pass
    stores = {"notes": {**SqliteTable(tmp_path).config(), "tenants": ["globex"]}}
    vault = {"far": {"url": f"http://127.0.0.1:{free_port()}", "token": "t"}}
    with open_world(tmp_path, stores, kms={"default": "far", "vault": vault}) as world:
        assert [each["id"] for each in world.admin.tenants()["items"]] == [TENANT]
        assert world.write()["id"]


def test_a_wrong_mount_is_not_taken_for_a_destroyed_key(tmp_path, vault):
    with open_world(tmp_path, kms=vault.settings(default="local")) as world:
        key_id = world.admin.rotate_key(TENANT, provider="far")["key_id"]
    wrong = {"vault": {"far": {**vault.block, "mount": "elsewhere"}}}
    with open_local(load_config(write_config(tmp_path, kms=wrong))) as local:
        assert local.client().destroy_key(TENANT, confirm=TENANT)["state"] == "destroying"
    assert vault.works(key_id)


def test_the_documented_vault_policy_is_enough_with_a_token_in_a_file(tmp_path, vault):
    [policy] = re.findall(r"```hcl\n(.*?)```", (ROOT / "docs/keys.md").read_text(), re.DOTALL)
    vault.client.sys.create_or_update_policy("memwarden", policy)
    token = vault.client.auth.token.create(policies=["memwarden"])["auth"]["client_token"]
    (tmp_path / "token").write_text(f"{token}\r\n", encoding="utf-8-sig")
    block = {"url": vault.block["url"], "token_file": "token"}
    with open_world(tmp_path, kms=vault.settings(vault={"far": block})) as world:
        world.write()
        assert world.admin.rotate_key(TENANT)["retired"][0]["state"] == "destroyed"
        assert world.texts("tea")
        (tmp_path / "token").write_text("expired")
        assert "refused: Forbidden" in world.admin.key(TENANT)["detail"]


def test_an_admin_from_an_issuer_enables_a_key_that_is_off_at_aws_too(tmp_path, aws, idp):
    with open_world(tmp_path, kms=aws.settings(), oidc={"corp": idp.section()}) as world:
        dana = Client(token=idp.jwt(), transport=world.local)
        key_id = dana.disable_key(TENANT)["key_id"]
        assert not aws.works(key_id)
        assert (dana.enable_key(TENANT)["state"], aws.works(key_id)) == ("enabled", True)

        world.admin.revoke_identity(TENANT, provider="corp", identity="gone")
        dana.disable_key(TENANT)
        gone = Client(token=idp.jwt(sub="gone"), transport=world.local)
        with refused(503, "key_unavailable"):
            gone.enable_key(TENANT)
        assert not aws.works(key_id)
        aws.client.enable_key(KeyId=key_id)
        with refused(401, "unauthenticated"):
            gone.enable_key(TENANT)
        assert dana.enable_key(TENANT)["state"] == "enabled"
