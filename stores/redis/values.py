"""The text of a key, whatever its type. An erasure never needs it."""

from collections.abc import Callable, Iterable
from itertools import chain, count
from typing import Any, NamedTuple

from redis.exceptions import ResponseError

from stores.blobs import text_of
from stores.contract import MAX_IMAGE_BYTES

PAGE = 200
Entries = Iterable[tuple[bytes, bytes]]  # each string, after the name of its field if it has one


class Value(NamedTuple):
    text: str | None  # its strings, one to a line. None if all are binary, or past the limit
    names: tuple[str, ...] = ()  # of the fields of a hash or a stream


def read(client: Any, key: bytes) -> Value | None:
    """None if the key has gone since it was listed, as a cache's keys do."""
    if (kind := client.type(key)) == b"none":
        return None
    try:
        return _value(_READERS[kind](client, key)) if kind in _READERS else Value(None)
    except ResponseError as error:
        if "WRONGTYPE" not in str(error):  # or else the application has just replaced it
            raise
        return Value(None)


def _value(entries: Entries) -> Value:
    lines, names, size = [], dict[bytes, None](), 0
    for name, value in entries:
        size += len(value) + 1 + (0 if name in names else len(name))
        if size > MAX_IMAGE_BYTES:
            return Value(None)
        lines.append(text_of(value))
        names[name] = None
    if None in lines and not any(lines):
        return Value(None)
    return Value("\n".join(filter(None, lines)), tuple(filter(None, map(text_of, names))))


def _unnamed(values: Iterable[bytes]) -> Entries:
    return ((b"", value) for value in values)


def _list(client: Any, key: bytes) -> Entries:
    for start in count(0, PAGE):
        yield from _unnamed(page := client.lrange(key, start, start + PAGE - 1))
        if len(page) < PAGE:
            return


def _stream(client: Any, key: bytes) -> Entries:
    start = b"-"
    while page := client.xrange(key, start, count=PAGE):
        yield from chain.from_iterable(fields.items() for _, fields in page)
        start = b"(" + page[-1][0]


_READERS: dict[bytes, Callable[[Any, bytes], Entries]] = {
    b"string": lambda client, key: _unnamed([client.getrange(key, 0, MAX_IMAGE_BYTES)]),
    b"hash": lambda client, key: client.hscan_iter(key, count=PAGE),
    b"set": lambda client, key: _unnamed(client.sscan_iter(key, count=PAGE)),
    b"zset": lambda client, key: _unnamed(each for each, _ in client.zscan_iter(key, count=PAGE)),
    b"list": _list,
    b"stream": _stream,
    b"ReJSON-RL": lambda client, key: _unnamed([client.execute_command("JSON.GET", key) or b""]),
}
