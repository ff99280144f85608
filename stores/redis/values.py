"""The content of a key, whatever its type."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, count
from typing import Any, NamedTuple

from redis.exceptions import ResponseError

from stores.blobs import text_of
from stores.contract import MAX_IMAGE_BYTES
from stores.redis.node import decode, encode

PAGE = 200
SMALL_BYTES, SMALL_ITEMS = 64 << 10, 32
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


def read_all(client: Any, keys: Sequence[str]) -> Iterator[tuple[str, Mapping[str, Any] | str]]:
    """For the cross-check: each key with each part of its value, or with why it cannot be read.

    Small values take three round trips for all the keys. Only large ones are read in pages.
    """

    def ask(commands: Iterable[Sequence[Any]]) -> list[Any]:
        pipeline = client.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        return list(pipeline.execute(raise_on_error=False))

    typed = list(zip(keys, ask(("TYPE", encode(key)) for key in keys), strict=True))
    known = [(key, kind) for key, kind in typed if kind in _AT_ONCE]
    sizes = ask((_AT_ONCE[kind][0], encode(key)) for key, kind in known)
    small = {
        key: kind
        for (key, kind), size in zip(known, sizes, strict=True)
        if isinstance(size, int) and size <= (SMALL_BYTES if kind == b"string" else SMALL_ITEMS)
    }
    commands = (
        (_AT_ONCE[kind][1], encode(key), *_AT_ONCE[kind][2:]) for key, kind in small.items()
    )
    read = dict(zip(small, ask(commands), strict=True))
    for key, kind in typed:
        if key in read and not isinstance(value := read[key], Exception):
            yield key, _named(value.items()) if isinstance(value, dict) else {"": value}
        elif kind in _READERS:
            yield from ((key, part) for part in _parts(client, encode(key), kind))
        elif kind != b"none":
            yield (
                key,
                "it may not be read" if isinstance(kind, Exception) else "its type is unknown",
            )


def _parts(client: Any, key: bytes, kind: bytes) -> Iterator[Mapping[str, Any] | str]:
    try:
        entries = (
            _unnamed([client.get(key) or b""]) if kind == b"string" else _READERS[kind](client, key)
        )
        yield from (_named([each]) for each in entries)
    except ResponseError:
        yield "it may not be read, or changed its type meanwhile"


def _named(entries: Entries) -> Mapping[str, Any]:
    """A hash's fields are searched too, as they may be people's ids."""
    return {"": {decode(name): value for name, value in entries}}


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
# By type: the command for its size, and the one that reads it whole, with its arguments.
_AT_ONCE = {
    b"string": ("STRLEN", "GET"),
    b"hash": ("HLEN", "HGETALL"),
    b"set": ("SCARD", "SMEMBERS"),
    b"zset": ("ZCARD", "ZRANGE", "0", "-1"),
    b"list": ("LLEN", "LRANGE", "0", "-1"),
}
