"""Removing the bytes that a delete leaves. Without it, the best verdict is `deleted`."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from stores.capabilities.guard import Guarded
from stores.records import PurgePending

_Part = TypeVar("_Part")


class Purge(Guarded):
    purges = False  # whether the operator allows `purge`
    leftovers = "whatever the store keeps after a delete"  # where bytes stay until a purge

    @property
    def has_purge(self) -> bool:
        return type(self)._purge is not Purge._purge

    def purge(self) -> list[str]:
        """Remove the bytes of all deleted records, and name what was out of reach.

        Called outside a session. A kill at any point must leave every live record intact.
        Raises `PurgePending` if it can only be finished later.
        """
        with self._guard():
            return self._purge()

    def _purge(self) -> list[str]:
        return [self.leftovers]


def purge_each(parts: Iterable[_Part], purge: Callable[[_Part], list[str]]) -> list[str]:
    """A part that must wait does not hold up the others: its `PurgePending` is raised last."""
    unreached, pending = list[str](), None
    for part in parts:
        try:
            unreached += purge(part)
        except PurgePending as error:
            pending = error
    if pending:
        raise pending
    return unreached
