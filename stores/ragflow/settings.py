from pathlib import Path
from typing import Self

from pydantic import model_validator

from stores.addresses import (
    inspecting,
    quick,
)
from stores.json_api import BEARER, Server, ServerUrl, api_at, server_keys
from stores.naming import SUBJECT, Template
from stores.section import Text
from stores.settings import OneTenantSettings, Proposal


class RagflowSettings(OneTenantSettings, Server):
    factory = "stores.ragflow.store:RagflowStore"

    url: ServerUrl
    dataset: Template | None = None
    memory: Template | None = None
    session: Template | None = None
    subject_key: Text | None = None
    common_datasets: list[Text] = []  # noqa: RUF012
    delete_citing_sessions: bool = False

    @model_validator(mode="after")
    def _session_names_stand_out(self) -> Self:
        # RAGFlow names sessions itself, and each of those names would pass for an owner.
        if self.session == SUBJECT:
            raise ValueError(f"session must hold more than {SUBJECT}, as in user-{SUBJECT}")
        return self

    @classmethod
    @quick
    def recognises(cls, address: str, base: Path) -> bool:
        with api_at(address, *BEARER) as api:
            answer = api.call("GET", "api", "v1", "system", "version")
        return answer["code"] == 0 and str(answer["data"]).startswith("v")

    @classmethod
    def propose(cls, address: str, base: Path) -> list[Proposal]:
        from stores.ragflow.api import Api
        from stores.ragflow.proposal import guess_mapping

        with inspecting(), api_at(address, *BEARER) as api:
            return [server_keys(address) | guess_mapping(Api(api))]
