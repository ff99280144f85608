"""The text of a key, whatever its type. An erasure never needs it."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count
from typing import Any

from redis.exceptions import ResponseError

from stores.blobs import text_of
from stores.contract import MAX_IMAGE_BYTES

PAGE = 200


def read_text(client: Any, key: bytes) -> str | None:
    """Its strings, one to a line, without those that are binary. None past the limit."""
    read = _READERS.get(client.type(key))
    lines, size = [], 0
    try:
        for value in read(client, key) if read else ():
            if (size := size + len(value) + 1) > MAX_IMAGE_BYTES:
                return None
            lines.append(text_of(value))
    except ResponseError as error:
        if "WRONGTYPE" not in str(error):  # or else the application has just replaced it
            raise
    return "\n".join(filter(None, lines)) or None


def _list(client: Any, key: bytes) -> Iterator[bytes]:
    for start in count(0, PAGE):
        yield from (page := client.lrange(key, start, start + PAGE - 1))
        if len(page) < PAGE:
            return


def _stream(client: Any, key: bytes) -> Iterator[bytes]:
    start = b"-"
    while page := client.xrange(key, start, count=PAGE):
        yield from chain.from_iterable(fields.values() for _, fields in page)
        start = b"(" + page[-1][0]


_READERS: dict[bytes, Callable[[Any, bytes], Iterable[bytes]]] = {
    b"string": lambda client, key: [client.getrange(key, 0, MAX_IMAGE_BYTES)],
    b"hash": lambda client, key: (value for _, value in client.hscan_iter(key, count=PAGE)),
    b"set": lambda client, key: client.sscan_iter(key, count=PAGE),
    b"zset": lambda client, key: (member for member, _ in client.zscan_iter(key, count=PAGE)),
    b"list": _list,
    b"stream": _stream,
    b"ReJSON-RL": lambda client, key: [client.execute_command("JSON.GET", key) or b""],
}
