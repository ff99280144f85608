"""Recognises files of JSON, and guesses a mapping from their start."""

import io
import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from stores.census import Census
from stores.contract import StoreError
from stores.guessing import NO_OWNER, SAMPLE_SIZE, guess_block, likeliest
from stores.json_files import spans
from stores.json_files.ids import DIGEST
from stores.json_files.values import NO_OBJECT, bare, mended, object_in, values_of
from stores.named_after import are_people
from stores.rows import Row
from stores.scopes import stem
from stores.settings import Proposal, Skipped

HEAD_BYTES, SAMPLE_BYTES, SAMPLE_ROWS = 64 << 10, 4 << 20, 5000
MAX_LINE_BYTES = 32 << 20
MAX_DEPTH = 3
_OF_LINES = (".jsonl", ".ndjson")
_VAGUE = ("uid", "user", "owner", "subject")
_IDS = ("id", "uuid", "_id")
_TWO_OBJECTS = re.compile(rb"\s*\{[^\n]*}[ \t\r]*\n\s*\{")
_OF_TOOLS = re.compile(r"(package(-lock)?|composer|[jt]sconfig.*|.*\.schema|\..*)\.json")
_PLAIN_KEY = re.compile(r"[A-Za-z_/ -]+")
_SESSIONS = re.compile(r"(session|conversation|thread|chat)s", re.IGNORECASE)
_STAND_IN, _KEY = "user_id", "{id}"


def is_lines(path: Path) -> bool:
    if (ending := path.suffix.lower()) not in (*_OF_LINES, ".json", ".log"):
        return False
    head = _start_of(path, HEAD_BYTES)
    if ending in _OF_LINES and not head.lstrip().startswith(b"["):
        return bool(re.search(rb"^\s*\{", head, re.MULTILINE))
    return bool(_TWO_OBJECTS.match(head))


def is_document(path: Path) -> bool:
    if path.suffix.lower() not in (*_OF_LINES, ".json") or is_lines(path):
        return False
    return _start_of(path, HEAD_BYTES).lstrip().startswith((b"{", b"[", b'"{'))


def has_mark(path: Path, mark: str) -> bool:
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
        file.seek(max(path.stat().st_size - HEAD_BYTES, 0))
        return any(mark.encode() in each for each in (head, file.read()))


def for_lines(address: str, base: Path) -> Proposal:
    start = _start_of(base / address, SAMPLE_BYTES)
    if b"\n" not in start:
        start = _start_of(base / address, MAX_LINE_BYTES)
    lines = islice(io.BytesIO(start), SAMPLE_ROWS)
    records = list(filter(None, map(object_in, map(bare, lines))))
    return _guess({"path": address}, records) if records else Skipped("", NO_OBJECT)


def for_document(address: str, base: Path) -> list[Proposal]:
    if _OF_TOOLS.fullmatch((path := base / address).name):
        return [Skipped("", "it is a tool's settings")]
    return [*_places(address, _sample(path), [], path.stem)] or [Skipped("", NO_OWNER)]


def owner_in(path: Path, records: str, field: str) -> str | None:
    """The likeliest owner's key in a field of the records."""
    # Whole, since the records may come last.
    text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    try:
        found = islice(spans.find(text, records.split(".")), SAMPLE_ROWS)
        names = {name for each in found for name in values_of(json.loads(each.raw))}
    except (ValueError, IndexError):
        return None
    inner = sorted(name for name in names if name.rpartition(".")[0] == field)
    return likeliest("subject", inner) or likeliest("conversation", inner)


def _start_of(path: Path, size: int) -> bytes:
    if not path.is_file():
        raise StoreError("there is no file at this path")
    with path.open("rb") as file:
        return file.read(size).removeprefix(BOM_UTF8)


def _sample(path: Path) -> Any:
    text = _start_of(path, SAMPLE_BYTES).decode(errors="replace")
    try:
        return from_json(mended(text), allow_partial=True)
    except ValueError:
        raise StoreError("it is not one JSON document in UTF-8") from None


