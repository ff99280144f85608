"""The lines of Headroom's logs that say whose request they are about."""

import hashlib
import io
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from stores.contract import Record
from stores.rewriting.drafts import Draft, RewriteRefusedError, blocks_of, rewrite, tidy

# Among the tags of the request log, and among the headers in the proxy's own.
_QUOTED = re.compile(rb'"(?:x-headroom-)?user-id": ("(?:[^"\\]|\\.)*")')
# From the start of a line, since what someone's message says must not pass for its owner.
_LOGGED = rb"[\d :,-]{23} - headroom[\w.]* - [A-Z]+ - (?:\[\w+] )?"
_BARE = (
    re.compile(_LOGGED + rb"event=memory_\w+ (?:.*? )?user(?:_id)?=(.+?)(?= \w+=|\s*$)"),
    re.compile(
        _LOGGED + rb"Memory[^:]*: .* for user[ =](.+?)(?= scope=|: \w+\(| \(\w+\)\s*$|\s*$)"
    ),
)
_FOLDER = re.compile(_LOGGED + rb".*/memories/users/[^/]*-([0-9a-f]{16})(?=/)")
_TIME = re.compile(rb"([\d :,-]{23}) - ")
_NEW_RUN = re.compile(_LOGGED + rb"(?:Headroom Proxy started|event=proxy_shutdown)")
_BY_FOLDER = "folder/"
_ROTATED = re.compile(r"\.\d+$")


def digest(user: str) -> str:
    """With --memory-storage user, it ends the name of the user's folder."""
    return hashlib.sha256(user.encode(errors="surrogateescape")).hexdigest()[:16]


def by_folder(user: str) -> str:
    """The owner of a line that names the user's folder, from which the user cannot be told."""
    return _BY_FOLDER + digest(user)


def user_of(line: bytes) -> str | None:
    return named[0] if (named := _named(line)) else None


def records(path: Path, name: str) -> Iterator[Record]:
    with path.open("rb") as file:
        for offset, line, user, _ in _lines(file):
            text = line.decode(errors="surrogateescape").strip()
            yield Record(f"{name}:{offset}", user, None, (), (text,), fields={"line": text})


def holds_messages(line: Record) -> bool:
    return '"request_messages": [' in line.strings[0]


def remove(path: Path, is_doomed: Callable[[str], bool]) -> None:
    def is_kept(line: bytes) -> bool:
        return (user := user_of(line)) is None or not is_doomed(user)

    def edit(drafts: list[Draft]) -> None:
        for block in blocks_of(drafts[0].read):
            drafts[0].write(b"".join(each for each in io.BytesIO(block) if is_kept(each)))

    with path.open("rb") as file:
        if all(map(is_kept, file)):
            return tidy([path])
    try:
        rewrite([path], edit)
    except (RewriteRefusedError, PermissionError):
        _blank(path, is_doomed)


def _blank(path: Path, is_doomed: Callable[[str], bool]) -> None:
    """In place and to the same length, so that a proxy that keeps it open can go on appending."""
    with path.open("r+b") as file:
        for offset, line, user, end in _lines(file):
            if is_doomed(user):
                filler = b"{}" if line.startswith(b"{") else b""
                blanked = filler.ljust(len(line.rstrip(b"\r\n")))
                # The end first: until its owner's name goes, a line cut short is found again.
                for start in (end, 0):
                    os.pwrite(file.fileno(), blanked[start:], offset + start)
        os.fsync(file)


class Runs:
    """What the proxies' own logs say of those that are running. Each port has a log."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._first: dict[str, str] = {}
        self._restarted = defaultdict[str, str](str)
        self._served = defaultdict[tuple[str, str], str](str)  # by log and user
        for path in paths:
            with path.open("rb") as file:
                self._read(_ROTATED.sub("", path.name), file)

    def serving(self, users: Collection[str]) -> set[str]:
        """An id for each running proxy that has had a request of these users."""
        last = (f"proxy:{log}@{at}" for (log, user), at in self._served.items() if user in users)
        return self.unbroken(last)

    def unbroken(self, ids: Iterable[str]) -> set[str]:
        """Those whose proxy has run ever since. It remembers less than its rotated logs do."""

        def is_unbroken(id_: str) -> bool:
            log, _, at = id_.removeprefix("proxy:").rpartition("@")
            return log in self._first and self._first[log] <= at and self._restarted[log] < at

        return {each for each in ids if each.startswith("proxy:") and is_unbroken(each)}

    def _read(self, log: str, file: Iterable[bytes]) -> None:
        for line in file:
            if timed := _TIME.match(line):
                at = timed[1].decode()
                self._first[log] = min(self._first.get(log, at), at)
                if _NEW_RUN.match(line):
                    self._restarted[log] = max(self._restarted[log], at)
                elif user := user_of(line):
                    self._served[log, user] = max(self._served[log, user], at)


def _named(line: bytes) -> tuple[str, int] | None:
    """The user, and where that name ends."""
    if found := _QUOTED.search(line):
        return json.loads(found[1]), found.end()
    if found := next(filter(None, (each.match(line) for each in _BARE)), None):
        return found[1].decode(errors="surrogateescape"), found.end()
    return (_BY_FOLDER + found[1].decode(), found.end()) if (found := _FOLDER.match(line)) else None


def _lines(file: Iterable[bytes]) -> Iterator[tuple[int, bytes, str, int]]:
    offset = 0
    for line in file:
        if named := _named(line):
            yield offset, line, *named
        offset += len(line)
