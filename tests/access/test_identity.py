import asyncio
import json
import time
from contextlib import contextmanager

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joserfc.jwk import OctKey, OKPKey, RSAKey

from control.access.identity import jwks
from tests.access.test_access import operations
from tests.support.clock import clocked_world
from tests.support.oidc import (
    AGENT,
    ISSUER,
    OTHER,
    PERSON,
    PROXY,
    agent,
    ask,
    new_key,
    segment,
    status,
)
from tests.support.processes import eventually
from tests.support.world import (
    BANK,
    PURPOSE,
    ROLES,
    TENANT,
    read_tree,
    refused,
    tenant_path,
)


@pytest.fixture
def trusting(tmp_path, idp):
    @contextmanager
    def opened(**changes):
        with clocked_world(tmp_path, oidc={"corp": idp.section(**changes)}) as world:
            world.add_tenant(OTHER)
            yield world

    return opened


@pytest.fixture
def bank(trusting):
    with trusting() as world:
        yield world


@pytest.mark.slow
def test_a_jwt_reaches_every_route_exactly_as_an_api_token_of_its_role_and_tenant(bank, idp):
    def walk(token):
        http = bank.http(token)
        return {
            name: http.request(method, url, json={}).status_code
            for name, method, url in operations(bank)
            if name != "disable_key"  # it would stop every JWT of the tenant
        }

    walks = {}
    for tenant in (TENANT, OTHER):
        for role in ROLES:
            scope = {**AGENT, "subject": "*"} if role == "agent" else {"role": role}
            walks[tenant, role] = walk(idp.jwt(role, org=tenant))
            issued = bank.admin.create_token(tenant, name=role, **scope)
            assert walks[tenant, role] == walk(issued["token"]), (tenant, role)
    tenants = {name for name, _, url in operations(bank) if url.startswith(tenant_path())} - {
        "disable_key"
    }
    assert {walks[OTHER, role][name] for role in ROLES for name in tenants} == {403, 404}
    assert walks[TENANT, "admin"]["list_tokens"] == 200
    assert {each["list_tenants"] for each in walks.values()} == {403}


def test_a_jwt_with_a_wrong_or_missing_claim_is_refused_with_its_cause(bank, idp):
    now = time.time()
    for changes, cause in [
        ({"iss": f"{ISSUER}/"}, "valid token"),
        ({"iss": None}, "valid token"),
        ({"iss": [ISSUER]}, "valid token"),
        ({"aud": "memwarden-2"}, "aud"),
        ({"aud": []}, "aud"),
        ({"aud": None}, "aud"),
        ({"exp": None}, "exp"),
        ({"exp": "never"}, "exp"),
        ({"exp": float("nan")}, "exp"),
        ({"exp": now - 31}, "expired"),
        ({"nbf": now + 200}, "nbf"),
    ]:
        answer = ask(bank, idp.jwt(**changes))
        assert (answer.status_code, cause in answer.json()["detail"]) == (401, True), changes
    for changes in ({"aud": ["other", "memwarden"]}, {"nbf": now + 25}, {"exp": time.time() - 1}):
        assert status(bank, idp.jwt(**changes)) == 200


def test_only_the_issuers_key_under_a_pinned_algorithm_signs(bank, idp):
    unpinned = OKPKey.generate_key("Ed25519", {"kid": "unpinned"})
    idp.keys.append(unpinned)
    header, claims, signature = idp.jwt("auditor").split(".")
    public_as_secret = OctKey.import_key(idp.keys[0].as_dict()["x"], {"kid": "first"})
    for forged in (
        f"{segment({'alg': 'none'})}.{claims}.",
        f"{header}.{claims}.",
        f"{header}.{idp.jwt('admin').split('.')[1]}.{signature}",
        idp.jwt(key=public_as_secret, header={"alg": "HS256"}),
        idp.jwt(key=unpinned, header={"alg": "Ed25519"}),
        idp.jwt(key=new_key("first")),
    ):
        assert status(bank, forged) == 401
    assert status(bank, idp.jwt(header={"kid": None, "nonce": "issuers add their own"})) == 200


def test_no_place_or_key_that_a_token_names_is_used(bank, idp):
    key, lure = new_key("own"), f"{idp.url}/lure"
    for header in ({"jku": lure}, {"x5u": lure}, {"jwk": key.as_dict(private=False)}):
        assert status(bank, idp.jwt(key=key, header=header)) == 401
    assert status(bank, idp.jwt(key=key, iss=lure)) == 401
    assert idp.fetches == ["/keys"]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["*", "", "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("alg"), inner),
    max_leaves=3,
)


def test_a_token_of_any_shape_is_answered_and_never_crashes_the_request(bank, idp):
    claims = ["sub", "org", "groups", "jti", "aud", "exp", "iat", "nbf", "iss"]

    @settings(max_examples=50)
    @given(st.sampled_from(["alg", "kid", "crit", "b64"]), st.sampled_from(claims), JSON)
    def check(parameter, claim, value):
        _, payload, signature = idp.jwt().split(".")
        for header in (value, ["alg"], {"alg": "ES256", parameter: value}):
            assert status(bank, f"{segment(header)}.{payload}.{signature}") == 401
        assert status(bank, idp.jwt("customers", **{claim: value})) in (401, 403)

    check()


