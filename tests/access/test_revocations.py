from sqlalchemy import select
from typer.testing import CliRunner

from control.app.main import app
from control.core.keys.models import journal
from memwarden import Client
from tests.support.clock import clocked_world
from tests.support.oidc import (
    OTHER,
    PERSON,
    PROXY,
    status,
)
from tests.support.world import (
    TENANT,
    refused,
)
from tests.test_docs import blocks


def test_a_revocation_holds_from_the_next_request_until_it_is_lifted(tmp_path, idp, databases):
    with clocked_world(tmp_path, oidc={"corp": idp.section()}, **databases()) as world:
        world.add_tenant(OTHER)
        admin, stolen = world.admin, idp.jwt(jti="stolen")
        assert status(world, stolen) == 200
        admin.revoke_identity(TENANT, provider="corp", jwt_id="stolen")
        assert (status(world, stolen), status(world, idp.jwt())) == (401, 200)

        made = admin.revoke_identity(TENANT, provider="corp", identity=PERSON)
        assert admin.revoke_identity(TENANT, actor=made["target"]) == made
        assert (status(world, idp.jwt()), status(world, idp.jwt(sub="erin"))) == (401, 200)
        assert status(world, idp.jwt(org=OTHER), OTHER) == 200
        with refused(404, "not_found"):
            admin.lift_revocation(OTHER, made["id"])
        assert admin.revocations(OTHER)["items"] == []

        admin.lift_revocation(TENANT, made["id"])
        assert (status(world, stolen), status(world, idp.jwt())) == (401, 200)
        listed = admin.revocations(TENANT)["items"]
        assert [bool(each["lifted_at"]) for each in listed] == [False, True]
        steps = ["revoked", "revoked", "reinstated"]
        logged = [e for e in world.events() if e["action"].startswith(("identity.", "access."))]
        assert [e["action"] for e in logged[::2]] == [f"identity.{s}" for s in steps]
        turned_away = [(e["action"], e["actor"]) for e in logged[1::2]]
        assert turned_away == [("access.unauthenticated", made["target"])] * 3
        with world.warden.key_store.database.read() as keys:
            kinds = keys.scalars(select(journal.c.kind).order_by(journal.c.seq)).all()
        assert kinds[-3:] == [f"identity_{step}" for step in steps]


def test_a_revocation_that_could_hold_against_nobody_is_refused(tmp_path):
    with clocked_world(tmp_path, proxy=PROXY) as world:
        for target in (
            {},
            {"identity": PERSON},
            {"provider": "proxy"},
            {"provider": "proxy", "jwt_id": "x"},
            {"provider": "proxy", "identity": PERSON, "jwt_id": "x"},
            {"actor": "bot"},
        ):
            with refused(422, "invalid_request"):
                world.admin.revoke_identity(TENANT, **target)
        with refused(404, "not_found"):
            world.admin.revoke_identity(TENANT, provider="corp", identity=PERSON)


def test_the_manuals_commands_run_on_its_config(tmp_path, monkeypatch):
    def run(line):
        return CliRunner().invoke(app, line.split()[1:], catch_exceptions=False).stdout

    monkeypatch.chdir(tmp_path)
    (tmp_path / "memwarden.toml").write_text("".join(blocks("docs/identity.md", "toml")))
    run("memwarden tenants create acme")
    lines = "".join(blocks("docs/identity.md", "sh")).splitlines()
    name, revoked, _, listed, alerts = map(run, lines)
    assert revoked.endswith(f"refuses {name.strip()}.\n")
    assert (listed.count("rvk_"), alerts) == (2, "None.\n")
    assert "is lifted" in run(f"memwarden identities lift {revoked.split()[1]} --tenant acme")


def test_an_admin_from_an_issuer_enables_the_key_and_nobody_else_does(tmp_path, idp):
    with clocked_world(tmp_path, oidc={"corp": idp.section()}) as world:
        world.add_tenant("globex")
        world.admin.revoke_identity(TENANT, provider="corp", identity="gone")
        dana = Client(token=idp.jwt(), transport=world.local)
        dana.disable_key(TENANT)
        with refused(503, "key_unavailable"):
            dana.tokens(TENANT)
        others = {idp.jwt(sub="gone"): 401, idp.jwt("privacy"): 503, idp.jwt(org="globex"): 404}
        for token, answer in others.items():
            assert world.http(token).post("/v1/tenants/acme/key/enable").status_code == answer
        assert world.admin.key(TENANT)["state"] == "disabled"
        assert dana.enable_key(TENANT)["state"] == "enabled"
        disabled, enabled = [e for e in world.events() if e["action"].startswith("key.")]
        assert disabled["actor"] == enabled["actor"]
