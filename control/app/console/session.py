"""A session is a sealed cookie, so any replica can serve it. It holds the visitor's credential,
which the API checks anew on every call."""

import hmac
import json
import secrets
import time
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from dataclasses import asdict, dataclass, field
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from starlette.requests import Request
from starlette.responses import Response

from control.base.errors import Problem, invalid
from control.core.keys.cipher import Key
from control.core.settings.identity import is_loopback

HOURS = 8
_MAX_COOKIE_BYTES = 4000  # a browser drops a larger one without a word


@dataclass
class Session:
    credential: str | None = None
    csrf: str = field(default_factory=secrets.token_urlsafe)
    ends: float = field(default_factory=lambda: time.time() + HOURS * 3600)
    wanted: str | None = None  # the page to go to after signing in
    flow: dict[str, str] | None = None  # a sign-in at an issuer that is under way


class Seals:
    """Seals values under a key derived from the signing key, which every replica has."""

    def __init__(self, signing_key: Ed25519PrivateKey) -> None:
        secret = signing_key.private_bytes_raw()
        self._key = Key(hmac.digest(secret, b"memwarden console", "sha256"))

    def seal(self, value: object, *use: str) -> str:
        sealed = self._key.seal(zlib.compress(json.dumps(value).encode()), use)
        return urlsafe_b64encode(sealed).decode().rstrip("=")

    def open(self, text: str, *use: str) -> Any:
        """None unless it was sealed here, for the same use."""
        try:
            sealed = urlsafe_b64decode(text + "==")
            return json.loads(zlib.decompress(self._key.unseal(sealed, use)))
        except (Problem, ValueError):
            return None


class Cookies:
    def __init__(self, request: Request, seals: Seals) -> None:
        self._given, self._seals = request.cookies, seals
        # Behind a proxy that ends TLS the scheme is http too, so only loopback may be insecure.
        self._secure = request.url.scheme == "https" or not is_loopback(request.url.hostname or "")

    def session(self) -> Session | None:
        saved = self.read("session")
        return Session(**saved) if saved and saved["ends"] > time.time() else None

    def keep(self, response: Response, session: Session) -> None:
        self.write(response, "session", asdict(session))

    def read(self, name: str) -> Any:
        return self._seals.open(self._given.get(self._named(name), ""), "cookie", name)

    def write(self, response: Response, name: str, value: object) -> None:
        if len(sealed := self._seals.seal(value, "cookie", name)) > _MAX_COOKIE_BYTES:
            raise invalid("The token is too large for a cookie. Have its issuer add fewer claims.")
        response.set_cookie(self._named(name), sealed, secure=self._secure, httponly=True)

    def drop(self, response: Response, name: str) -> None:
        response.delete_cookie(self._named(name), secure=self._secure, httponly=True)

    def _named(self, name: str) -> str:
        """The prefix keeps a neighbouring host from setting it."""
        return f"{'__Host-' if self._secure else ''}memwarden-{name}"
