"""The stored form of a row in a snapshot. Later releases must still read it."""

import hashlib
import json
from base64 import b64decode, b64encode
from typing import Any, NamedTuple

from stores.milvus.entities import Entity
from stores.milvus.filters import Schema
from stores.swaps import RefusedError

_HEADER = b"milvus-row/1\n"
_PARTIAL_HEADER = b"milvus-digest/1\n"


class Placed(NamedTuple):
    partition: str | None  # None where a partition key decides it
    entity: Entity


def shape(schema: Schema) -> dict[str, str]:
    """What a value must have been read as, to be written to each field."""
    kinds = {}
    for name, field in schema.written.items():
        detail = field["params"].get("dim") or getattr(field.get("element_type"), "name", None)
        kinds[name] = f"{field['type'].name}({detail})" if detail else field["type"].name
    return kinds


def pack(row: Placed, kinds: dict[str, str]) -> bytes:
    """JSON, in which bytes are `{"base64": ...}`. Nulls are left out, so that a nullable field
    that is added later changes no image."""
    fields = {name: [kinds[name], value] for name, value in row.entity.items() if value is not None}
    document = {"partition": row.partition, "fields": fields}
    text = json.dumps(document, sort_keys=True, separators=(",", ":"), default=_as_base64)
    return _HEADER + text.encode()


def digest(content: bytes, rows: int) -> bytes:
    """For what cannot be kept whole."""
    return b"%s%d %s" % (_PARTIAL_HEADER, rows, hashlib.sha256(content).hexdigest().encode())


def unpack(content: bytes, schema: Schema) -> Placed:
    if not content.startswith(_HEADER):
        raise RefusedError("its image is not in a format that this release reads")
    document, kinds = json.loads(content.removeprefix(_HEADER)), shape(schema)
    entity = {name: None for name, field in schema.written.items() if field.get("nullable")}
    for name, (kind, value) in document["fields"].items():
        if kinds.get(name) != kind:
            raise RefusedError(f"the collection's field {name} has changed since it was captured")
        entity[name] = _from_base64(value)
    if missing := sorted(kinds.keys() - entity.keys()):
        raise RefusedError(
            f"the collection has gained the field {missing[0]} since it was captured"
        )
    return Placed(document["partition"], entity)


def _as_base64(value: bytes) -> dict[str, str]:
    return {"base64": b64encode(value).decode()}


def _from_base64(value: Any) -> Any:
    return b64decode(value["base64"]) if isinstance(value, dict) else value
