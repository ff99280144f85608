from pathlib import Path
from typing import Annotated
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, SecretStr

from stores.deadline import SLOW_SECONDS
from stores.guessing import located
from stores.mapped import MappedSettings
from stores.milvus.places import DEFAULT_DATABASE, TENANT, CollectionName
from stores.section import Text
from stores.settings import Proposal, Timeout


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
    def propose(cls, address: str, base: Path) -> list[Proposal]:
        """A server's address may hold a login, which the proposal leaves out."""
        from stores.milvus.proposal import propose

        if "://" not in address:
            return located({"uri": address}, propose((base / address).resolve(), None))
        scheme, _, rest = address.partition("://")
        login, _, host = rest.rpartition("@")
        uri = f"{scheme}://{host.partition('/')[0]}"
        return located({"uri": uri}, propose(uri, SecretStr(unquote(login))))

    @property
    def place(self) -> CollectionName:
        return CollectionName(self.database, self.collection)

    def _require_one_tenant(self, missing: str) -> None:
        if not self.place.per_tenant:
            super()._require_one_tenant(f"{missing} or {TENANT} in its database or collection")
