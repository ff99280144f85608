from pathlib import Path
from typing import ClassVar, Self

from pydantic import model_validator

from stores.addresses import (
    is_url,
    quick,
)
from stores.deadline import SLOW_SECONDS
from stores.json_api import Server, greeting
from stores.naming import SUBJECT, Naming, Template
from stores.section import Text
from stores.settings import Proposal, StoreSettings, Timeout


class CogneeSettings(StoreSettings, Server):
    heavy: ClassVar[bool] = True
    factory = "stores.cognee.store:CogneeStore"

    timeout_seconds: Timeout = SLOW_SECONDS
    system_path: Text
    data_path: Text
    account: Template | None = None
    dataset: Text | None = None
    subject_key: Text | None = None
    clear_shared: bool = False

    @model_validator(mode="after")
    def _owners_can_be_told(self) -> Self:
        if bool(self.account) == bool(self.dataset) or (self.account and self.subject_key):
            raise ValueError("give either account, or dataset with or without subject_key")
        if self.dataset and self.dataset.count(SUBJECT) != (0 if self.subject_key else 1):
            raise ValueError(f"dataset must hold {SUBJECT} once, unless there is a subject_key")
        if self.dataset and not self.url:
            raise ValueError("dataset needs the url of Cognee's server")
        self._require_one_tenant("tenants of its own")
        return self

    @property
    def namings(self) -> tuple[Naming, Naming]:
        return Naming(self.account or "", "account"), Naming(self.dataset or "", "dataset")

    @classmethod
    @quick
    def recognises(cls, address: str, base: Path) -> bool:
        from stores.cognee.proposal import is_system

        if is_url(address):
            return bool(greeting(address).json()["message"] == "Hello, World, I am alive!")
        return is_system(base / address)

    @classmethod
    def propose(cls, address: str, base: Path) -> list[Proposal]:
        from stores.cognee.proposal import propose

        return propose(address, base)
