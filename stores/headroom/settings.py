from stores.section import Text
from stores.settings import OneTenantSettings


class HeadroomSettings(OneTenantSettings):
    factory = "stores.headroom.store:HeadroomStore"

    path: Text
    logs: list[Text] = []  # noqa: RUF012
    clear_caches: bool = False
