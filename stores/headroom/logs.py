"""The lines of Headroom's logs that say whose request they are about."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from stores.contract import Record

_STRING = rb'("(?:[^"\\]|\\.)*")'
# Among the tags of the request log, and among the headers in the proxy's own.
_USER = re.compile(rb'"(?:x-headroom-)?user-id": ' + _STRING)


def records(path: Path, name: str) -> Iterator[Record]:
    with path.open("rb") as file:
        for offset, line, user in _lines(file):
            text = line.decode(errors="surrogateescape").strip()
            yield Record(f"{name}:{offset}", user, None, (), (text,), fields={"line": text})


def blank(path: Path, is_doomed: Callable[[str], bool]) -> None:
    """In place and to the same length, so that the proxy can go on appending."""
    with path.open("r+b") as file:
        for offset, line, user in _lines(file):
            if is_doomed(user):
                filler = b"{}" if line.startswith(b"{") else b""
                blanked = filler.ljust(len(line.rstrip(b"\r\n")))
                # The end first: until its owner's name goes, a line cut short is found again.
                named = _USER.search(line)
                for start in (named.end() if named else 0, 0):
                    os.pwrite(file.fileno(), blanked[start:], offset + start)
        os.fsync(file)


def _lines(file: Iterable[bytes]) -> Iterator[tuple[int, bytes, str]]:
    offset = 0
    for line in file:
        if named := _USER.search(line):
            yield offset, line, json.loads(named[1])
        offset += len(line)
