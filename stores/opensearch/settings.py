import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from stores.addresses import quick
from stores.json_api import greeting, url_check
from stores.mapped import MappedSettings
from stores.section import Text
from stores.settings import Proposal


def _one_target(index: str) -> str:
    if re.search(r"^[-_+<]|^\.+$|[,:/\s]", index):
        raise ValueError("must be one name, alias or pattern of this cluster")
    return index


class OpenSearchSettings(MappedSettings):
    factory = "stores.opensearch.store:OpenSearchStore"

    url: Annotated[str, url_check("such as https://search.example.org:9200", "user and password")]
    index: Annotated[Text, AfterValidator(_one_target)]
    user: Text | None = None
    password: SecretStr | None = None
    api_key: SecretStr | None = None
    ca_file: Text | None = None
    wait_seconds: float = Field(default=2, ge=0, le=600)  # before a purge is put off

    @model_validator(mode="after")
    def _one_login(self) -> Self:
        if (self.user is None) != (self.password is None) or (self.user and self.api_key):
            raise ValueError("give user and password together, or api_key alone")
        return self

    @classmethod
    @quick
    def recognises(cls, address: str, base: Path) -> bool:
        reply = greeting(address)
        challenge = reply.headers.get("WWW-Authenticate", "")
        if re.search('realm="(OpenSearch Security|Open Distro Security|security)"', challenge):
            return True
        return "lucene_version" in reply.json()["version"]

    @classmethod
    def propose(cls, address: str, base: Path) -> list[Proposal]:
        from stores.opensearch.proposal import propose

        return propose(address)
