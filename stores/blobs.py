"""Images of files and objects: a line of JSON with their attributes, then their bytes."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from stores import swaps
from stores.contract import MAX_IMAGE_BYTES, Image, StoreError, Swap
from stores.swaps import RefusedError

FORMAT = 1
CHANGED = "it has changed since"


def text_of(body: bytes) -> str | None:
    try:
        return body.decode()
    except UnicodeDecodeError:
        return None


def image_of(key: str, subject: str | None, attributes: Mapping[str, Any], body: bytes) -> Image:
    head = json.dumps([FORMAT, attributes], sort_keys=True).encode()
    return Image(key, head + b"\n" + body, subject, text=text_of(body))


def outline_of(key: str, subject: str | None, attributes: Mapping[str, Any]) -> Image:
    """For what cannot be kept. The attributes must tell one state of it from another."""
    return replace(image_of(key, subject, attributes, b""), text=None, whole=False)


def unpack(image: Image) -> tuple[dict[str, Any], bytes]:
    head, _, body = image.content.partition(b"\n")
    version, attributes = json.loads(head)
    if version != FORMAT:
        raise StoreError("the snapshot was taken by a later release")
    return attributes, body


def with_text(image: Image, text: str) -> Image | None:
    body = text.encode()
    if image.text is None or len(body) > MAX_IMAGE_BYTES:
        return None
    return image_of(image.id, image.subject, unpack(image)[0], body)


def is_due(swap: Swap, current: Image | None) -> bool:
    """Whether the swap is still to be made. Raises if it must not be."""
    if not swaps.is_due(swap, current, CHANGED):
        return False
    if swap.wanted and not swap.wanted.whole:
        raise RefusedError("the snapshot lacks its content, which was too large or no regular file")
    return True


def make_each(
    every: Sequence[Swap], is_its: Callable[[str], bool], make: Callable[[Swap], None]
) -> dict[str, str]:
    def make_if_its(swap: Swap) -> None:
        if not is_its(swap.id):
            raise RefusedError("it lies outside the tenant's part of the layout")
        make(swap)

    # Removals go first, since one may free a name that another swap needs.
    return swaps.refusals(sorted(every, key=lambda each: each.wanted is not None), make_if_its)
