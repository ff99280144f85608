"""An OIDC issuer on loopback, and the grants that the tests map its claims to."""

import json
import secrets
import threading
import time
from base64 import urlsafe_b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from joserfc import jws
from joserfc.jwk import ECKey

from tests.support.world import (
    BANK,
    PURPOSE,
    ROLES,
    TENANT,
    Agent,
    tenant_path,
)

ISSUER, OTHER, PERSON = "https://login.example.com", "globex", "dana@example.com"
AGENT = {"role": "agent", "banks": [BANK], "purposes": [PURPOSE]}
GRANTS = [
    *({"group": role, "role": role} for role in ROLES if role != "agent"),
    {"group": "agent", **AGENT, "any_subject": True},
    {"group": "customers", **AGENT},
]
PROXY = {
    "addresses": ["127.0.0.2"],
    "tenants": [TENANT],
    "headers": {"id": "X-User", "groups": "X-Groups"},
    "grants": GRANTS,
}


def new_key(kid):
    return ECKey.generate_key("P-256", {"kid": kid})


def segment(value):
    return urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")


class Provider(BaseHTTPRequestHandler):
    def do_GET(self):
        idp = self.server.idp
        idp.fetches.append(self.path)
        idp.responsive.wait(20)
        self.send_response(idp.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(idp.document or idp.key_set().encode())

    def do_POST(self):
        asked = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        self.server.idp.exchanges.append(asked | {"as": self.headers["Authorization"]})
        self.send_response(self.server.idp.status)
        self.end_headers()
        self.wfile.write(json.dumps(self.server.idp.issued).encode())

    def log_message(self, *_):
        pass


class Idp:
    def __init__(self, url):
        self.url, self.keys, self.fetches = url, [new_key("first")], []
        self.status, self.document, self.responsive = 200, None, threading.Event()
        self.responsive.set()
        self.exchanges, self.issued = [], {}  # at the token endpoint

    def key_set(self):
        return json.dumps({"keys": [key.as_dict(private=False) for key in self.keys]})

    def section(self, **changes):
        section = {
            "issuer": ISSUER,
            "audience": "memwarden",
            "algorithms": ["ES256"],
            "jwks_url": f"{self.url}/keys",
            "tenants": [TENANT, OTHER],
            "claims": {"tenant": "org", "groups": "groups"},
            "grants": GRANTS,
        }
        return without_none({**section, **changes})

    def jwt(self, *groups, key=None, header=None, **changes):
        key = key or self.keys[0]
        claims = {"iss": ISSUER, "aud": "memwarden", "exp": time.time() + 600, "sub": PERSON}
        claims |= {"org": TENANT, "groups": groups or ["admin"], "jti": secrets.token_hex(8)}
        header = without_none({"alg": "ES256", "kid": key.kid, **(header or {})})
        lax = jws.JWSRegistry(algorithms=[header["alg"]], strict_check_header=False)
        payload = json.dumps(without_none(claims | changes))
        return jws.serialize_compact(header, payload, key, registry=lax)


def without_none(values):
    return {name: value for name, value in values.items() if value is not None}


@contextmanager
def issuer():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.idp = Idp(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.idp
        server.idp.responsive.set()
        server.shutdown()


def ask(world, token, tenant=TENANT):
    return world.http(token).get(f"{tenant_path(tenant)}/tokens")


def status(world, token, tenant=TENANT):
    return ask(world, token, tenant).status_code


def agent(world, token):
    return Agent(world.local, {"id": None, "token": token})
