"""Images of files and objects: a line of JSON with their attributes, then their bytes."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from stores.contract import MAX_IMAGE_BYTES, Image, StoreError, Swap

FORMAT = 1
CHANGED = "it has changed since"


class Untouched(Exception):  # noqa: N818
    """One swap cannot be made, for the reason given. The others still are."""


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
    now, expected, wanted = (
        each and each.content for each in (current, swap.expected, swap.wanted)
    )
    if now == wanted:
        return False
    if now != expected:
        raise Untouched(CHANGED)
    if swap.wanted and not swap.wanted.whole:
        raise Untouched("the snapshot lacks its content, which was too large or no regular file")
    return True


def make_each(
    swaps: Sequence[Swap], is_its: Callable[[str], bool], make: Callable[[Swap], None]
) -> dict[str, str]:
    refused = {}
    # Removals go first, since one may free a name that another swap needs.
    for swap in sorted(swaps, key=lambda each: each.wanted is not None):
        try:
            if not is_its(swap.id):
                raise Untouched("it lies outside the tenant's part of the layout")
            make(swap)
        except Untouched as reason:
            refused[swap.id] = str(reason)
    return refused
