"""One server process, seen through one of its numbered databases."""

import re
import secrets
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any, Self

from redis import ConnectionPool, Redis
from redis.connection import parse_url
from redis.exceptions import ResponseError

from stores import deadline

_GLOB = re.compile(rb"[\\*?\[\]]")
# Keys are bytes. Under the older protocol, no server can redirect the connection.
_FIXED = {"decode_responses": False, "protocol": 2}


def encode(key: str) -> bytes:
    return key.encode(errors="surrogateescape")


def decode(key: bytes) -> str:
    return key.decode(errors="surrogateescape")


def address_of(url: str) -> tuple[list[object], int]:
    """The server, and the number of the database."""
    options = parse_url(url)  # type: ignore[no-untyped-call]
    return [options.get(name) for name in ("host", "port", "path")], int(options.get("db", 0))


class Node:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self.options = options
        self.database = int(options.get("db", 0))
        self.client: Any = Redis.from_pool(ConnectionPool(**options))

    @classmethod
    def at(cls, url: str) -> Self:
        limits = {
            "socket_connect_timeout": deadline.to_connect(),
            "socket_timeout": deadline.seconds(),
        }
        return cls(limits | parse_url(url) | _FIXED)  # type: ignore[no-untyped-call]

    def but(self, **changes: Any) -> "Node":
        """Another node or database, with the same credentials."""
        return Node({**self.options, **changes})

    def close(self) -> None:
        self.client.close()

    def info(self, section: str) -> dict[str, Any]:
        return dict(self.client.info(section))

    def keys(self, prefix: str, steps: int | None = None) -> Iterator[str]:
        """The keys that start with exactly this. One may come twice.

        With `steps`, it looks at only so many times 2,000 keys.
        """
        start, cursor = encode(prefix), 0
        for _ in range(steps) if steps else count():
            pattern = _GLOB.sub(rb"\\\g<0>", start) + b"*"
            cursor, found = self.client.scan(cursor, match=pattern, count=2000)
            yield from (decode(key) for key in found if key.startswith(start))
            if not cursor:
                return

    def other_databases(self) -> list[int]:
        """Those that are not empty."""
        numbers = (int(name.removeprefix("db")) for name in self.info("keyspace"))
        return [number for number in numbers if number != self.database]

    def refusal(self, command: str, prefix: str) -> ResponseError | None:
        """Try a command on a key under the prefix that does not exist."""
        try:
            self.client.execute_command(command, encode(prefix + secrets.token_hex(16)))
        except ResponseError as error:
            return error
        return None
