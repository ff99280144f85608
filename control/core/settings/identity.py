"""The config's sections `oidc`, `proxy` and `rate_limit`."""

from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, HttpUrl, IPvAnyNetwork, SecretStr, model_validator

from control.base.inputs import Identifier, Label, Name
from control.base.roles import ANY, Role
from policies.rules import SourceKind
from stores.section import Section

PROXY = "proxy"

# Asymmetric only: with HS256, whoever has the public key could sign.
Algorithm = Literal[
    "RS256", "RS384", "RS512", "PS256", "PS384", "PS512",
    "ES256", "ES384", "ES512", "EdDSA", "Ed25519", "Ed448",
]  # fmt: skip


class RateLimitSettings(Section):
    per_second: float = Field(2000, ge=0.001, allow_inf_nan=False)
    burst: int | None = Field(None, ge=1)  # by default, one second's worth


class Claims(Section):
    """The name of the claim, or of the header, that holds each fact."""

    id: Label = "sub"
    subject: Label | None = None  # by default, the same as `id`
    groups: Label | None = None
    tenant: Label | None = None
    role: Label | None = None
    banks: Label | None = None
    purposes: Label | None = None
    source_kinds: Label | None = None

    def named(self) -> dict[str, str]:
        return self.model_dump(exclude_none=True)


class Headers(Claims):
    id: Label = Field()


class Grant(Section):
    """The most that the members of a group may do."""

    group: Identifier  # "*" is everyone; it has no default, so that leaving it out opens nothing
    role: Role
    tenant: Name | None = None
    banks: list[Name] | None = None
    purposes: list[Name] | None = Field(None, min_length=1)
    source_kinds: list[SourceKind] | None = None
    any_subject: bool = False

    @model_validator(mode="after")
    def _scope_fits_the_role(self) -> Self:
        if self.role != "agent":
            if self.any_subject or (self.banks, self.purposes, self.source_kinds) != (None,) * 3:
                raise ValueError("only an agent can be limited; other roles span the tenant")
        elif not self.banks:
            raise ValueError("an agent's grant needs banks")
        elif ANY in (self.purposes or []):
            raise ValueError("purposes must be listed by name")
        return self


class Provider(Section):
    """What an issuer and a proxy have in common."""

    tenants: list[Name] = Field(min_length=1)
    grants: list[Grant] = Field(min_length=1)

    def _check_grants(self, names: Claims) -> None:
        for number, grant in enumerate(self.grants):
            if grant.tenant not in (None, *self.tenants):
                cause = "its tenant is not among tenants"
            elif not (grant.tenant or names.tenant) and len(set(self.tenants)) > 1:
                cause = "with several tenants, it must name one, or a claim or header must"
            elif grant.group != ANY and not names.groups:
                cause = "it names a group, but no claim or header is named for groups"
            elif grant.role == "agent" and not (grant.purposes or names.purposes):
                cause = "an agent's grant needs purposes, or a claim or header that holds them"
            else:
                continue
            raise ValueError(f"grants.{number}: {cause}")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _protected(url: HttpUrl) -> HttpUrl:
    if url.scheme != "https" and not is_loopback(url.host or ""):
        raise ValueError("must be https, or http on loopback")
    return url


ProtectedUrl = Annotated[HttpUrl, AfterValidator(_protected)]


class ConsoleClient(Section):
    """How the console signs people in at an issuer."""

    client_id: Identifier
    client_secret: SecretStr | None = None
    authorization_url: ProtectedUrl
    token_url: ProtectedUrl
    console_url: ProtectedUrl  # as browsers reach it, since a request's Host proves nothing
    scope: Identifier = "openid"


class IssuerSettings(Provider):
    issuer: Identifier
    audience: Identifier
    algorithms: list[Algorithm] = Field(min_length=1)
    jwks_url: ProtectedUrl | None = None
    jwks_file: Path | None = None
    key_cache_seconds: int = Field(300, ge=30, le=86_400)
    leeway_seconds: int = Field(30, ge=0, le=300)
    claims: Claims = Claims()
    console: ConsoleClient | None = None

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if (self.jwks_url is None) == (self.jwks_file is None):
            raise ValueError("needs jwks_url or jwks_file, and not both")
        self._check_grants(self.claims)
        return self


class ProxySettings(Provider):
    addresses: list[IPvAnyNetwork] = Field(min_length=1)
    headers: Headers

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if any(network.prefixlen == 0 for network in self.addresses):
            raise ValueError("addresses: must not cover every address, or anyone could be anyone")
        self._check_grants(self.headers)
        return self


def _distinct(issuers: dict[str, IssuerSettings]) -> dict[str, IssuerSettings]:
    if PROXY in issuers:
        raise ValueError(f"the name {PROXY} belongs to the proxy")
    if len({each.issuer for each in issuers.values()}) < len(issuers):
        raise ValueError("two sections have the same issuer")
    return issuers


Issuers = Annotated[dict[Name, IssuerSettings], AfterValidator(_distinct)]
