"""Calls a server that speaks JSON. Its error messages may quote a filter, so none is passed on."""

import hashlib
import ssl
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote, urlsplit

import httpx
from pydantic import AfterValidator, SecretStr

from stores import deadline
from stores.addresses import split_login
from stores.contract import Record, StoreError
from stores.rows import Row, flatten
from stores.section import Section, Text

BEARER = ("Authorization", "Bearer ")  # a key's header and scheme


class NotFoundError(StoreError):
    pass


class RefusedKeyError(StoreError):
    pass


def record_of(id_: str, subject: str | None, text: str | None, item: Mapping[str, Any]) -> Record:
    fields = {name: each for pair in item.items() for name, each in flatten(*pair)}
    return Record(id_, subject, text or None, (), (*Row(fields).strings, text or ""), fields=fields)


def url_check(example: str, login: str) -> AfterValidator:
    """`login` names the settings that take the credentials."""

    def checked(url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.query:
            raise ValueError(f"must be a URL {example}")
        if "@" in parts.netloc:
            raise ValueError(f"must not hold credentials; set {login}")
        return url

    return AfterValidator(checked)


ServerUrl = Annotated[str, url_check("that starts with http:// or https://", "api_key")]


class Server(Section):
    url: ServerUrl | None = None
    api_key: SecretStr | None = None
    ca_file: Text | None = None


def server_keys(address: str) -> dict[str, str]:
    """Those of a `Server`, from a URL whose password, or else whose user, is the API key."""
    url, user, password = split_login(address)
    if urlsplit(url).scheme not in ("http", "https"):
        raise StoreError("the address must be a URL that starts with http:// or https://")
    return {"url": url} | ({"api_key": password or user} if password or user else {})


def api_at(address: str, key_header: str, scheme: str = "") -> AbstractContextManager["Api"]:
    return connect(Server.model_validate(server_keys(address)), Path(), key_header, scheme)


def greeting(address: str, *path: str, **query: str) -> httpx.Response:
    """What a server answers to anyone, by which it can be recognised."""
    with client(server_keys(address)["url"], None) as http:
        return http.get("/".join(path), params=query)


def site_of(server: Server) -> str:
    """Another key may reach another account, where the same names mean other things."""
    key = server.api_key.get_secret_value() if server.api_key else ""
    return f"{str(server.url).rstrip('/')} {hashlib.sha256(key.encode()).hexdigest()}"


class Api:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http

    def call(self, method: str, *path: str, body: Any = None, **query: Any) -> Any:
        if {".", ".."} & set(path):
            raise StoreError("a name cannot be part of a URL")
        url = "/".join(quote(part, safe="") for part in path)
        try:
            reply = self._http.request(method, url, json=body, params=query)
        except httpx.TransportError as error:
            raise unreached(error, "the server cannot be reached, or did not answer") from None
        if reply.status_code in (401, 403):
            raise RefusedKeyError(f"the server refused the key (HTTP {reply.status_code})")
        if not reply.is_success:
            kind = NotFoundError if reply.status_code == 404 else StoreError
            raise kind(f"the server failed a request (HTTP {reply.status_code})")
        try:
            return reply.json() if reply.content else None
        except ValueError:
            raise StoreError("the server's answer is not JSON") from None


@contextmanager
def connect(settings: Server, base: Path, key_header: str, scheme: str = "") -> Iterator[Api]:
    key, ca_file = settings.api_key, settings.ca_file
    headers = {key_header: scheme + key.get_secret_value()} if key else {}
    with client(str(settings.url), base / ca_file if ca_file else None, headers=headers) as http:
        yield Api(http)


def client(url: str, ca_file: Path | None, **login: Any) -> httpx.Client:
    trusted: ssl.SSLContext | bool = False
    if urlsplit(url).scheme == "https":
        try:
            trusted = ssl.create_default_context(cafile=ca_file)
        except OSError:
            raise StoreError("ca_file cannot be read as PEM certificates") from None
    limits = httpx.Timeout(deadline.seconds(), connect=deadline.to_connect())
    return httpx.Client(base_url=url, verify=trusted, timeout=limits, trust_env=False, **login)


def unreached(error: httpx.TransportError, otherwise: str) -> StoreError:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return StoreError("the server's certificate is not trusted; see ca_file")
    return StoreError(otherwise)
