"""Reads mem0's own configuration, with its defaults, to learn where it keeps things."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from stores.contract import Store, StoreError
from stores.kinds import settings_class
from stores.mem0.settings import Mem0Settings
from stores.rows import Fields

Json = dict[str, Any]
# By provider, what the name of a payload's key starts with.
PAYLOADS = {"chroma": "", "milvus": "metadata.", "pgvector": "payload.", "qdrant": ""}
DEFAULT_FOLDERS = {"chroma": "/tmp/chroma", "qdrant": "/tmp/qdrant"}


@dataclass(frozen=True)
class Layout:
    provider: str
    name: str  # of the memories' collection
    memories: Store
    entities: Store
    histories: list[Path]
    is_in_default_folder: bool
    has_graph: bool  # mem0 1.x could keep one

    @property
    def entities_name(self) -> str:
        return f"{self.name}_entities"

    def key(self, name: str) -> str:
        return PAYLOADS[self.provider] + name


def read_layout(settings: Mem0Settings, base: Path) -> Layout:
    """The file holds API keys, so no error quotes it."""
    try:
        if local := settings.vectors:
            options = {"path": local.path, "collection_name": local.collection}
            config = {"vector_store": {"provider": local.provider, "config": options}}
            return _layout(config, base, settings, base)
        file = (base / str(settings.config)).resolve()
        return _layout(json.loads(file.read_bytes()), file.parent, settings, base)
    except OSError as error:
        raise StoreError(f"mem0's configuration cannot be read: {error.strerror}") from None
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise StoreError(f"mem0's vector store has an unusable setting: {cause}") from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise StoreError(f"mem0's configuration is not JSON: {error.msg} at {place}") from None
    except (ValueError, TypeError, AttributeError):
        raise StoreError("mem0's configuration is not JSON of the shape that mem0 takes") from None


def _layout(config: Json, home: Path, settings: Mem0Settings, base: Path) -> Layout:
    vector_store = config.get("vector_store") or {}
    provider, options = vector_store.get("provider", "qdrant"), vector_store.get("config") or {}
    if provider not in PAYLOADS:
        raise StoreError(f"mem0's vector store is none of {', '.join(PAYLOADS)}")
    fields = Fields(
        id="id", subject=f"{PAYLOADS[provider]}user_id", text=f"{PAYLOADS[provider]}data"
    )
    store_of: Callable[[str], Store]
    if provider == "pgvector":
        address: Json = {}
        store_of = partial(_table, options, fields, settings.purge)
    else:
        address = {"chroma": _chroma, "milvus": _milvus, "qdrant": _qdrant}[provider](options)
        block = {"kind": provider, "tenants": settings.tenants, "fields": fields, **address}
        block |= {"assume_stopped": settings.assume_stopped} if provider == "chroma" else {}
        store_of = partial(_collection, {**block, "purge": settings.purge}, home)
    name = options.get("collection_name", "mem0")
    return Layout(
        provider,
        name,
        store_of(name),
        store_of(f"{name}_entities"),
        list(dict.fromkeys((base / each).resolve() for each in settings.histories))
        or _history(config, home),
        is_in_default_folder=address.get("path") in DEFAULT_FOLDERS.values(),
        has_graph=bool((config.get("graph_store") or {}).get("config")),
    )


def usual_history() -> Path:
    return Path(os.environ.get("MEM0_DIR") or Path.home() / ".mem0", "history.db")


def _history(config: Json, home: Path) -> list[Path]:
    path = config.get("history_db_path", usual_history())
    return [] if path in (":memory:", "") else [(home / path).resolve()]


def _collection(block: Json, home: Path, name: str) -> Store:
    return (
        settings_class(block["kind"]).model_validate({**block, "collection": name}).connector(home)
    )


def _table(options: Json, fields: Fields, purges: bool, name: str) -> Store:
    from psycopg.conninfo import make_conninfo

    from stores.sql.postgresql.store import PostgresStore

    given = options.get("connection_string") or ""
    if not (given or options.get("host")):
        raise StoreError("mem0's configuration names no PostgreSQL server")
    login = {key: options.get(key) for key in ("host", "port", "user", "password")}
    parts = {} if given else {**login, "dbname": options.get("dbname", "postgres")}
    url = make_conninfo(given, **parts, sslmode=options.get("sslmode"))
    return PostgresStore(url, name, fields, purges=purges)


def _milvus(options: Json) -> Json:
    uri, token = options.get("url", "http://localhost:19530"), options.get("token") or None
    return {"uri": uri, "token": token, "database": options.get("db_name") or "default"}


def _chroma(options: Json) -> Json:
    if options.get("api_key") and options.get("tenant"):
        raise StoreError("mem0 on Chroma Cloud is not supported")
    if options.get("host") and options.get("port"):
        return {"url": _url(options["host"], options["port"], https=False)}
    return {"path": options.get("path", DEFAULT_FOLDERS["chroma"]) or "db"}


def _qdrant(options: Json) -> Json:
    key, https = options.get("api_key") or None, options.get("https")
    is_secure = bool(key) if https is None else https
    if options.get("url"):
        return {"url": _url(options["url"], 6333, https=is_secure), "api_key": key}
    if options.get("host") and options.get("port"):
        return {"url": _url(options["host"], options["port"], https=is_secure), "api_key": key}
    if key or https is not None:
        raise StoreError("mem0's configuration has settings of a Qdrant server, but no address")
    return {"path": options.get("path", DEFAULT_FOLDERS["qdrant"])}


def _url(address: str, port: int, *, https: bool) -> str:
    parts = urlsplit(address if "://" in address else f"{'https' if https else 'http'}://{address}")
    return (parts if parts.port else parts._replace(netloc=f"{parts.netloc}:{port}")).geturl()
