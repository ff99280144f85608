"""The keyed hashes by which a repeated write is known. What they hash is a stored format."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from control.core.keys.cipher import Key

_spell = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def said(
    text: str,
    key: str | None,
    metadata: Mapping[str, Any],
    labels: Mapping[str, float],
    kind: Sequence[object],
) -> bytes:
    """`kind` is the bank, the purpose, the category, the type and whether it is external."""
    words = {"text": text, "key": key, "metadata": metadata, "labels": labels}
    return _spell([words, *kind]).encode()


def content_hash(key: Key, said: bytes) -> bytes:
    return key.digest("content", b"[%b]" % said)


def fingerprint(key: Key, said: bytes, origin: Sequence[object]) -> bytes:
    return key.digest("write", b"[%b, %b]" % (said, _spell(origin).encode()))