def test_a_new_key_is_fetched_but_unknown_ids_cannot_flood_the_issuer(bank, idp):
    assert status(bank, idp.jwt()) == 200
    idp.keys.append(second := new_key("second"))
    for kid in ("second", "a", "b", "c"):
        assert status(bank, idp.jwt(key=second, header={"kid": kid})) == 401
    assert len(idp.fetches) == 1
    bank.clock.advance(jwks.REFETCH_SECONDS)
    assert status(bank, idp.jwt(key=second)) == status(bank, idp.jwt()) == 200
    assert len(idp.fetches) == 2


@pytest.mark.parametrize("left", [[], [new_key("second")]])
def test_a_removed_key_stops_working(bank, idp, left):
    token = idp.jwt()
    assert status(bank, token) == 200
    idp.keys = left
    bank.clock.advance(300)
    assert status(bank, token) == 401


def test_keys_outlast_a_short_outage_but_never_their_life(bank, idp):
    token = idp.jwt()
    assert status(bank, token) == 200
    bank.clock.advance(150)
    idp.keys.append(second := new_key("second"))
    assert status(bank, token) == 200
    eventually(lambda: len(idp.fetches) == 2)
    assert status(bank, idp.jwt(key=second)) == 200
    idp.status = 500
    bank.clock.advance(299)
    assert status(bank, token) == 200
    bank.clock.advance(1)
    answer = ask(bank, token)
    assert (answer.status_code, answer.json()["code"]) == (503, "issuer_unavailable")
    idp.status = 200
    bank.clock.advance(int(answer.headers["retry-after"]))
    assert status(bank, token) == 200


def test_a_redirect_or_a_page_that_is_no_key_set_fails_closed(bank, idp):
    padded = idp.key_set().encode() + b" " * jwks.MAX_BYTES
    for idp.status, idp.document in [(302, None), (200, b"<html>"), (200, b"{}"), (200, padded)]:
        assert status(bank, idp.jwt()) == status(bank, idp.jwt()) == 503
        bank.clock.advance(jwks.REFETCH_SECONDS)
    assert idp.fetches == ["/keys"] * 4


def test_an_issuer_that_hangs_stalls_nobody_else(bank, idp):
    async def crowd():
        transport = httpx.ASGITransport(bank.local.app)
        async with httpx.AsyncClient(transport=transport, base_url="http://test") as http:

            def get(token):
                headers = {"Authorization": f"Bearer {token}"}
                return asyncio.create_task(http.get(f"{tenant_path()}/banks", headers=headers))

            waiting = [get(idp.jwt()) for _ in range(60)]  # more than the server has threads
            assert (await get(token)).status_code == 200
            assert not any(each.done() for each in waiting)
            waiting.pop().cancel()
            idp.responsive.set()
            return {answer.status_code for answer in await asyncio.gather(*waiting)}

    token = bank.admin.create_token(TENANT, name="a", role="auditor")["token"]
    idp.responsive.clear()
    assert asyncio.run(crowd()) == {200}
    assert len(idp.fetches) == 1


def test_an_issuer_that_never_answers_is_given_up_on(bank, idp, monkeypatch):
    monkeypatch.setattr(jwks, "FETCH_SECONDS", 0.05)
    idp.responsive.clear()
    assert status(bank, idp.jwt()) == 503


@pytest.mark.filterwarnings("ignore:Key size")
def test_a_key_file_is_read_again_and_its_weak_and_broken_keys_are_left_out(
    trusting, idp, tmp_path
):
    strong, weak = idp.keys = [RSAKey.generate_key(n, {"kid": str(n)}) for n in (2048, 1024)]
    keys = [{"kty": "future"}, {"kty": "RSA"}, 7, *json.loads(idp.key_set())["keys"]]
    with trusting(jwks_url=None, jwks_file="keys.json", algorithms=["RS256"]) as world:
        token = idp.jwt(key=strong, header={"alg": "RS256"})
        assert status(world, token) == 503
        (tmp_path / "keys.json").write_text(json.dumps({"keys": keys}), encoding="utf-8-sig")
        world.clock.advance(jwks.REFETCH_SECONDS)
        assert status(world, token) == 200
        assert status(world, idp.jwt(key=weak, header={"alg": "RS256"})) == 401


def test_an_issuer_speaks_only_for_the_tenants_that_are_listed(trusting, idp):
    with trusting(tenants=[TENANT, "unmade"]) as world:
        for org in (OTHER, "unmade", "*", None, [TENANT, OTHER]):
            assert status(world, idp.jwt(org=org), OTHER) == 403
        with refused(404, "not_found"):
            world.admin.revoke_identity(OTHER, provider="corp", identity=PERSON)


