"""Writes Milvus filters. Milvus Lite and Milvus 2.3 have no templates, so values are escaped."""

from collections.abc import Iterable, Mapping
from typing import Any

from pymilvus import DataType

from stores.contract import StoreError
from stores.milvus.columns import is_known
from stores.rows import Where, as_integers

DYNAMIC_FIELD = "$meta"
_INTEGER_TYPES = {DataType.INT8, DataType.INT16, DataType.INT32, DataType.INT64}
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"})


def literal(value: str | int) -> str:
    return f'"{value.translate(_ESCAPES)}"' if isinstance(value, str) else str(value)


class Schema:
    def __init__(self, description: Mapping[str, Any]) -> None:
        fields = list(description["fields"])
        if description.get("enable_dynamic_field"):
            dynamic = {"name": DYNAMIC_FIELD, "type": DataType.JSON, "params": {}}
            fields.append({**dynamic, "is_dynamic": True})
        self.name: str = description["collection_name"]
        self.aliases: list[str] = description.get("aliases", [])
        self.collection_id: int = description.get("collection_id", 0)
        self._partition_keys = {field["name"] for field in fields if field.get("is_partition_key")}
        self.has_partition_key = bool(self._partition_keys)
        self.types = {field["name"]: field["type"] for field in fields}
        self.primary_key: str = next(field["name"] for field in fields if field.get("is_primary"))
        self.vectors = {name for name, kind in self.types.items() if "VECTOR" in kind.name}
        self.unreadable = [each["name"] for each in fields if not is_known(each)]
        self.scalars = [n for n in self.types if n not in (*self.vectors, *self.unreadable)]
        # All that an insert gives. A server does not return what its functions compute.
        self.written = {each["name"]: each for each in fields if not each.get("is_function_output")}
        self.automatic_keys = bool(self.written[self.primary_key].get("auto_id"))
        self.properties: dict[str, str] = description.get("properties", {})

    @property
    def nothing(self) -> str:
        """A filter that no row matches."""
        value = literal("" if self.types[self.primary_key] == DataType.VARCHAR else 0)
        return f"{self.primary_key} == {value} and {self.primary_key} != {value}"

    def among(self, keys: Iterable[str | int]) -> str:
        return f"({self.primary_key} in [{', '.join(map(literal, keys))}])"

    def locate(self, field: str) -> tuple[str, Any]:
        """How a filter names a mapped field, and the type of the column that holds it."""
        column, *keys = field.split(".")
        if column not in self.types:
            if DYNAMIC_FIELD not in self.types:
                raise StoreError(f"the collection has no field {column}")
            column, keys = DYNAMIC_FIELD, [column, *keys]
        if keys and self.types[column] != DataType.JSON:
            raise StoreError(f"the field {column} is not JSON")
        return column + "".join(f"[{literal(key)}]" for key in keys), self.types[column]

    def is_json(self, field: str) -> bool:
        return bool(self.locate(field)[1] == DataType.JSON)

    def is_never_null(self, field: str) -> bool:
        return not self.is_json(field) and not self.written[field].get("nullable")

    def matching(self, where: Where) -> list[str] | None:
        """One clause for each field, or None if no row can match."""
        clauses = []
        for field, texts in where.items():
            name, column_type = self.locate(field)
            if column_type not in {DataType.VARCHAR, DataType.JSON, *_INTEGER_TYPES}:
                raise StoreError(f"the field {field} holds neither text nor integers")
            strings = [] if column_type in _INTEGER_TYPES else texts
            integers = [] if column_type == DataType.VARCHAR else as_integers(texts)
            values = [*map(literal, strings), *map(literal, integers)]
            if column_type == DataType.JSON:  # Milvus Lite has no `in` for a path
                tests = [f"{name} == {value}" for value in values]
            elif name in self._partition_keys:
                # With `in`, the server reads only the values' own partitions, and an upsert on
                # Milvus 2.3 can have put the row in another.
                tests = [f"{name} >= {value} and {name} <= {value}" for value in values]
            else:
                tests = [f"{name} in [{', '.join(values)}]"] if values else []
            if not tests:
                return None
            clauses.append(f"({' or '.join(tests)})")
        return clauses
