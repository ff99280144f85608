import json

import httpx
import pytest

from memwarden import ApiError, Client
from tests.support.clock import clocked_world
from tests.support.oidc import (
    PERSON,
    PROXY,
)
from tests.support.processes import memwarden, serving
from tests.support.world import (
    TENANT,
    body,
    tenant_path,
    write_config,
)


def test_headers_mean_nothing_unless_a_proxy_is_listed(embedded):
    headers = {"X-User": PERSON, "X-Groups": "admin"}
    assert embedded.http(None).get(f"{tenant_path()}/tokens", headers=headers).status_code == 401


@pytest.mark.slow
def test_a_real_server_believes_its_proxy_alone_and_heeds_another_process(tmp_path, idp):
    settings = {"proxy": PROXY, "oidc": {"corp": idp.section()}}
    with clocked_world(tmp_path):
        config = write_config(tmp_path)
    variables = {f"MEMWARDEN_{key.upper()}": json.dumps(value) for key, value in settings.items()}
    user = [("X-User", PERSON), ("X-Groups", "staff, admin")]

    def command(*line):
        shared = ["--tenant", TENANT, "--config", config, "--json"]
        return json.loads(memwarden("identities", *line, *shared, **variables).stdout)

    with (
        serving(config, **variables) as url,
        httpx.Client(base_url=url, transport=httpx.HTTPTransport(local_address="127.0.0.2")) as via,
        Client(url, idp.jwt()) as holder,
    ):
        tokens = f"{tenant_path()}/tokens"
        assert via.get(tokens, headers=user).status_code == 200
        for claim in ([], [("X-Forwarded-For", "127.0.0.2")], [("Forwarded", "for=127.0.0.2")]):
            assert httpx.get(url + tokens, headers=user + claim).status_code == 401
        assert via.get(tokens, headers=[*user, ("X-Forwarded-For", "192.0.2.1")]).status_code == 200
        bearer = ("Authorization", f"Bearer {idp.jwt()}")
        for bad in (
            user[1:],
            [*user, ("x-user", "erin")],
            [*user, ("X-Groups", "admin")],
            [("X-User", b"\xff"), user[1]],
            [*user, ("Authorization", "Bearer mw_unknown")],
            [bearer, bearer],
        ):
            assert via.get(tokens, headers=bad).status_code == 401
        assert via.get("/v1/tenants", headers=user).status_code == 403

        zoe = [("X-User", "zoë".encode()), ("X-Groups", "customers")]
        for subject, site, expected in [
            ("zoë", "same-origin", 201),
            ("zoë", "cross-site", 401),
            ("alice", "same-origin", 403),
        ]:
            headers = [*zoe, ("Sec-Fetch-Site", site)]
            written = via.post("/v1/memories", headers=headers, json=body(subject=subject))
            assert written.status_code == expected

        made = command("revoke", "--provider", "proxy", "--identity", PERSON)
        assert via.get(tokens, headers=user).status_code == 401
        holder.lift_revocation(TENANT, made["id"])
        assert via.get(tokens, headers=user).status_code == 200
        with clocked_world(tmp_path, **settings) as another:
            another.admin.revoke_identity(TENANT, provider="corp", identity=PERSON)
        with pytest.raises(ApiError, match="revoked"):
            holder.tokens(TENANT)
    assert PERSON not in (tmp_path / "server.log").read_text()
