"""Reads the config file and the MEMWARDEN_* variables, which override it."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from control.base.db import SILENCE_SECONDS
from control.base.errors import SetupError, describe
from control.base.inputs import Name
from control.base.outside import Dependency, Paused
from control.core.settings.alerts import AlertSettings
from control.core.settings.audits import AuditSettings
from control.core.settings.embedding import EmbedderSettings, RerankerSettings
from control.core.settings.folders import FolderSettings
from control.core.settings.gate import GateSettings, OpaSettings
from control.core.settings.identity import Issuers, IssuerSettings, ProxySettings, RateLimitSettings
from control.core.settings.indexes import IndexSettings
from control.core.settings.keys import KmsSettings
from control.core.settings.metrics import MetricsSettings
from control.core.settings.request_hooks import RequestHooks
from control.core.settings.tracing import TracingSettings
from stores.kinds import AnyStoreSettings
from stores.links.settings import LinkSettings
from stores.records import SilentError, is_silence

if TYPE_CHECKING:
    from stores.attached import Attached, Watch
    from stores.links.link import Link

DEFAULT_FILE = Path("memwarden.toml")
LEDGER, INDEX = "ledger", "index"  # memwarden's own stores
LINK = "link:"  # before a link's name, where links are listed with stores


def _database_url(url: str) -> str:
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        raise ValueError("is not a database URL") from None
    if parsed.get_backend_name() not in {"sqlite", "postgresql"} or not parsed.database:
        raise ValueError("must name a SQLite file or a PostgreSQL database")
    return url


DatabaseUrl = Annotated[str, AfterValidator(_database_url)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    data_dir: Path = Path("memwarden-data")
    database_url: DatabaseUrl | None = None
    key_store_url: DatabaseUrl | None = None
    database_timeout_seconds: float = Field(SILENCE_SECONDS, gt=0, le=3600)
    recheck_days: int = Field(90, ge=1, le=3650)
    erasure_retry_seconds: float = Field(60, ge=0, le=86400)
    stores: dict[Name, AnyStoreSettings] = {}
    links: dict[Name, LinkSettings] = {}
    folders: dict[Name, FolderSettings] = {}
    max_linked_ids: int = Field(5000, ge=1, le=1_000_000)  # that links may give one person
    oidc: Issuers = {}
    proxy: ProxySettings | None = None
    rate_limit: RateLimitSettings = RateLimitSettings()
    alerts: AlertSettings = AlertSettings()
    audits: AuditSettings = AuditSettings()
    gate: GateSettings = GateSettings()
    opa: OpaSettings | None = None
    embedder: EmbedderSettings | None = None
    reranker: RerankerSettings | None = None
    kms: KmsSettings = KmsSettings()
    index: IndexSettings | None = None
    metrics: MetricsSettings | None = None
    tracing: TracingSettings | None = None
    request_hooks: RequestHooks = {}
    sweep_seconds: float = Field(300, ge=0.1, le=86400)

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        for name in self.stores:
            if name in (LEDGER, INDEX) or name.startswith(("backup:", "manual:", LINK)):
                raise ValueError(f"stores.{name}: this name belongs to memwarden's own stores")
        if unknown := set(self.audits.gated_stores) - self.stores.keys():
            raise ValueError(f"audits.gated_stores: there is no store {min(unknown)}")
        if self.database_url and self.database_url == self.key_store_url:
            raise ValueError("key_store_url: must differ from database_url, or backups hold keys")
        for name, store in self.stores.items():
            _require_tenants(f"stores.{name}", store.tenants)
        for name, link in self.links.items():
            _require_tenants(f"links.{name}", link.tenants)
        return self

    def stores_of(self, tenant: str) -> dict[str, AnyStoreSettings]:
        return {name: store for name, store in self.stores.items() if tenant in store.tenants}

    def links_of(self, tenant: str) -> dict[str, LinkSettings]:
        return {name: link for name, link in self.links.items() if tenant in link.tenants}


def _require_tenants(block: str, tenants: list[str]) -> None:
    try:
        TypeAdapter(list[Name]).validate_python(tenants)
    except ValidationError as error:
        raise ValueError(f"{block}.tenants.{describe(error.errors())}") from None
    if "*" in tenants:
        raise ValueError(f"{block}.tenants: name each tenant, as * is no wildcard")


class Config(BaseModel):
    settings: Settings
    base: Path  # where relative paths start
    data_dir: Path
    _watched: dict[str, Dependency] = PrivateAttr(default_factory=dict)  # outlast the connectors

    def store(self, name: str) -> "Attached":
        """An attached store's connector. It connects to nothing yet."""
        from stores.attached import attach  # most commands open no store

        settings = self.settings.stores[name]
        return attach(settings, self.base, self._watch(f"store:{name}", settings.pause_seconds))

    def link(self, name: str, seconds: float | None = None) -> "Link":
        """Likewise. It waits no longer than `seconds` for an answer."""
        from stores.links.link import Link

        settings = self.settings.links[name]
        if seconds and seconds < settings.timeout_seconds:
            settings = settings.model_copy(update={"timeout_seconds": seconds, "pause_seconds": 0})
            name += ":briefly"  # that it was too slow for this keeps nobody else from asking it
        return Link(settings, self.base, self._watch(LINK + name, settings.pause_seconds))

    def _watch(self, name: str, pause_seconds: float) -> "Watch":
        new = Dependency(name, pause_seconds, is_failure=is_silence)
        return partial(_watching, self._watched.setdefault(name, new))


