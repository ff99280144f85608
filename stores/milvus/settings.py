from pathlib import Path
from typing import Annotated
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, SecretStr

from stores import looking
from stores.addresses import (
    is_url,
    quick,
)
from stores.deadline import SLOW_SECONDS
from stores.guessing import located
from stores.json_api import greeting
from stores.mapped import MappedSettings
from stores.milvus.places import DEFAULT_DATABASE, TENANT, CollectionName
from stores.section import Text
from stores.settings import Proposal, Timeout

_PORT = 19530
_NO_LOGIN = 1800  # an error's code


def _bare(uri: str) -> str:
    if "://" in uri and ("@" in uri or urlsplit(uri).path.strip("/")):
        raise ValueError("must hold neither a login nor a database; use token and database")
    return uri


def _template(name: str) -> str:
    if {"{", "}"} & set(name.replace(TENANT, "")):
        raise ValueError(f"may hold no placeholder but {TENANT}")
    return name


Name = Annotated[Text, AfterValidator(_template)]


class MilvusSettings(MappedSettings):
    heavy = True
    factory = "stores.milvus.store:MilvusStore"

    timeout_seconds: Timeout = SLOW_SECONDS
    uri: Annotated[Text, AfterValidator(_bare)]
    token: SecretStr | None = None  # user:password, or an API key
    database: Name = DEFAULT_DATABASE
    collection: Name

    @property
    def tells_tenants_apart(self) -> bool:
        return super().tells_tenants_apart or self.place.per_tenant

    @classmethod
    @quick
    def recognises(cls, address: str, base: Path) -> bool:
        if not is_url(address):
            folder = base / address
            return (folder / "collections").is_dir() and (
                (folder / "databases").is_dir() or any(folder.glob("collections/*/schema.json"))
            )
        if urlsplit(address).port == _PORT:
            return True
        # It serves REST beside gRPC, and answers so with or without a login.
        answer = greeting(address, "v1", "vector", "collections").json()
        return answer["code"] == _NO_LOGIN or isinstance(answer["data"], list)

    @classmethod
    def propose(cls, address: str, base: Path) -> list[Proposal]:
        from stores.milvus.proposal import propose

        with looking.only():
            if not is_url(address):
                return located({"uri": address}, propose((base / address).resolve(), None))
            scheme, _, rest = address.partition("://")
            login, _, host = rest.rpartition("@")
            uri, token = f"{scheme}://{host.partition('/')[0]}", unquote(login).removeprefix(":")
            server = {"uri": uri, "token": token} if token else {"uri": uri}
            return located(server, propose(uri, SecretStr(token)))

    @property
    def place(self) -> CollectionName:
        return CollectionName(self.database, self.collection)

    def _require_one_tenant(self, missing: str) -> None:
        if not self.place.per_tenant:
            super()._require_one_tenant(f"{missing} or {TENANT} in its database or collection")
