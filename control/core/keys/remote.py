"""What every KMS on the network shares: no caller waits for it long, or often."""

import threading
import time
from abc import abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property
from typing import Any, TypeVar

from control.base.errors import Problem
from control.core.keys.cipher import key_unavailable
from control.core.keys.kms import Kms
from control.core.settings.keys import KmsSettings

Answer = TypeVar("Answer")


class RemoteKms(Kms):
    def __init__(self, name: str, limits: KmsSettings) -> None:
        self.name = name
        self._limits = limits
        self._paused_until = 0.0

    @abstractmethod
    def _connect(self) -> Any:
        """Build the client."""

    @abstractmethod
    def _is_refusal(self, error: Exception) -> bool:
        """The KMS is up and said no to this call, which says nothing of other tenants' keys."""

    @cached_property
    def _client(self) -> Any:
        return self._connect()

    def _ask(self, call: Callable[[Any], Answer]) -> Answer:
        """The caller may hold a lock that other tenants wait for, so the deadline also covers
        name look-ups and the client's own retries."""
        if time.monotonic() < self._paused_until:
            raise key_unavailable(f"The KMS {self.name} was down a moment ago.")
        try:
            return _within(self._limits.timeout_seconds, call, self._client)
        except Problem:
            raise
        except Exception as error:
            cause = type(error).__name__  # its message may hold a token or an address
            if self._is_refusal(error):
                raise key_unavailable(f"The KMS {self.name} refused: {cause}.") from None
            self._paused_until = time.monotonic() + self._limits.pause_seconds
            raise key_unavailable(f"The KMS {self.name} cannot be reached: {cause}.") from None


def _within(seconds: float, call: Callable[[Any], Answer], client: Any) -> Answer:
    answer: Future[Answer] = Future()

    def run() -> None:
        try:
            answer.set_result(call(client))
        except Exception as error:
            answer.set_exception(error)

    # Not an executor's thread, which a process would wait for at its exit.
    threading.Thread(target=run, name="kms", daemon=True).start()
    return answer.result(seconds)
