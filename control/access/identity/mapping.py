"""Turns what an issuer or a proxy says of a caller into a scope. There is no I/O here.

The config's grants set the most that anyone gets. A claim can only pick among them or narrow one.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from control.access.principal import DEFAULT_SOURCE_KINDS
from control.base.errors import Problem
from control.base.inputs import Identifier
from control.base.roles import ANY, Role
from control.core.settings.identity import Grant, Provider

_IDENTIFIER: TypeAdapter[str] = TypeAdapter(Identifier)


def unmapped(cause: str) -> Problem:
    return Problem(403, "role_forbidden", f"This identity has no access: {cause}.")


@dataclass(frozen=True)
class Assertion:
    provider: Provider
    facts: Mapping[str, object]  # one for each claim or header that the config names
    jwt_id: str | None = None

    def one(self, fact: str) -> str:
        value = self.facts[fact]
        try:
            return _IDENTIFIER.validate_python(str(value) if type(value) is int else value)
        except ValidationError:
            raise unmapped(f"its {fact} is missing or is not one string") from None

    def many(self, fact: str) -> frozenset[str]:
        value = self.facts.get(fact)
        values: list[Any] = [] if value is None else value if isinstance(value, list) else [value]
        if not all(isinstance(each, str) for each in values):
            raise unmapped(f"its {fact} must be a string or a list of strings")
        return frozenset(values)


@dataclass(frozen=True)
class Access:
    id: str
    tenant: str
    role: Role
    banks: frozenset[str] = frozenset()
    purposes: frozenset[str] = frozenset()
    source_kinds: frozenset[str] = frozenset()
    subject: str | None = None


def access_of(said: Assertion) -> Access:
    tenant, grant = _choose(said)
    if grant.role != "agent":
        return Access(said.one("id"), tenant, grant.role)
    kinds = DEFAULT_SOURCE_KINDS if grant.source_kinds is None else grant.source_kinds
    access = Access(
        said.one("id"),
        tenant,
        grant.role,
        banks=_narrowed(said, "banks", grant.banks or []),
        purposes=_narrowed(said, "purposes", grant.purposes or [ANY]) - {ANY},
        source_kinds=_narrowed(said, "source_kinds", kinds),
        subject=ANY if grant.any_subject else _subject(said),
    )
    if not (access.banks and access.purposes):
        raise unmapped("an agent needs a bank and a purpose")
    return access


def _choose(said: Assertion) -> tuple[str, Grant]:
    """The first grant that fits. Which tenant's data is touched is never left to that order."""
    tenants, groups = set(said.provider.tenants), said.many("groups") | {ANY}
    if "tenant" in said.facts:
        tenants &= {said.one("tenant")}
    fitting = [
        (tenant, grant)
        for grant in said.provider.grants
        if grant.group in groups and ("role" not in said.facts or grant.role in said.many("role"))
        for tenant in (tenants & {grant.tenant} if grant.tenant else tenants)
    ]
    if not fitting:
        raise unmapped("no grant fits its tenant, groups and role")
    if len({tenant for tenant, _ in fitting}) > 1:
        raise unmapped("grants of more than one tenant fit it")
    return fitting[0]


def _narrowed(said: Assertion, fact: str, granted: Iterable[str]) -> frozenset[str]:
    most = frozenset(granted)
    if fact not in said.facts:
        return most
    if said.facts[fact] is None:
        raise unmapped(f"its {fact} are missing")
    claimed = said.many(fact)
    return claimed if ANY in most else claimed & most


def _subject(said: Assertion) -> str:
    subject = said.one("subject" if "subject" in said.facts else "id")
    if subject == ANY:
        raise unmapped("only a grant can allow any subject")
    return subject
