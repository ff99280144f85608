"""Milvus's columns, as they are sent, to and from one value for each row.

pymilvus's rows would not do for a snapshot: it rewrites JSON, and lets a dynamic key hide a field.
Here vectors and JSON stay bytes, and null is None.
"""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy
from pymilvus import DataType
from pymilvus.grpc_gen.schema_pb2 import FieldData

_SCALAR_SLOTS = {
    DataType.BOOL: "bool_data",
    DataType.INT8: "int_data",
    DataType.INT16: "int_data",
    DataType.INT32: "int_data",
    DataType.INT64: "long_data",
    DataType.FLOAT: "float_data",
    DataType.DOUBLE: "double_data",
    DataType.VARCHAR: "string_data",
    DataType.TEXT: "string_data",
    DataType.TIMESTAMPTZ: "string_data",
    DataType.JSON: "json_data",
    DataType.GEOMETRY: "geometry_wkt_data",
}
# The slot of each dense vector, and the bits of one dimension.
_DENSE = {
    DataType.FLOAT_VECTOR: ("float_vector", 32),
    DataType.FLOAT16_VECTOR: ("float16_vector", 16),
    DataType.BFLOAT16_VECTOR: ("bfloat16_vector", 16),
    DataType.INT8_VECTOR: ("int8_vector", 8),
    DataType.BINARY_VECTOR: ("binary_vector", 1),
}


def is_known(field: Mapping[str, Any]) -> bool:
    if field["type"] == DataType.ARRAY:
        return field["element_type"] in _SCALAR_SLOTS
    return field["type"] in (*_SCALAR_SLOTS, *_DENSE, DataType.SPARSE_FLOAT_VECTOR)


def split(column: Any) -> list[Any]:
    is_vector = column.HasField("vectors")
    values = _vectors(column) if is_vector else _scalars(column.scalars)
    if column.type == DataType.ARRAY:
        values = list(map(_scalars, values))
    valid = column.valid_data or (column.vectors if is_vector else column.scalars).valid_data
    if not valid:
        return values
    if len(values) == len(valid):  # with a placeholder for each null
        return [value if present else None for value, present in zip(values, valid, strict=True)]
    rest = iter(values)
    return [next(rest) if present else None for present in valid]


def join(field: Mapping[str, Any], values: Sequence[Any]) -> Any:
    """`field` is from a collection's description."""
    kind, present = field["type"], [value for value in values if value is not None]
    column = FieldData(type=kind, field_name=field["name"], is_dynamic=field.get("is_dynamic"))
    if field.get("nullable"):
        column.valid_data.extend(value is not None for value in values)
    if kind in _DENSE:
        column.vectors.dim, packed = field["params"]["dim"], b"".join(present)
        if kind == DataType.FLOAT_VECTOR:
            column.vectors.float_vector.data.extend(numpy.frombuffer(packed, "<f4").tolist())
        else:
            setattr(column.vectors, _DENSE[kind][0], packed)
    elif kind == DataType.SPARSE_FLOAT_VECTOR:  # pairs of index and value, the highest index last
        highest = (struct.unpack("<If", row[-8:])[0] for row in present if row)
        column.vectors.sparse_float_vector.dim = max(highest, default=-1) + 1
        column.vectors.sparse_float_vector.contents.extend(present)
    elif kind == DataType.ARRAY:
        column.scalars.array_data.element_type = field["element_type"]
        for row in present:
            _fill(column.scalars.array_data.data.add(), field["element_type"], row)
    else:
        _fill(column.scalars, kind, present)
    return column


def _scalars(holder: Any) -> list[Any]:
    slot = holder.WhichOneof("data")
    return list(getattr(holder, slot).data) if slot else []


def _fill(holder: Any, kind: Any, values: Sequence[Any]) -> None:
    slot = getattr(holder, _SCALAR_SLOTS[kind])
    slot.SetInParent()
    slot.data.extend(values)


def _vectors(column: Any) -> list[bytes]:
    if column.type == DataType.SPARSE_FLOAT_VECTOR:
        return list(column.vectors.sparse_float_vector.contents)
    slot, bits = _DENSE[column.type]
    packed, width = getattr(column.vectors, slot), column.vectors.dim * bits // 8
    if column.type == DataType.FLOAT_VECTOR:
        packed = numpy.asarray(packed.data, dtype="<f4").tobytes()
    return [packed[at : at + width] for at in range(0, len(packed), width or 1)]
