"""Gets the evaluator's answers for one request, and never waits for OPA under a write lock.

What the policy is asked depends on rows that must be read under that lock. So a transaction that
meets a new question is given up, OPA is asked, and the transaction is run again.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

from control.base import outside
from control.core.engines import Engines

Question = TypeVar("Question")
Answer = TypeVar("Answer")


class Unanswered(Exception):  # noqa: N818
    """Ends the transaction. It is caught in `rulings`."""


class Answers:
    def __init__(self, engines: Engines, *, can_start_over: bool = False) -> None:
        self.are_remote = engines.opa is not None
        self.engines, self._can_start_over = engines, can_start_over
        self._known: dict[object, object] = {}
        self._open: dict[object, Callable[[], Any]] = {}

    def to(self, ask: Callable[[Question], Answer], question: Question) -> Answer:
        if not self._can_start_over:
            outside.expect_no_lock("policy")  # so that tests without OPA show it too
        if question not in self._known:
            self._open[question] = partial(ask, question)
            if self.are_remote and self._can_start_over:
                raise Unanswered
            self.fetch()
        return cast(Answer, self._known[question])

    def require_all(self) -> None:
        if self._open:
            raise Unanswered

    def fetch(self) -> None:
        while self._open:
            question, ask = self._open.popitem()
            self._known[question] = self.engines.ask_policy(ask)
