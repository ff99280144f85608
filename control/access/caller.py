"""Which roles may call a route. A route names one of the callers defined at the end."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Query, Request, Security
from fastapi.security import HTTPBearer, SecurityScopes

from control.access.principal import Principal
from control.base.errors import Problem, not_found
from control.base.inputs import Name
from control.base.paging import Cursor, Ordered
from control.base.roles import Role
from control.core.audit_log.installation import INSTALLATION
from control.core.transaction import Tx
from control.core.warden import USUAL_COST, Warden

TENANT = "/v1/tenants/{tenant}"

Result = TypeVar("Result")


@dataclass(frozen=True)
class Session:
    warden: Warden
    principal: Principal


@dataclass(frozen=True)
class Caller(Session):
    tenant: str

    @property
    def stores(self) -> list[str]:
        """The names of the tenant's attached stores."""
        return list(self.warden.config.settings.stores_of(self.tenant))

    @contextmanager
    def read(self) -> Iterator[Tx]:
        with self.warden.read(self.tenant, cached=self.principal.role == "agent") as tx:
            yield self._confirmed(tx)

    @contextmanager
    def write(self) -> Iterator[Tx]:
        with self.warden.write(self.tenant, self.principal.actor) as tx:
            yield self._confirmed(tx)

    def commit(self, work: Callable[[Tx], Result], cost: int = USUAL_COST) -> Result:
        """For routine work, which bars nothing: see `Warden.commit`."""
        actor = self.principal.actor
        return self.warden.commit(self.tenant, actor, lambda tx: work(self._confirmed(tx)), cost)

    def _confirmed(self, tx: Tx) -> Tx:
        if self.principal.confirm:
            self.principal.confirm(tx)
        return tx


def _in_role(request: Request, roles: Sequence[str]) -> Principal:
    principal: Principal = request.state.principal
    if principal.role not in roles:
        raise Problem(403, "role_forbidden", f"This needs the role {' or '.join(roles)}.")
    return principal


class _Session(HTTPBearer):
    """It declares the scheme in the OpenAPI document. The guard has checked the token by now."""

    async def __call__(self, request: Request, roles: SecurityScopes) -> Session:  # type: ignore[override]
        return Session(request.app.state.warden, _in_role(request, roles.scopes))


class _Agent(HTTPBearer):
    """Not built on the other, as FastAPI spends 50 µs on each dependency."""

    async def __call__(self, request: Request) -> Caller:  # type: ignore[override]
        agent = _in_role(request, ["agent"])
        assert agent.tenant is not None
        return Caller(request.app.state.warden, agent, agent.tenant)


_session, _agent = _Session(scheme_name="token"), _Agent(scheme_name="token")


async def _root(session: Annotated[Session, Depends(_session)]) -> Session:
    if session.principal.tenant is not None:
        raise Problem(403, "role_forbidden", "This needs the installation's admin token.")
    return session


async def _log_reader(session: Annotated[Session, Depends(_session)], tenant: Name) -> Caller:
    if session.principal.tenant not in (None, tenant):
        raise not_found("tenant")
    return Caller(session.warden, session.principal, tenant)


async def _operator(session: Annotated[Session, Depends(_session)], tenant: Name) -> Caller:
    if tenant == INSTALLATION:  # it has a log and nothing else
        raise not_found("tenant")
    return await _log_reader(session, tenant)


def _admin_or(*roles: Role) -> Any:
    return Security(_operator, scopes=["admin", *roles])


Root = Annotated[Session, Security(_root, scopes=["admin"])]
Staff = Annotated[Session, Security(_session, scopes=["admin", "privacy", "responder", "auditor"])]
Agent = Annotated[Caller, Security(_agent, scopes=["agent"])]
Admin = Annotated[Caller, _admin_or()]
AdminOrAuditor = Annotated[Caller, _admin_or("auditor")]
Privacy = Annotated[Caller, _admin_or("privacy")]
PrivacyOrAuditor = Annotated[Caller, _admin_or("privacy", "auditor")]
PrivacyOrResponder = Annotated[Caller, _admin_or("privacy", "responder")]
Responder = Annotated[Caller, _admin_or("responder")]
ResponderOrAuditor = Annotated[Caller, _admin_or("responder", "auditor")]
AnyOperator = Annotated[Caller, _admin_or("privacy", "responder", "auditor")]
LogAdmin = Annotated[Caller, Security(_log_reader, scopes=["admin"])]
LogReader = Annotated[
    Caller, Security(_log_reader, scopes=["admin", "privacy", "responder", "auditor"])
]

Paging = Annotated[Cursor, Query()]
Ordering = Annotated[Ordered, Query()]
