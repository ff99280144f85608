"""The index in Milvus collections. A regulated tenant's are read and written as its own user."""

import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from pymilvus import DataType, MilvusClient

from control.base.db import in_batches
from control.core.embedding.embedders import Vectors
from control.core.settings.indexes import IndexSettings
from control.core.vector_databases.backend import Backend, Entry, Space
from stores.contract import Store
from stores.milvus.connection import call
from stores.milvus.filters import Schema, literal
from stores.milvus.places import DEFAULT_DATABASE
from stores.milvus.reading import Reader
from stores.milvus.settings import MilvusSettings

SETUP_SECONDS = 600
PAGE = 5000
PRIVILEGES = ("Search", "Query", "Insert", "Delete")


class Milvus(Backend):
    leftovers = "the Milvus server's message queue, and segments that it has yet to collect"

    def __init__(self, settings: IndexSettings) -> None:
        super().__init__(settings)
        self._token = settings.token.get_secret_value() if settings.token else ""
        self._clients: dict[tuple[str, str], MilvusClient] = {}
        self._connecting = threading.Lock()
        self._exact = {"consistency_level": "Strong", "timeout": settings.timeout_seconds}

    def ping(self) -> None:
        with self._client() as admin:
            admin.list_collections(timeout=self.settings.timeout_seconds)

    def _names(self, database: str) -> list[str]:
        timeout = self.settings.timeout_seconds
        with self._client() as admin:
            if database and database not in admin.list_databases(timeout=timeout):
                return []
        with self._client(database) as admin:
            return list(admin.list_collections(timeout=timeout))

    def create(self, space: Space) -> None:
        self.ping()  # the calls below may wait long
        with self._client() as admin:
            if space.database and space.database not in admin.list_databases():
                admin.create_database(space.database, timeout=SETUP_SECONDS)
        with self._client(space.database) as admin:
            if not admin.has_collection(space.name, timeout=SETUP_SECONDS):
                admin.create_collection(space.name, schema=_schema(space), timeout=SETUP_SECONDS)
            if not admin.list_indexes(space.name):
                index = admin.prepare_index_params(
                    "vector", index_type="AUTOINDEX", metric_type="IP"
                )
                admin.create_index(space.name, index, timeout=SETUP_SECONDS)
            admin.load_collection(space.name, timeout=SETUP_SECONDS)
            if login := self._login(space):
                _admit(admin, space, *login)

    def drop(self, space: Space) -> None:
        with self._client(space.database) as admin:
            admin.drop_collection(space.name, timeout=SETUP_SECONDS)

    def put(self, space: Space, entries: Sequence[tuple[Entry, Vectors]]) -> None:
        rows = [{**entry._asdict(), "vector": vector.tolist()} for entry, vector in entries]
        # Milvus 2.3's upsert ignores the partition key, and no filtered read then sees the row.
        self.remove(space, self.present(space, [entry.id for entry, _ in entries]))
        with self._as_tenant(space) as client:
            client.insert(space.name, rows, timeout=self.settings.timeout_seconds)

    def remove(self, space: Space, ids: Collection[str] | None) -> None:
        for batch in in_batches(self.owned_by(space, None) if ids is None else ids, PAGE):
            with self._as_tenant(space) as client:
                client.delete(space.name, filter=_in("id", batch), **self._exact)

    def count(self, space: Space) -> int:
        with self._as_tenant(space) as client:
            [row] = client.query(space.name, _filter(space), ["count(*)"], **self._exact)
            return int(row["count(*)"])

    def present(self, space: Space, ids: Collection[str]) -> set[str]:
        clauses = (_in("id", batch) for batch in in_batches(ids, PAGE))
        return {each for clause in clauses for each in self._ids(space, clause)}

    def owned_by(self, space: Space, owners: Collection[int] | None) -> set[str]:
        return self._ids(space, _filter(space, owners)) if owners is None or owners else set()

    def nearest(
        self, space: Space, vector: Vectors, limit: int, owners: Collection[int] | None = None
    ) -> list[Entry]:
        with self._as_tenant(space) as client:
            [hits] = client.search(
                space.name,
                [vector.tolist()],
                filter=_filter(space, owners),
                limit=limit,
                output_fields=list(Entry._fields),
                search_params={"metric_type": "IP"},
                **self._exact,
            )
            return [Entry(*(hit["entity"][field] for field in Entry._fields)) for hit in hits]

    def connector(self, database: str, name: str) -> Store:
        block = {"kind": "milvus", "uri": self.settings.url.get_secret_value(), "collection": name}
        access = {"token": self._token or None, "database": database or None}
        fields = {"id": "id", "tenant": "tenant", "subject": "owner"}
        given = {key: value for key, value in access.items() if value}
        block_for_all = {**block, **given, "fields": fields, "tenants": ["*"], "purge": True}
        return MilvusSettings.model_validate(block_for_all).connector(Path())

    def close(self) -> None:
        while self._clients:
            self._clients.popitem()[1].close()

    def _ids(self, space: Space, clause: str) -> set[str]:
        schema = Schema(_schema(space).to_dict() | {"collection_name": space.name})
        database, seconds = space.database or DEFAULT_DATABASE, self.settings.timeout_seconds
        with self._as_tenant(space) as client:
            reader = Reader(partial(call, client, database, seconds=seconds), schema, [])
            return {row["id"] for row in reader.entities([clause], ["id"], to_the_end=True)}

    def _login(self, space: Space) -> tuple[str, str] | None:
        tenant = self.settings.regulated.get(space.tenant)
        if tenant and tenant.password and tenant.isolation == space.isolation:
            return f"{self.settings.prefix}_{space.tag}", tenant.password.get_secret_value()
        return None

    def _as_tenant(self, space: Space) -> AbstractContextManager[MilvusClient]:
        return self._client(space.database, ":".join(self._login(space) or ()))

    @contextmanager
    def _client(self, database: str = "", token: str = "") -> Iterator[MilvusClient]:
        with self._guard():
            with self._connecting:
                if (database, token) not in self._clients:
                    self._clients[database, token] = MilvusClient(
                        self.settings.url.get_secret_value(),
                        db_name=database,
                        token=token or self._token,
                        timeout=self.settings.timeout_seconds,
                        dedicated=True,
                    )
            yield self._clients[database, token]


def _schema(space: Space) -> Any:
    schema = MilvusClient.create_schema()
    schema.add_field("id", DataType.VARCHAR, is_primary=True, max_length=64)
    shared = space.isolation == "shared"
    schema.add_field("tenant", DataType.VARCHAR, max_length=16, is_partition_key=shared)
    schema.add_field("owner", DataType.INT64)
    schema.add_field("vector", DataType.FLOAT_VECTOR, dim=space.dimensions)
    return schema


def _admit(admin: MilvusClient, space: Space, user: str, password: str) -> None:
    """The user's one role has the same name, and rights in the tenant's own collections alone."""
    if user not in admin.list_users():
        admin.create_user(user, password)
    if user not in admin.list_roles():
        admin.create_role(user)
    admin.grant_role(user, user)
    for privilege in PRIVILEGES:
        admin.grant_privilege(user, "Collection", privilege, space.name, space.database)


def _filter(space: Space, owners: Collection[int] | None = None) -> str:
    tenant = f"tenant == {literal(space.tag)}"
    return tenant if owners is None else f"{tenant} and {_in('owner', owners)}"


def _in(field: str, values: Collection[str] | Collection[int]) -> str:
    return f"{field} in [{', '.join(literal(value) for value in values)}]"