def test_an_end_user_acts_for_herself_alone(bank, idp):
    bank.write("Alice likes tea")
    dana = agent(bank, idp.jwt("customers"))
    dana.write("Dana likes tea", subject=PERSON)
    assert dana.texts("tea", subject=PERSON) == {"Dana likes tea"}
    for wider in ({"subject": "alice"}, {"subject": PERSON, "bank": "sales"}):
        with refused(403, "out_of_scope"):
            dana.recall("tea", **wider)
    with refused(403, "policy_denied"):
        dana.write(subject=PERSON, kind="curated")
    for sub in ("*", None, " "):
        with refused(403, "role_forbidden"):
            agent(bank, idp.jwt("customers", sub=sub)).recall("tea")
    assert agent(bank, idp.jwt("agent")).texts("tea") == {"Alice likes tea"}


def test_the_first_grant_that_fits_wins_but_two_tenants_are_refused(trusting, idp):
    grants = [
        {"group": "Data Office", "role": "privacy", "tenant": TENANT},
        {"group": "root", "role": "admin", "tenant": TENANT},
        {"group": "sister", "role": "admin", "tenant": OTHER},
    ]
    with trusting(claims={"groups": "groups"}, grants=grants) as world:
        assert status(world, idp.jwt("root", "unknown")) == 200
        assert status(world, idp.jwt(groups="sister"), OTHER) == 200
        for groups, cause in [
            (["root", "Data Office"], "needs the role admin"),
            (["root", "sister"], "more than one tenant"),
            ("not root", "no grant"),
            (["*"], "no grant"),
            (None, "no grant"),
        ]:
            assert cause in ask(world, idp.jwt(groups=groups)).json()["detail"]


def test_claims_narrow_a_grant_and_never_widen_it(trusting, idp):
    space = "https://example.com/v1.0/app"
    names = {"role": "realm.roles", "subject": f"{space}.customer", "purposes": "scope"}
    names |= {"banks": f"{space}/banks", "source_kinds": "kinds"}
    grants = [{"group": "*", "role": "agent", "banks": [BANK, "sales"]}]
    claims = {
        "realm": {"roles": ["agent"]},
        space: {"customer": 42},
        f"{space}/banks": [BANK, "hr"],
    }
    claims |= {"scope": f"openid {PURPOSE}", "kinds": ["user", "curated"]}
    with trusting(tenants=[TENANT], claims=names, grants=grants) as world:
        world.admin.declare_purpose(TENANT, "marketing", basis="contract")
        bot = agent(world, idp.jwt(**claims))
        assert bot.write(subject="42")["state"] == "active"
        for wider in ({"bank": "sales"}, {"bank": "hr"}, {"purpose": "marketing"}):
            with refused(403, "out_of_scope"):
                bot.write(subject="42", **wider)
        for kind in ("web", "curated"):
            with refused(403, "policy_denied"):
                bot.write(subject="42", kind=kind)
        for changes in (
            *({name: None} for name in claims),
            {"realm": {"roles": ["admin"]}},
            {"scope": "*"},
            {f"{space}/banks": ["*"]},
            {space: {"customer": "*"}},
            {f"{space}.customer": "alice"},
        ):
            with refused(403, "role_forbidden"):
                agent(world, idp.jwt(**claims | changes)).write(subject="42")


def test_a_name_holds_nothing_personal_and_serves_a_writer_switch(bank, idp, capsys):
    dana, erin = (agent(bank, idp.jwt("agent", sub=sub)) for sub in (PERSON, "erin@example.com"))
    dana.write("Tea from Dana")
    erin.write("Tea from Erin")
    name = bank.admin.look_up_identity(TENANT, provider="corp", identity=PERSON)["actor"]
    writers = [event["actor"] for event in bank.events() if event["action"] == "memory.written"]
    assert writers[0] == name != writers[1]
    assert bank.kill("writer", name)["matches"] == 1
    assert bank.texts("tea") == {"Tea from Erin"}
    with refused(403, "kill_switch"):
        agent(bank, idp.jwt("agent")).write()
    with refused(422, "invalid_request"):
        bank.admin.create_token(TENANT, name=name, role="admin")
    bank.admin.revoke_identity(TENANT, provider="corp", identity=PERSON)
    bank.admin.revoke_identity(TENANT, provider="corp", jwt_id="jwt-of@example.com")
    assert b"@example.com" not in read_tree(bank.data_dir) + capsys.readouterr().err.encode()


def test_the_same_id_from_another_provider_is_another_identity(tmp_path, idp):
    second = "https://second.example.com"
    sections = {"corp": idp.section(), "second": idp.section(issuer=second)}
    with clocked_world(tmp_path, oidc=sections, proxy=PROXY) as world:
        look_up = world.admin.look_up_identity
        found = [look_up(TENANT, provider=each, identity=PERSON) for each in (*sections, "proxy")]
        assert len({each["actor"] for each in found}) == 3
        world.admin.revoke_identity(TENANT, provider="corp", identity=PERSON)
        assert [status(world, idp.jwt(iss=iss)) for iss in (ISSUER, second)] == [401, 200]
    with clocked_world(tmp_path, oidc={"renamed": idp.section()}) as world:
        assert status(world, idp.jwt()) == 401
