"""Verifies JWTs. Until its signature holds, a token only picks among the configured issuers."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from joserfc import jws
from joserfc.errors import ClaimError, ExpiredTokenError, JoseError
from joserfc.jwk import Key
from joserfc.jwt import JWTClaimsRegistry

from control.access.identity.jwks import KeyCache
from control.access.identity.mapping import Assertion, unmapped
from control.base.errors import unauthenticated
from control.core.settings.identity import IssuerSettings

# What joserfc and the JSON parser raise on a token of the wrong shape.
_MALFORMED = (JoseError, ValueError, TypeError, KeyError, AttributeError, RecursionError)
# OAuth separates scopes by spaces. In any other claim a space is part of a name.
_SCOPE_CLAIMS = ("scope", "scp")


class _Registry(jws.JWSRegistry):
    max_header_length = 8192  # some issuers put their certificates in it


@dataclass(frozen=True)
class Unverified:
    signed: jws.CompactSignature
    claims: dict[str, Any]
    issuer: str


def parse(secret: str) -> Unverified | None:
    try:
        signed = jws.extract_compact(secret.encode(), registry=_Registry())
        claims = json.loads(signed.payload)
        is_jwt = isinstance(claims["iss"], str) and isinstance(signed.headers(), dict)
    except _MALFORMED:
        return None
    return Unverified(signed, claims, claims["iss"]) if is_jwt else None


class Issuer:
    def __init__(self, settings: IssuerSettings, base: Path, clock: Callable[[], float]) -> None:
        self._settings = settings
        self._keys = KeyCache(settings, base, clock)
        self._registry = _Registry(algorithms=settings.algorithms, strict_check_header=False)
        self._rules = JWTClaimsRegistry(
            leeway=settings.leeway_seconds,
            iss={"essential": True, "value": settings.issuer},
            aud={"essential": True, "value": settings.audience},
            exp={"essential": True},
        )

    async def verify(self, token: Unverified) -> Assertion:
        header = token.signed.headers()
        if header["alg"] not in self._settings.algorithms:
            raise unauthenticated("The token's algorithm is not allowed for its issuer.")
        keys = await self._keys.candidates(header.get("kid"))
        if not any(self._is_signed_by(key, token) for key in keys):
            raise unauthenticated("No current key of its issuer signed the token.")
        try:
            self._rules.validate(token.claims)
        except ExpiredTokenError:
            raise unauthenticated("The token has expired.") from None
        except ClaimError as error:
            raise unauthenticated(f"The token's {error.claim} is missing or not valid.") from None
        names = self._settings.claims
        facts = {fact: _claim(token.claims, name) for fact, name in names.named().items()}
        return Assertion(self._settings, facts, token.claims.get("jti"))

    def _is_signed_by(self, key: Key, token: Unverified) -> bool:
        with suppress(*_MALFORMED):
            return jws.validate_compact(token.signed, key, registry=self._registry)
        return False


def _claim(claims: dict[str, Any], name: str) -> object:
    found = _reach(claims, name)
    if len(found) > 1:
        raise unmapped(f"the name {name} fits more than one claim")
    value = found[0] if found else None
    return value.split() if name in _SCOPE_CLAIMS and isinstance(value, str) else value


def _reach(value: object, path: str) -> list[object]:
    """Every reading of a path, as a dot may lead into an object or be part of a claim's name."""
    if not isinstance(value, dict):
        return []
    found = [value[path]] if path in value else []
    for at, character in enumerate(path):
        if character == ".":
            found += _reach(value.get(path[:at]), path[at + 1 :])
    return found
