"""What every KMS on the network shares: no caller waits for it long, or often."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, TypeVar

from control.base.errors import Problem
from control.base.outside import Dependency, Paused
from control.core.keys.cipher import key_unavailable
from control.core.keys.kms import Kms
from control.core.settings.keys import KmsSettings

Answer = TypeVar("Answer")


class RemoteKms(Kms):
    def __init__(self, name: str, limits: KmsSettings) -> None:
        self.name = name
        self._limits = limits
        self._server = Dependency(f"kms:{name}", limits.pause_seconds, is_failure=self._is_outage)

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
        try:
            return self._server.call(partial(call, self._client), self._limits.timeout_seconds)
        except Paused:
            raise key_unavailable(f"The KMS {self.name} was down a moment ago.") from None
        except Problem:
            raise
        except Exception as error:
            cause = type(error).__name__  # its message may hold a token or an address
            what = "refused" if self._is_refusal(error) else "cannot be reached"
            raise key_unavailable(f"The KMS {self.name} {what}: {cause}.") from None

    def _is_outage(self, error: Exception) -> bool:
        return not (isinstance(error, Problem) or self._is_refusal(error))
