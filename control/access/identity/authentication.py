"""Finds out who is calling, and holds each caller to the rate limit."""

import secrets
from collections.abc import Callable

from cachetools import LRUCache
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from control.access.identity import enabling, names, oidc, proxy, revocations
from control.access.identity.limits import RateLimiter
from control.access.identity.mapping import Access, Assertion, access_of, unmapped
from control.access.principal import Principal, subject_scope
from control.access.tokens import service as tokens
from control.access.watch import Watch
from control.base.errors import Problem, unauthenticated
from control.base.roles import ANY
from control.core.keys.cipher import Key
from control.core.settings.identity import IssuerSettings
from control.core.transaction import Actor, Tx
from control.core.warden import Warden

MAX_AGENTS = 20_000
# These do nothing without a transaction, which confirms the token. So the guard need not read it.
_CONFIRMING = frozenset(
    {"/v1/memories", "/v1/recall", "/v1/lookup"}
    | {f"/v1/gate/{each}" for each in ("admit", "filter", "check", "action")}
)


def _weight(agent: Principal) -> int:
    return 1 + (len(agent.banks) + len(agent.purposes)) // 10


class Authenticator:
    def __init__(self, warden: Warden, owner_token: str | None, clock: Callable[[], float]) -> None:
        settings = warden.config.settings
        self._warden = warden
        self._owner_token = owner_token
        self._watch = Watch(settings.alerts, clock)
        self._limiter = RateLimiter(settings.rate_limit, clock)
        self._proxy = settings.proxy
        self._agents = LRUCache[bytes, Principal](MAX_AGENTS, _weight)  # by the secret's hash
        self._issuers = {
            each.issuer: oidc.Issuer(each, warden.config.base, clock)
            for each in settings.oidc.values()
        }

    async def admit(self, request: Request, secret: str | None) -> Principal:
        """A token that is sent decides alone: a bad one does not fall back on a proxy's headers."""
        if secret and self._is_owners(secret):
            # Whoever can open the data folder holds its keys, and is an admin in all but name.
            return Principal(Actor("local"), "admin", None, self._watch)
        principal = await (self._by_token(request, secret) if secret else self._by_proxy(request))
        if principal is None:
            raise unauthenticated()
        request.state.principal = principal  # so that a refusal for its rate names it
        self._limiter.spend(principal.id)
        return principal

    def _is_owners(self, secret: str) -> bool:
        return secrets.compare_digest(secret.encode(), (self._owner_token or "").encode())

    async def _by_token(self, request: Request, secret: str) -> Principal | None:
        hashed = tokens.hash_of(secret)
        known = self._agents.get(hashed) if request.scope["path"] in _CONFIRMING else None
        if known and tokens.was_live(self._warden.caches, known):
            return known
        if (token := oidc.parse(secret)) and (issuer := self._issuers.get(token.issuer)):
            return await run_in_threadpool(self._by_assertion, request, await issuer.verify(token))
        found = await run_in_threadpool(tokens.authenticate, self._warden.data, self._watch, secret)
        if found and found.confirm:
            self._agents[hashed] = found
        return found

    async def _by_proxy(self, request: Request) -> Principal | None:
        said = proxy.asserted(self._proxy, request) if self._proxy else None
        return await run_in_threadpool(self._by_assertion, request, said) if said else None

    def _by_assertion(self, request: Request, said: Assertion) -> Principal:
        access = access_of(said)
        try:
            enables = enabling.is_asked_for(request, access)
            with self._warden.read(access.tenant, cached=access.role == "agent") as tx:
                index_key = enabling.index_key(tx) if enables else tx.keys.index_key
                return self._principal(tx, index_key, said, access)
        except Problem as problem:
            if problem.code != "not_found":
                raise
            raise unmapped("its tenant has not been created") from None

    def _principal(self, tx: Tx, index_key: Key, said: Assertion, access: Access) -> Principal:
        name = names.actor_name(index_key, said.provider, access.id)
        revocable = [name]
        if said.jwt_id and isinstance(said.provider, IssuerSettings):
            revocable.append(names.jwt_name(index_key, said.provider, said.jwt_id))
        actor = Actor(name, token_id=name)
        revocations.require_none(tx, actor, revocable)
        return Principal(
            actor,
            access.role,
            access.tenant,
            self._watch,
            access.banks,
            access.purposes,
            access.source_kinds,
            subject_scope(tx.keys, access.subject),
            tx.keys.canonical_hash(access.subject)
            if access.subject and access.subject != ANY
            else None,
        )
