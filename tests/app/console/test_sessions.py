import hashlib
import time
from base64 import b64encode, urlsafe_b64encode

import httpx
import pytest

from control.app.local import Local
from tests.app.console.visitor import HOME, Form, Visitor
from tests.support.oidc import PERSON, PROXY
from tests.support.world import TENANT, open_world

SIGN_IN = "/console/sign-in"
SWITCH = {"scope": "writer", "target": "bot", "reason": "A drill"}


def issue(world, role="admin"):
    return world.admin.create_token(TENANT, name=role, role=role)


def switches(world):
    return world.admin.kill_switches(TENANT)["items"]


def test_signing_in_leads_to_the_page_that_was_wanted_on_any_replica(embedded):
    visitor = Visitor(embedded.local)
    assert visitor.open("/tokens").url.path == SIGN_IN
    for wrong in ("mw_unknown", "é\n", " "):
        assert "That token is not valid" in visitor.press("Sign in", token=wrong).text
    assert visitor.press("Sign in", token=embedded.agent.token).status == 403
    assert embedded.agent.token not in visitor.page.response.text
    assert visitor.press("Sign in", token=issue(embedded)["token"]).url.path == f"{HOME}/tokens"
    elsewhere = Visitor(Local(embedded.warden))
    elsewhere.http.cookies = visitor.http.cookies
    assert elsewhere.open("/tokens").url.path == f"{HOME}/tokens"


@pytest.mark.parametrize(
    ("site", "is_secure"),
    [("http://127.0.0.1", False), ("https://127.0.0.1", True), ("http://memwarden.test", True)],
)
def test_the_cookie_is_secure_beyond_plain_loopback(embedded, site, is_secure):
    cookie = Visitor(embedded.local, site=site).open(SIGN_IN).response.headers["set-cookie"]
    assert {"HttpOnly", "SameSite=lax"} <= set(cookie.split("; "))
    assert cookie.startswith("__Host-") == ("; Secure" in cookie) == is_secure


def test_a_session_ends_with_its_token_its_time_or_any_change(embedded, monkeypatch):
    token = issue(embedded)
    revoked, altered, aged, left = (Visitor(embedded.local, token["token"]) for _ in range(4))
    sealed = altered.http.cookies["memwarden-session"]
    assert token["token"] not in sealed
    altered.http.cookies = {"memwarden-session": sealed[:30] + sealed[30:].swapcase()}
    assert altered.open("").url.path == SIGN_IN
    left.press("Sign out")
    assert left.open("").url.path == SIGN_IN
    with monkeypatch.context() as later:
        then = time.time() + 8 * 3600
        later.setattr("control.app.console.session.time.time", lambda: then)
        assert aged.open("").url.path == SIGN_IN
    assert revoked.open("").url.path == HOME
    embedded.admin.revoke_token(TENANT, token["id"])
    assert "Your session has ended" in revoked.open("").text


def test_only_the_consoles_own_form_acts_and_only_as_it_was_shown(embedded):
    token = issue(embedded)["token"]
    visitor, other = Visitor(embedded.local, token), Visitor(embedded.local, token)
    theirs = other.page.form("Sign out").values["csrf"]
    visitor.open("/switches")
    form = visitor.press("See its reach", **SWITCH).form("Throw the switch")
    for sender, changed, values in (
        (visitor, form, {"csrf": ""}),
        (visitor, form, {"csrf": theirs}),
        (other, form, {"csrf": theirs}),
        (visitor, form, {"carried": form.values["carried"][::-1]}),
        (visitor, Form(f"{HOME}/keys/rotate", "post", form.values), {}),
    ):
        assert sender.send(changed, **values).status == 403
    for site in ("cross-site", "same-site"):
        sent = visitor.http.post(form.action, data=form.values, headers={"Sec-Fetch-Site": site})
        assert sent.status_code == 403
    assert visitor.send(form, padding="x" * 2**23).status == 413
    assert switches(embedded) == []
    visitor.send(form, scope="tenant_writes", target="")
    assert [(each["target"], each["created_by"]) for each in switches(embedded)] == [
        ("bot", "admin")
    ]


def test_no_other_site_signs_a_browser_in(embedded):
    form = Visitor(embedded.local).open(SIGN_IN).form("Sign in")
    assert Visitor(embedded.local).send(form, token=issue(embedded)["token"]).status == 403


def test_a_proxys_headers_count_only_from_its_address(tmp_path):
    user = {"X-User": PERSON, "X-Groups": "auditor"}
    for address, path in (("127.0.0.2", SIGN_IN), ("127.0.0.1", HOME)):
        with open_world(tmp_path, proxy={**PROXY, "addresses": [address]}) as world:
            assert Visitor(world.local, **user).open("").url.path == path


@pytest.fixture
def federated(tmp_path, idp):
    client = {
        "client_id": "console",
        "client_secret": "s3cret",
        "authorization_url": f"{idp.url}/authorize",
        "token_url": f"{idp.url}/token",
        "console_url": "http://127.0.0.1/console",
    }
    with open_world(tmp_path, oidc={"corp": idp.section(console=client)}) as world:
        yield world


def leave_for_issuer(visitor):
    assert f"{SIGN_IN}/corp" in visitor.open("/requests").links
    left = visitor.http.get(f"{SIGN_IN}/corp", follow_redirects=False)
    return httpx.URL(left.headers["location"]).params


def come_back(visitor, asked, **changes):
    answer = {"code": "granted", "state": asked["state"]} | changes
    return visitor.open(httpx.URL(asked["redirect_uri"], params=answer).raw_path.decode())


def test_an_issuer_signs_someone_in_with_the_role_of_their_group(federated, idp):
    asked = leave_for_issuer(visitor := Visitor(federated.local))
    identity = idp.jwt(aud="console", nonce=asked["nonce"])
    idp.issued = {"id_token": identity, "access_token": idp.jwt("privacy")}
    assert come_back(visitor, asked).url.path == f"{HOME}/requests"
    assert visitor.open("/switches").status == 403
    [exchange] = idp.exchanges
    proof = urlsafe_b64encode(hashlib.sha256(exchange["code_verifier"].encode()).digest())
    assert proof.decode().rstrip("=") == asked["code_challenge"]
    assert exchange["as"] == f"Basic {b64encode(b'console:s3cret').decode()}"
    assert come_back(visitor, asked).status == 401


def test_no_answer_but_the_issuers_to_this_browser_signs_in(federated, idp):
    asked = leave_for_issuer(visitor := Visitor(federated.local))
    good = {"id_token": idp.jwt(aud="console", nonce=asked["nonce"]), "access_token": idp.jwt()}
    idp.issued = good
    assert come_back(visitor, asked, state="guessed").status == 401
    assert come_back(Visitor(federated.local), asked).status == 401
    assert idp.exchanges == []
    for wrong in (
        {"id_token": idp.jwt(aud="console", nonce="earlier")},
        {"access_token": idp.jwt(aud="another-service")},
        {"access_token": idp.jwt()[:-8] + "AAAAAAAA"},
        {"access_token": issue(federated)["token"]},
    ):
        idp.issued = good | wrong
        assert come_back(visitor, asked).status == 401
    idp.issued, idp.status = good, 500
    assert "The issuer gave no token" in come_back(visitor, asked).text
    assert visitor.open("").url.path == SIGN_IN


def test_a_browser_at_the_servers_address_is_led_to_the_console(embedded):
    http = embedded.http(None)
    assert http.get("/", headers={"Accept": "text/html"}).headers["Location"] == "/console"
    assert http.get("/").status_code == 401
