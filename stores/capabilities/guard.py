"""Keeps a driver's messages, which may quote personal data, out of receipts."""

from collections.abc import Iterator
from contextlib import contextmanager

from stores.records import StoreError


class Guarded:
    def _explain(self, error: Exception) -> str:
        """Describe a driver's exception without quoting it."""
        if isinstance(error, OSError) and error.strerror:
            return f"the system reported: {error.strerror}"
        return f"the store failed with {type(error).__name__}"

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except StoreError:
            raise
        except Exception as error:
            raise StoreError(self._explain(error)) from error