def _places(address: str, value: Any, steps: list[str], name: str) -> Iterator[dict[str, Any]]:
    """A block for each list or object of records in a value, which is called `name`."""
    if not isinstance(value, list | dict):
        return
    members = list(islice(value.values() if isinstance(value, dict) else value, SAMPLE_ROWS))
    has_lists = all(isinstance(each, list) for each in members)
    is_even = has_lists or all(isinstance(each, dict) for each in members)
    place = {"path": address, "records": ".".join([*steps, spans.ANY])}
    is_keyed = isinstance(value, dict) and are_people(list(value), name)
    if is_keyed and has_lists:
        members = list(islice((inner for each in members for inner in each), SAMPLE_ROWS))
        place["records"] += f".{spans.ANY}"
    rows = [values_of(each) for each in members if isinstance(each, dict)]
    if is_even and not isinstance(block := _guess(place, rows), Skipped):
        subject = block["fields"]["subject"]
        is_usual = 2 * sum(subject in each for each in rows) > len(rows)
        # A program's settings may have one `uid` or `user`, which is no person's record.
        is_usual &= stem(subject) not in _VAGUE or len({str(e.get(subject)) for e in rows}) > 1
        if is_usual and (likeliest("subject", [subject]) or not is_keyed):
            if isinstance(value, dict) and not (is_keyed or all(map(str.isdigit, value))):
                # Other parts of the document name a record by its key, so that is to be sought.
                block["records"] = ".".join([*steps, _KEY])
                block["fields"]["id"] = _KEY
            yield block
            return
    if isinstance(value, dict) and members and is_even and (is_keyed or _SESSIONS.fullmatch(name)):
        key = "{user}" if is_keyed else "{session_id}"
        records = ".".join([*steps, key, *[spans.ANY] * has_lists])
        yield {"path": address, "records": records, "fields": {"subject": key}}
    elif isinstance(value, dict) and len(steps) < MAX_DEPTH:
        keys = filter(_PLAIN_KEY.fullmatch, value)
        found = {key: [*_places(address, value[key], [*steps, key], key)] for key in keys}
        loose = {".".join([*steps, e, _KEY]): value[e] for e in found if not found[e]}
        for key, blocks in found.items():
            is_by_key = [e["records"] for e in blocks] == [".".join([*steps, key, _KEY])]
            if is_by_key and (references := _keyed_alike(value[key], loose)):
                blocks[0]["references"] = references
            yield from blocks


def _keyed_alike(records: dict[str, Any], others: dict[str, Any]) -> list[dict[str, str]]:
    """References to the objects that have only records' keys, as `titles` may beside `chats`."""
    return [
        {"entries": entries, "field": _KEY}
        for entries, each in others.items()
        if isinstance(each, dict) and each and each.keys() <= records.keys()
    ]


def _guess(place: dict[str, Any], records: list[dict[str, Any]]) -> Proposal:
    def guess(rows: list[dict[str, Any]]) -> Proposal:
        return guess_block(place, Census(lambda: map(Row, rows), DIGEST), [*_IDS, DIGEST])

    # A log may begin with many lines that are nobody's, and only the first records are looked at.
    owner = likeliest("subject", sorted({name for each in records for name in each}, key=len))
    records = sorted(records, key=lambda each: each.get(owner or "") is None)
    # In {"user": "What is the time?", "assistant": ...}, the user's key holds no owner.
    names = {name for each in records[:SAMPLE_SIZE] for name in each}
    prose = {e for e in names if likeliest("subject", [e]) and _is_prose(e, records[:SAMPLE_SIZE])}
    rows = [{name: each[name] for name in each if name not in prose} for each in records]
    session = likeliest("conversation", sorted(names, key=lambda name: (name.count("."), name)))
    block, changes = guess(rows), {}
    if isinstance(block, Skipped) and block.reason == NO_OWNER and session:
        block = guess([each | {_STAND_IN: each.get(session)} for each in rows])
        changes = {"subject": session}
    if isinstance(block, Skipped):
        return block._replace(place="")
    fields = block["fields"] | changes
    return block | {"fields": {role: name for role, name in fields.items() if name != DIGEST}}


def _is_prose(name: str, records: list[dict[str, Any]]) -> bool:
    texts = [each[name] for each in records if isinstance(each.get(name), str)]
    return 3 * sum(len(each.split()) > 2 for each in texts) > len(texts)
