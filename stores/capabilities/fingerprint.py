"""Saying whether a store is what a recipe describes."""

from itertools import islice
from typing import Any

from stores.capabilities.listing import Listing
from stores.records import MisfitError

MAX_TENANTS = 200
_SAMPLE_SIZE = 200
_TENANTS_SAMPLE_SIZE = 20_000


class Fingerprinted(Listing):
    def fits(self, fingerprint: Any) -> bool:
        """Raises `MisfitError` if something in the store contradicts the settings' fingerprint.

        False if nothing confirms it either, as in an empty folder: such a store is not recognised,
        but one that is attached goes on working. It is asked in each session, so it reads little.
        """
        with self._guard():
            return self._fits(fingerprint)

    def tenants_held(self) -> list[str]:
        """The values that records have for a tenant, as far as a quick look shows."""
        with self._guard():
            return self._tenants_held()

    def _fits(self, fingerprint: Any) -> bool:
        """Unless a kind has a form of its own, it lists `fields` that every owned record has."""
        owned = [each for each in islice(self._scan(vectors=False), _SAMPLE_SIZE) if each.subject]
        for name in fingerprint.get("fields", ()):
            if any(name not in (each.fields or ()) for each in owned):
                raise MisfitError(f"a record has no field {name}")
        return bool(owned)

    def _tenants_held(self) -> list[str]:
        records = islice(self._inventory(), _TENANTS_SAMPLE_SIZE)
        return sorted({each.tenant for each in records if each.tenant})[:MAX_TENANTS]
