"""What an outside identity is called here. Its own id may be personal, so the name is a keyed hash:
the same for as long as the issuer is, and unrelated in another tenant."""

import json

from control.identity.settings import PROXY, IssuerSettings, Provider
from control.keys.keyring import Keyring


def actor_name(keys: Keyring, provider: Provider, identity: str) -> str:
    if isinstance(provider, IssuerSettings):
        return _name(keys, "oidc", provider.issuer, identity)
    return _name(keys, PROXY, identity)


def jwt_name(keys: Keyring, issuer: IssuerSettings, jwt_id: str) -> str:
    return _name(keys, "jwt", issuer.issuer, jwt_id)


def _name(keys: Keyring, kind: str, *parts: str) -> str:
    return f"{kind}:{keys.index_key.digest(kind, json.dumps(parts).encode())[:16].hex()}"
