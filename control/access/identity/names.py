"""What an outside identity is called here. Its own id may be personal, so the name is a keyed hash:
the same for as long as the issuer is, and unrelated in another tenant."""

import json

from control.core.keys.cipher import Key
from control.core.settings.identity import PROXY, IssuerSettings, Provider


def actor_name(index_key: Key, provider: Provider, identity: str) -> str:
    if isinstance(provider, IssuerSettings):
        return _name(index_key, "oidc", provider.issuer, identity)
    return _name(index_key, PROXY, identity)


def jwt_name(index_key: Key, issuer: IssuerSettings, jwt_id: str) -> str:
    return _name(index_key, "jwt", issuer.issuer, jwt_id)


def _name(index_key: Key, kind: str, *parts: str) -> str:
    return f"{kind}:{index_key.digest(kind, json.dumps(parts).encode())[:16].hex()}"
