"""Lets many requests share one commit, and so one sync.

Requests queue by tenant. The first in the queue leads: its thread runs the work of those behind it
too, in one transaction, while more gather for the next. Nobody waits for a group to fill.
"""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, cast

from sqlalchemy.exc import DBAPIError

from control.base.parts import in_parts

Shared = TypeVar("Shared")
Result = TypeVar("Result")


@dataclass(eq=False)
class _Member:
    work: Callable[[Any], Any]
    cost: int
    woken: threading.Lock = field(default_factory=threading.Lock)
    leads: bool = False
    is_durable: bool = False
    result: Any = None
    error: Exception | None = None


class Groups(Generic[Shared]):
    def __init__(self, transaction: Callable[[str], AbstractContextManager[Shared]]) -> None:
        self._transaction = transaction
        self._lock = threading.Lock()
        self._queues: dict[str, deque[_Member]] = {}

    def run(self, tenant: str, work: Callable[[Shared], Result], cost: int) -> Result:
        """Returns once the work is durable. If anything in a group raises, nothing of the group is
        kept, and each member's work runs again alone. So only the one at fault fails."""
        member = _Member(work, cost)
        member.woken.acquire()
        with self._lock:
            queue = self._queues.setdefault(tenant, deque())
            is_first = member.leads = not queue
            queue.append(member)
        if not is_first:
            member.woken.acquire()
        if member.leads:
            self._lead(tenant, queue)
        if member.error:
            raise member.error
        if member.is_durable:
            return cast(Result, member.result)
        with self._transaction(tenant) as shared:
            return work(shared)

    def _lead(self, tenant: str, queue: deque[_Member]) -> None:
        leader, group, has_run = queue[0], list[_Member](), False
        try:
            with self._transaction(tenant) as shared:
                with self._lock:  # only now, as more have come during the wait for the database
                    group = next(in_parts(queue, lambda member: member.cost))
                for member in group:
                    member.result = member.work(shared)
                has_run = True
            for member in group:
                member.is_durable = True
        except Exception as error:
            # A commit whose answer was lost may have happened, and must not be made twice.
            if len(group) <= 1 or (has_run and _is_lost(error)):
                for member in group or [leader]:
                    member.error = error
        finally:
            with self._lock:
                group = group or list(queue)  # or each would wait in turn for a database that hangs
                for _ in group:
                    queue.popleft()
                if queue:
                    queue[0].leads = True
                    queue[0].woken.release()
                else:
                    del self._queues[tenant]
            for member in group[1:]:
                member.woken.release()


def _is_lost(error: Exception) -> bool:
    return isinstance(error, DBAPIError) and error.connection_invalidated
