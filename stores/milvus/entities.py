"""A row as Milvus holds it, and as a field mapping reads it."""

import json
from typing import Any

from pymilvus import DataType

from stores.milvus.filters import DYNAMIC_FIELD, Schema
from stores.rows import Row, flatten

Entity = dict[str, Any]  # by field, the values of `columns.split`


def as_row(entity: Entity, schema: Schema) -> Row:
    values, vectors = dict[str, Any](), []
    for name, value in entity.items():
        if name in schema.vectors:
            if value is not None and schema.types[name] == DataType.FLOAT_VECTOR:
                vectors.append(value)
        elif not isinstance(value, bytes | list):
            values[name] = value
        elif name == DYNAMIC_FIELD:
            for key, inner in (_parsed(value) or {}).items():
                if key not in schema.types:  # a filter on that name reads the field
                    _add(values, key, inner)
        else:
            _add(values, name, _parsed(value))
    return Row(values, tuple(vectors))


def _parsed(value: bytes | list[Any]) -> Any:
    return json.loads(value or b"null") if isinstance(value, bytes) else value


def _add(values: dict[str, Any], name: str, value: Any) -> None:
    values.update(flatten(name, value))
    if isinstance(value, dict):
        values[name] = json.dumps(value, ensure_ascii=False)  # as it is stored
