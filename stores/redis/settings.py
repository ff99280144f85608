import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from pydantic import AfterValidator, SecretStr

from stores.contract import StoreError
from stores.layout_store import LayoutSettings
from stores.settings import StoreSettings

# The client would take a database that is not a number for database 0.
_URL = re.compile(r"(?:rediss?://[^/?#]+(?:/\d*)?|unix://[^/?#]*/[^?#]+)(?:\?[^#]*)?")
_EXAMPLE = "a URL such as redis://HOST:6379/0, with any password percent-encoded"


def _url(url: SecretStr) -> SecretStr:
    if not _URL.fullmatch(url.get_secret_value()):
        raise ValueError(f"must be {_EXAMPLE}")
    return url


class RedisSettings(LayoutSettings):
    factory = "stores.redis.store:RedisStore"
    extra = "redis", "the Redis client is not installed: pip install 'memwarden[redis]'"

    url: Annotated[SecretStr, AfterValidator(_url)]

    def name_for(self, other: StoreSettings) -> str | None:
        if not isinstance(other, RedisSettings) or other.layout != self.layout:
            return None
        from stores.redis.node import address_of

        (server, _), (its, number) = (address_of(s.url.get_secret_value()) for s in (self, other))
        return f"database {number}" if its == server else None

    @classmethod
    def propose(cls, address: str, base: Path) -> list[dict[str, Any]]:
        if not _URL.fullmatch(address):
            raise StoreError(f"the address must be {_EXAMPLE}")
        layouts = cls._guess_layouts({"url": SecretStr(address)}, base, ":", namespaces=True)
        return [{"url": _without_secrets(address), "layout": layout} for layout in layouts]


def _without_secrets(url: str) -> str:
    parts = urlsplit(url)
    query = urlencode([pair for pair in parse_qsl(parts.query) if "password" not in pair[0]])
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}?{query}".rstrip("?")