@contextmanager
def _watching(store: Dependency) -> Iterator[None]:
    try:
        with store.watching():
            yield
    except Paused:
        raise SilentError(
            "the store did not answer a moment ago, and was not asked again"
        ) from None


class _StoreVariables(BaseModel, extra="allow"):
    """A key that is not named here is read as JSON where it can be: 2024 would be a number."""

    tenants: list[str] = []
    fields: dict[str, str] = {}
    table: str = ""
    collection: str = ""
    path: str = ""


class _LinkVariables(BaseModel, extra="allow"):
    tenants: list[str] = []
    table: str = ""
    tenant: str = ""


class _Variables(BaseSettings):
    """The variables as text. They are validated together with the file."""

    data_dir: str | None = None
    database_url: str | None = None
    key_store_url: str | None = None
    database_timeout_seconds: str | None = None
    recheck_days: str | None = None
    erasure_retry_seconds: str | None = None
    stores: dict[str, _StoreVariables] = {}
    links: dict[str, _LinkVariables] = {}
    max_linked_ids: str | None = None
    oidc: dict[str, IssuerSettings] = {}
    proxy: ProxySettings | None = None
    rate_limit: RateLimitSettings | None = None
    alerts: AlertSettings | None = None
    audits: AuditSettings | None = None
    gate: GateSettings | None = None
    opa: OpaSettings | None = None
    embedder: dict[str, str] = {}
    reranker: dict[str, str] = {}
    kms: KmsSettings | None = None
    index: IndexSettings | None = None
    metrics: dict[str, str] = {}
    tracing: dict[str, str] = {}
    request_hooks: dict[str, dict[str, str]] = {}
    sweep_seconds: str | None = None


def load_config(
    file: Path | None = None, data_dir: Path | None = None, *, environment: bool = True
) -> Config:
    if file is None and DEFAULT_FILE.exists():
        file = DEFAULT_FILE
    values = _overlay(_read(file) if file else {}, _variables() if environment else {})
    base = (file.parent if file else Path()).resolve()
    try:
        settings = Settings.model_validate(values, context={"base": base})
    except ValidationError as error:
        raise SetupError(f"The config is not valid: {describe(error.errors())}") from None
    folder = (data_dir or base / settings.data_dir).resolve()
    return Config(settings=settings, base=base, data_dir=folder)


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SetupError(f"The config {file} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SetupError(f"The config {file} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"The config {file} is not valid TOML: {error}.") from None


def _variables() -> dict[str, Any]:
    try:
        return EnvSettingsSource(
            _Variables, env_prefix="MEMWARDEN_", env_nested_delimiter="__", env_ignore_empty=True
        )()
    except SettingsError:
        raise SetupError("A MEMWARDEN_ variable for a list or a table must hold JSON.") from None


def _overlay(values: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    merged = dict(values)
    # A shell cannot put "-" in a variable's name, so SUPPORT_VECTORS means support-vectors.
    spelling = {key.lower().replace("-", "_"): key for key in values}
    for name, value in overrides.items():
        key = spelling.get(name, name)
        both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _overlay(merged[key], value) if both_tables else value
    return merged
