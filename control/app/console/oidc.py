"""OIDC's authorization code flow, with PKCE. It only obtains a JWT: the API decides its worth."""

import asyncio
import hashlib
import secrets
from base64 import urlsafe_b64encode
from collections.abc import Mapping
from urllib.parse import quote, quote_plus

import httpx

from control.access.identity import oidc
from control.app.console.root import ROOT
from control.base.errors import Problem, unauthenticated
from control.base.logs import log_failure
from control.core.settings.identity import ConsoleClient, IssuerSettings

EXCHANGE_SECONDS = 15


def begin(name: str, client: ConsoleClient) -> tuple[str, dict[str, str]]:
    """Where to send the browser, and what to remember until it returns."""
    flow = {each: secrets.token_urlsafe() for each in ("state", "nonce", "verifier")}
    challenge = urlsafe_b64encode(hashlib.sha256(flow["verifier"].encode()).digest())
    asked = {
        "response_type": "code",
        "client_id": client.client_id,
        "redirect_uri": _way_back(name, client),
        "scope": client.scope,
        "state": flow["state"],
        "nonce": flow["nonce"],
        "code_challenge": challenge.decode().rstrip("="),
        "code_challenge_method": "S256",
    }
    url = httpx.URL(str(client.authorization_url)).copy_merge_params(asked)
    return str(url), {**flow, "provider": name}


async def finish(
    name: str, issuer: IssuerSettings, flow: Mapping[str, str] | None, answer: Mapping[str, str]
) -> str:
    """The JWT for memwarden's audience: the ID token if that is the client's id, else the other."""
    state = answer.get("state", "").encode()
    is_ours = flow and flow["provider"] == name
    if not (flow and is_ours and secrets.compare_digest(state, flow["state"].encode())):
        raise unauthenticated("This browser did not start that sign-in. Try again.")
    if "code" not in answer or issuer.console is None:
        raise unauthenticated("The issuer did not sign you in.")
    tokens = await _exchange(name, issuer.console, answer["code"], flow["verifier"])
    identity = oidc.parse(str(tokens.get("id_token")))
    if not identity or (identity.issuer, identity.claims.get("nonce")) != (
        issuer.issuer,
        flow["nonce"],
    ):
        raise unauthenticated("The issuer's answer is not for this sign-in.")
    kind = "id_token" if issuer.audience == issuer.console.client_id else "access_token"
    if not (token := oidc.parse(str(tokens.get(kind)))) or token.issuer != issuer.issuer:
        raise unauthenticated("The issuer's access token is not a JWT of that issuer.")
    return str(tokens[kind])


async def _exchange(name: str, client: ConsoleClient, code: str, verifier: str) -> dict[str, str]:
    asked = {
        "grant_type": "authorization_code",
        "client_id": client.client_id,
        "code": code,
        "code_verifier": verifier,
        "redirect_uri": _way_back(name, client),
    }
    secret, url = client.client_secret, client.token_url
    auth = (quote_plus(client.client_id), quote_plus(secret.get_secret_value())) if secret else None
    try:
        async with (
            asyncio.timeout(EXCHANGE_SECONDS),
            httpx.AsyncClient(auth=auth, timeout=None, trust_env=url.scheme == "https") as http,
        ):
            return dict((await http.post(str(url), data=asked)).raise_for_status().json())
    except (httpx.HTTPError, TimeoutError, TypeError, ValueError) as error:
        log_failure("issuer gave no token", error)
        raise Problem(503, "issuer_unavailable", "The issuer gave no token. Try again.") from None


def _way_back(name: str, client: ConsoleClient) -> str:
    """One for each issuer, so that no issuer's code is sent to another."""
    site = str(client.console_url).rstrip("/").removesuffix(ROOT)
    return f"{site}{ROOT}/sign-in/{quote(name, safe='')}/callback"
