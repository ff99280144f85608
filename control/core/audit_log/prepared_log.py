"""The audit log, with the statements that every transaction runs prepared."""

from functools import cache
from typing import Any

from sqlalchemy import Insert, Select, Update

from audit.log import AuditLog
from control.base.prepared import Prepared

_prepared = cache(Prepared)


class PreparedLog(AuditLog):
    def _first(self, query: Select[Any], values: dict[str, Any]) -> Any:
        return _prepared(query).first(self._connection, values)

    def _run(self, change: Insert | Update, *each: dict[str, Any]) -> None:
        _prepared(change).run(self._connection, *each)
