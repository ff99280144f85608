"""Looks again where stores were found, for places that have appeared since."""

from pathlib import Path
from urllib.parse import quote

from pydantic import SecretStr

from stores.discovery.covered import Configured
from stores.discovery.found import Found
from stores.discovery.search import Search
from stores.settings import StoreSettings
from stores.sql.settings import address_in


def in_folder(path: str, tenant: str, base: Path, known: Configured) -> list[Found]:
    """It opens none of the config's stores."""
    search = Search(base, [tenant], known, spares_attached=True)
    search.look_at(str(base / path))
    return _with_owners(search)


def beside(settings: StoreSettings, tenant: str, base: Path, known: Configured) -> list[Found]:
    """In a store's own database, server or folder. The caller holds its lock."""
    if not (address := _address_of(settings)):
        return []
    if settings.kind == "files":
        search = Search(base, [tenant], known, spares_attached=True)
        search.look_at(str(base / address))
    else:
        search = Search(base, [tenant], known)
        is_sql = address.startswith(("sqlite:", "postgresql:"))
        for kind in {settings.kind, "sql" if is_sql else settings.kind}:
            search.insist_on(kind, address_in(address))
    return _with_owners(search)


def _with_owners(search: Search) -> list[Found]:
    report = search.finish()
    return [each for each in (*report.stores, *report.undecided) if each.owners]


def _address_of(settings: StoreSettings) -> str | None:
    """With its login, as an operator would give it."""

    def first(*keys: str) -> str:
        value = next(filter(None, (getattr(settings, each, None) for each in keys)), "")
        return value.get_secret_value() if isinstance(value, SecretStr) else str(value)

    if bucket := first("bucket"):
        return f"{first('endpoint_url').rstrip('/') or 's3:/'}/{bucket}"
    address, user, secret = first("url", "uri", "path"), first("user"), first("password", "api_key")
    if token := first("token"):
        user, _, secret = token.rpartition(":")
    if "://" in address and "@" not in address and (user or secret):
        return address.replace("://", f"://{quote(user, safe='')}:{quote(secret, safe='')}@", 1)
    return address or None
