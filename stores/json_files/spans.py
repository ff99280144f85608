"""Finds and changes the entries of a JSON document in its text, so that all else stays as it is.

A *pattern* is the steps to the entries: a key, `*` for any member, or `{name}` for any member whose
key is then a field. A step into a string goes into the JSON that it holds.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from stores.json_files.values import DECODER, At

ANY = "*"
Address = tuple[int, ...]  # positions, since an object may have a key twice
_SPACE = re.compile(r"[\ufeff \t\r\n]*")
_BETWEEN = re.compile(r"[ \t\r\n]*[,:]?[ \t\r\n]*")


class Member(NamedTuple):
    key: str | None
    start: int
    value: int  # where that starts
    end: int


class Found(NamedTuple):
    address: Address
    at: At
    raw: str


def is_named(step: str) -> bool:
    return step.startswith("{") and step.endswith("}")


def is_fixed(step: str) -> bool:
    return step != ANY and not is_named(step)


def find(text: str, steps: Sequence[str], address: Address = (), at: At = ()) -> Iterator[Found]:
    """The text is valid JSON. A named member with nothing in it is an entry itself, since its key
    may be a person's id."""
    if len(at) == len(steps):
        yield Found(address, at, text)
        return
    inner, step = _held_in(text) or text, steps[len(at)]
    members = _members(inner)
    if at and not members and is_named(steps[len(at) - 1]) and {*steps[len(at) :]} == {ANY}:
        yield Found(address, at, text)
    for position, each in enumerate(members):
        if step == each.key or not is_fixed(step):
            below = (*address, position), (*at, each.key)
            yield from find(inner[each.value : each.end], steps, *below)


def holders(found: Found, steps: Sequence[str]) -> set[Address]:
    """The named members that it lies in."""
    return {found.address[: n + 1] for n, step in enumerate(steps) if is_named(step)}


def changed(text: str, changes: Mapping[Address, str | None], named: Collection[Address]) -> str:
    """None removes an entry, and each of the `named` members that it leaves hollow."""

    def visit(text: str, address: Address) -> tuple[str, bool]:
        members, pieces, is_hollow = _members(text), list[str](), True
        for position, each in enumerate(members):
            value: str | None = text[each.value : each.end]
            below, is_gone = (*address, position), False
            if below in changes:
                value, is_gone = changes[below], changes[below] is None
            elif below in above:
                value, is_gone = through(text[each.value : each.end], below)
            is_hollow &= is_gone
            if value is not None and not (is_gone and below in named):
                gap = text[each.end : members[position + 1].start] if each != members[-1] else ""
                pieces += text[each.start : each.value] + value, gap
        before, after = text[: members[0].start], text[members[-1].end :]
        if not pieces:
            before, after = before.rstrip(), after.lstrip()
        return "".join([before, *pieces[:-1], after]), is_hollow

    def through(text: str, address: Address) -> tuple[str, bool]:
        inner = _held_in(text)
        new, is_hollow = visit(inner or text, address)
        return _quoted(text, new) if inner else new, is_hollow

    above = {address[:depth] for address in changes for depth in range(len(address))}
    return through(text, ())[0] if changes else text


def added(text: str, entries: Sequence[tuple[At, str]]) -> str:
    """Each goes last in its list or object, which is made if it is missing. One that has no such
    place, or whose key is taken, is left out."""
    if inner := _held_in(text):
        return _quoted(text, added(inner, entries))
    members, opening = _members(text), text[_start(text)]
    by_key = defaultdict[str, list[tuple[At, str]]](list)
    new = [raw for at, raw in entries if at == (None,) and opening == "["]
    for at, raw in entries:
        if at[0] is not None and opening == "{":
            by_key[at[0]].append((at[1:], raw))
    pieces, kept = list[str](), 0
    for each in members:
        if deeper := [entry for entry in by_key.pop(each.key or "", ()) if entry[0]]:
            pieces += text[kept : each.value], added(text[each.value : each.end], deeper)
            kept = each.end
    for key, below in by_key.items():
        at, raw = below[0]
        deeper = [entry for entry in below if entry[0]]
        value = added("[]" if at[0] is None else "{}", deeper) if at else raw
        new.append(f"{json.dumps(key)}: {value}")
    end = members[-1].end if members else _start(text) + 1
    gap = "," + (text[_start(text) + 1 : members[0].start] or " ") if members else ", "
    tail = gap.join(["", *new] if members else new)
    return "".join([*pieces, text[kept:end], tail, text[end:]])


def _start(text: str) -> int:
    return _past(_SPACE, text, 0)


def _past(pattern: re.Pattern[str], text: str, offset: int) -> int:
    return found.end() if (found := pattern.match(text, offset)) else offset


def _members(text: str) -> list[Member]:
    members, start = list[Member](), _start(text)
    if (opening := text[start]) not in "[{":
        return members
    start = _past(_BETWEEN, text, start + 1)
    while text[start] not in "]}":
        key, end = DECODER.raw_decode(text, start) if opening == "{" else (None, start)
        value = _past(_BETWEEN, text, end)
        end = DECODER.raw_decode(text, value)[1]
        members.append(Member(key, start, value, end))
        start = _past(_BETWEEN, text, end)
    return members


def _held_in(text: str) -> str | None:
    """The list or object that a string holds, if the text is such a string."""
    if text[start := _start(text)] != '"':
        return None
    inner: str = DECODER.raw_decode(text, start)[0]
    try:
        return inner if isinstance(DECODER.decode(inner), dict | list) else None
    except ValueError:
        return None


def _quoted(old: str, inner: str) -> str:
    start, end = _start(old), len(old.rstrip())
    return old[:start] + json.dumps(inner, ensure_ascii=old[start:].isascii()) + old[end:]
