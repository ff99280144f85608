"""Saving a tenant's records and putting them back, for rollbacks and redaction."""

from collections.abc import Collection, Iterator, Sequence

from stores.capabilities.guard import Guarded
from stores.records import Image, StoreError, Swap


class Snapshots(Guarded):
    has_snapshots = False  # whether `capture` and `put_back` work

    def capture(self, tenant: str, ids: Collection[str] | None = None) -> Iterator[Image]:
        """Each of a tenant's live records once, or those with these ids. Never a part of them."""
        with self._guard():
            yield from self._capture(tenant, ids)

    def put_back(self, tenant: str, swaps: Sequence[Swap]) -> dict[str, str]:
        """Make the swaps, and give by id the reason for each that was left untouched.

        One whose record already is as wanted counts as made, so a call can be repeated. An id that
        now belongs to another tenant is never touched.
        """
        with self._guard():
            return self._put_back(tenant, swaps)

    def renumbered(self, tenant: str, images: Sequence[Image]) -> list[Image | None]:
        """Each with an id that is free now, if its own is taken and is a number that the store
        hands out. An id that the application chose says which record it is, and so gives None."""
        with self._guard():
            return self._renumbered(tenant, images)

    def with_text(self, image: Image, text: str) -> Image | None:
        """The same file with other lines. None for a record that is more than its text."""
        return None

    def _capture(self, tenant: str, ids: Collection[str] | None) -> Iterator[Image]:
        raise StoreError("this kind of store has no snapshots")

    def _put_back(self, tenant: str, swaps: Sequence[Swap]) -> dict[str, str]:
        raise StoreError("this kind of store cannot put records back")

    def _renumbered(self, tenant: str, images: Sequence[Image]) -> list[Image | None]:
        return [None] * len(images)
