"""An empty read counts only if the same filter can be shown to see something."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice

from stores.contract import Person
from stores.rows import Fields, Row, Where

# How many rows are read to learn what a store's fields usually hold.
SAMPLE_SIZE = 20_000
_JSON_COLLECTION = re.compile(r"""\s*[\[{]\s*["'\d]""")


class MappingCheck:
    def __init__(
        self, fields: Fields, person: Person, select: Callable[[Where], Iterator[Row]]
    ) -> None:
        self._fields = fields
        self._person = person
        self._select = select

    def absent_fields(self, owned: list[Row]) -> list[str]:
        """A JSON key cannot be checked against a schema, so some row must have it."""
        absent: dict[str, str] = {}
        for position, row in enumerate(chain(owned, self._sample())):
            wanted = absent if position else self._fields.by_role()
            absent = {role: name for role, name in wanted.items() if name not in row.values}
            if not absent:
                break
        return [f"no record has the {role} field {name}" for role, name in absent.items()]

    def rows_without_a_tenant(self) -> list[str]:
        tenant = self._fields.tenant
        if tenant and not all(row.text_of(tenant) for row in self._in_any_tenant()):
            return [f"a record of this subject has nothing in {tenant}, so whose it is is unknown"]
        return []

    def blindness(self) -> list[str]:
        """The filter never found this person. Show that it would have, or say why not."""
        subject, tenant = self._fields.subject, self._fields.tenant
        known = self._person.other_tenants
        if not any(self._select({})):
            return []
        if not self._finds_a_bystander():
            return [f"the filter on {subject} finds nobody, yet there are records"]
        if (
            tenant
            and not any(self._select({tenant: [self._person.tenant]}))
            and any(row.text_of(tenant) not in known for row in self._in_any_tenant())
        ):
            return [f"the subject has records, but none has this tenant in {tenant}"]
        return []

    def _sample(self) -> Iterator[Row]:
        return islice(self._select({}), SAMPLE_SIZE)

    def _in_any_tenant(self) -> Iterator[Row]:
        return self._select({self._fields.subject: self._person.subjects})

    def _finds_a_bystander(self) -> bool:
        for row in self._sample():
            owner = row.text_of(self._fields.subject)
            tenant = row.text_of(self._fields.tenant) if self._fields.tenant else ""
            # Finding a binary id or a list of owners proves nothing: no subject would match one.
            askable = owner and owner.isprintable() and not _JSON_COLLECTION.match(owner)
            if askable and tenant is not None:
                return any(self._select(self._fields.owned_by(Person(tenant, (str(owner),)))))
        return False
