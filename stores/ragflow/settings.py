from typing import Self

from pydantic import model_validator

from stores.json_api import Server, ServerUrl
from stores.naming import SUBJECT, Template
from stores.section import Text
from stores.settings import OneTenantSettings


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
