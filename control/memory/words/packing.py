"""Fetches many integers as one value, since a row for each costs more than finding it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Dialect
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import UserDefinedType

Integers = NDArray[np.int64]


def packed(column: ColumnElement[Any]) -> ColumnElement[Integers]:
    """A group's integers that are not null. The arrays of one group are in the same order."""
    return _Packed(column).label(None)


class _Text(UserDefinedType[Integers]):
    cache_ok = True

    def result_processor(self, dialect: Dialect, coltype: object) -> Callable[[Any], Any]:
        return lambda text: np.fromstring(text or "", np.int64, sep=",")


class _Packed(FunctionElement[Integers]):
    type = _Text()
    inherit_cache = True


@compiles(_Packed)
def _spell_packed(element: _Packed, compiler: SQLCompiler, **options: Any) -> str:
    column = compiler.process(element.clauses, **options)
    if compiler.dialect.name == "sqlite":
        return f"group_concat({column})"
    return f"string_agg(CAST({column} AS text), ',')"
