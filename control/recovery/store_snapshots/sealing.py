"""Turns a record's image into a sealed row, and back."""

import json
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, TypeVar

from control.base.inert import sendable
from control.core.copies.opening import context_of
from control.core.keys.cipher import Key
from control.core.keys.keyring import OwnedKey
from control.core.transaction import Tx
from control.recovery.scans.records import bare
from control.rules.fences import fences
from stores.contract import Image

FORMAT = 1  # zlib of a line of JSON that starts with this number, and then the image's content
BATCH_RECORDS, BATCH_BYTES = 500, 8 * 1024 * 1024

Item = TypeVar("Item")


def names_of(image: Image) -> dict[str, str | None]:
    named = {"id": image.id, "subject": bare(image.subject), "source": image.source}
    return {role: name and sendable(name) for role, name in named.items()}


def batched(items: Iterable[Item], size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Batches that are small both in number and in bytes."""
    batch, size = list[Item](), 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if len(batch) == BATCH_RECORDS or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def size_of(image: Image) -> int:
    return len(image.content) + len(image.text or "")


def record_hash(tx: Tx, store: str, record_id: str) -> bytes:
    return tx.keys.index_key.digest("record", json.dumps([store, record_id]).encode())[:16]


def digest(key: Key, image: Image) -> bytes:
    named = json.dumps([image.id, image.subject, image.source]).encode()
    return key.digest("image", named + image.content)[:16]


def seal_each(tx: Tx, store: str, images: Collection[Image]) -> list[tuple[Image, dict[str, Any]]]:
    """Each image with its row, but none of a fenced subject. It needs the tenant's lock, so that
    no fence goes up between the look at the fences and the making of a key."""
    names = {each.subject: sendable(each.subject) for each in images if each.subject}
    fenced = fences.by_subject(tx, names.values())
    tx.keys.look_up(map(tx.keys.subject_owner, names.values()))
    keys = {s: tx.keys.subject_key(name) for s, name in names.items() if name not in fenced}

    def key_of(image: Image) -> OwnedKey:
        return keys[image.subject] if image.subject else tx.keys.find_or_create(nobody(store))

    free = (each for each in images if not each.subject or each.subject in keys)
    return [(image, _row(tx, store, image, key_of(image))) for image in free]


def nobody(store: str) -> str:
    """The owner of the key that seals a store's records without a subject."""
    return f"store:{store}"


def _row(tx: Tx, store: str, image: Image, owned: OwnedKey) -> dict[str, Any]:
    record = record_hash(tx, store, image.id)
    head = [FORMAT, image.id, image.subject, image.source, image.text, image.whole]
    owner = image.stored_owner
    plain = json.dumps([*head, owner] if owner else head).encode() + b"\n" + image.content
    return {
        "tenant_id": tx.tenant,
        "store": store,
        "record": record,
        "key_id": owned.id,
        "digest": digest(owned.key, image),
        "source_hash": tx.keys.source_hash(sendable(image.source)) if image.source else None,
        "owner_hash": tx.keys.value_hash(sendable(owner)) if owner else None,
        "size": len(plain),
        "sealed": owned.key.seal(zlib.compress(plain, 1), context_of(tx, store, record)),
    }
