"""How a snapshot keeps a row. Every later release must read what this one writes."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from stores.contract import MAX_IMAGE_BYTES, Image, Record, StoreError
from stores.swaps import RefusedError

FORMAT = 1


@dataclass(frozen=True)
class WholeRow:
    values: Mapping[str, Any]  # of each column that can be written, as JSON can hold it
    heir: str | None = None  # the inheriting table that it is in

    def changes_from(self, old: "WholeRow") -> dict[str, Any]:
        # To Python, 1 equals 1.0.
        return {k: v for k, v in self.values.items() if repr(v) != repr(old.values.get(k))}


def content_of(row: WholeRow) -> bytes:
    document = {"format": FORMAT, "heir": row.heir, "values": row.values}
    return json.dumps(document, sort_keys=True, separators=(",", ":")).encode()


def image_of(record: Record, row: WholeRow) -> Image:
    content = content_of(row)
    if len(content) > MAX_IMAGE_BYTES:
        digest = hashlib.sha256(content).digest()
        return Image(record.id, digest, record.subject, record.source, whole=False)
    return Image(record.id, content, record.subject, record.source, record.text)


def row_in(image: Image) -> WholeRow:
    if not image.whole:
        raise RefusedError("the row was too large for a snapshot to keep")
    try:
        document = json.loads(image.content)
        if document["format"] == FORMAT:
            return WholeRow(dict(document["values"]), document["heir"])
    except (ValueError, TypeError, KeyError):
        pass
    raise RefusedError("the image is not of this kind of store, or was made by a later release")


def with_unique_ids(images: Iterable[Image]) -> Iterator[Image]:
    # A database without a name spills to a temporary file, so memory stays flat.
    with closing(sqlite3.connect("", check_same_thread=False)) as seen:
        seen.execute("CREATE TABLE ids(digest PRIMARY KEY) WITHOUT ROWID")
        for image in images:
            digest = hashlib.sha256(image.id.encode(errors="surrogateescape")).digest()[:16]
            if not seen.execute("INSERT OR IGNORE INTO ids VALUES (?)", [digest]).rowcount:
                raise StoreError("two rows have the same id; map a unique column as the id")
            yield image
