import re
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, SecretStr

from stores.contract import StoreError
from stores.layout import Layout
from stores.layout_store import LayoutSettings
from stores.redis.endings import WithEndings
from stores.section import Section, Text
from stores.settings import StoreSettings

# The client would take a database that is not a number for database 0.
_URL = re.compile(r"(?:rediss?://[^/?#]+(?:/\d*)?|unix://[^/?#]*/[^?#]+)(?:\?[^#]*)?")
_EXAMPLE = "a URL such as redis://HOST:6379/0, with any password percent-encoded"


def _url(url: SecretStr) -> SecretStr:
    if not _URL.fullmatch(url.get_secret_value()):
        raise ValueError(f"must be {_EXAMPLE}")
    return url


class KeyTypes(Section):
    """A recipe's fingerprint."""

    type: Text
    endings: dict[Text, Text] = {}  # the type of the keys with each  # noqa: RUF012


class RedisSettings(LayoutSettings):
    factory = "stores.redis.store:RedisStore"
    extra = "redis", "the Redis client is not installed: pip install 'memwarden[redis]'"
    of_one_layout: ClassVar = (*LayoutSettings.of_one_layout, "endings")

    url: Annotated[SecretStr, AfterValidator(_url)]
    endings: list[Text] = []  # of an owner's further keys, after a whole one  # noqa: RUF012
    fingerprint: KeyTypes | None = None

    @property
    def parsed_layout(self) -> Layout:
        return WithEndings(self.layout, self.endings) if self.endings else super().parsed_layout

    def name_for(self, other: StoreSettings) -> str | None:
        if not isinstance(other, RedisSettings) or other.layout != self.layout:
            return None
        from stores.redis.node import address_of

        (server, _), (its, number) = (address_of(s.url.get_secret_value()) for s in (self, other))
        return f"database {number}" if its == server else None

    @classmethod
    def recognises(cls, address: str, base: Path) -> bool:
        return address.startswith(("redis://", "rediss://", "unix://"))

    @classmethod
    def propose(cls, address: str, base: Path) -> list[dict[str, Any]]:
        if not _URL.fullmatch(address):
            raise StoreError(f"the address must be {_EXAMPLE}")
        layouts = cls._guess_layouts({"url": SecretStr(address)}, base, ":", namespaces=True)
        return [{"url": address, "layout": layout} for layout in layouts]
