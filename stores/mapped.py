"""Stores of rows whose owner the operator names with a field mapping."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from pydantic import model_validator

from stores.census import Census
from stores.contract import IsHeld, Person, Reading, Record, Store
from stores.coverage import Coverage
from stores.layout import Layout
from stores.mapping_checks import MappingCheck
from stores.pages import Entry, Page, Unread, pages_of
from stores.rows import Fields, Row, Where, batches, both, likely_text, texts_of
from stores.scopes import Scopes, stem
from stores.section import Text
from stores.settings import Reach, StoreSettings
from stores.tenant_values import TenantValues


class MappedSettings(StoreSettings):
    fields: Fields
    layout: Text | None = None
    # Fields such as `app_name`, under all of whose values a subject is the same person.
    same_users_across: list[Text] = []  # noqa: RUF012
    # What the tenant's field holds for each tenant, if not its name.
    tenant_values: dict[Text, Text] = {}  # noqa: RUF012

    @property
    def scopes(self) -> Scopes:
        return Scopes(self.fields, self.same_users_across)

    @property
    def maps_source(self) -> bool:
        return self.fields.source is not None

    @property
    def owner_layout(self) -> Layout | None:
        return Layout(self.layout) if self.layout else None

    @property
    def stored_tenants(self) -> TenantValues:
        return TenantValues(self.tenant_values, self.fields.tenant)

    @property
    def tells_tenants_apart(self) -> bool:
        return self.fields.tenant is not None

    def reaching(self, reach: Reach) -> dict[str, Any] | None:
        subject = reach.field or self.fields.subject
        if reach.table or (subject, reach.layout) == (self.fields.subject, self.layout):
            return None
        fields = self.fields.by_role() | {"subject": subject}
        return self._block(fields=fields, layout=reach.layout)

    def _block_elsewhere(self, reach: Reach, id_field: str, **place: Any) -> dict[str, Any]:
        """A store for another collection or table, with the same login."""
        fields = reach.fields(id_field)
        place |= {"tenants": [reach.tenant], "tenant_values": self._values_for(reach)}
        return self._block(**place, fields=fields, layout=reach.layout, fingerprint=None)

    def _values_for(self, reach: Reach) -> dict[str, str] | None:
        """`tenant_values` for another place, if that has a tenant field of the same name."""
        value = self.tenant_values.get(reach.tenant)
        is_alike = stem(reach.tenant_field or "") == stem(self.fields.tenant or "")
        return {reach.tenant: value} if value and is_alike else None

    @model_validator(mode="after")
    def _tenants_can_be_told_apart(self) -> Self:
        if (layout := self.owner_layout) and layout.has_tenant:
            raise ValueError("beside fields, the layout may hold only {subject}")
        if self.fields.tenant is None:
            self._require_one_tenant("a tenant field")
        return self

    @model_validator(mode="after")
    def _each_tenant_has_a_value_of_its_own(self) -> Self:
        if self.tenant_values and self.fields.tenant is None:
            raise ValueError("tenant_values: the store has no tenant field")
        if unknown := self.tenant_values.keys() - set(self.tenants):
            raise ValueError(f"tenant_values: {min(unknown)} is not in tenants")
        if len({self.tenant_values.get(e, e) for e in self.tenants}) < len(set(self.tenants)):
            raise ValueError("tenant_values: two tenants would have the same value")
        return self


class MappedStore(Store):
    def __init__(self, fields: Fields, *, purges: bool) -> None:
        self.fields = fields
        self._roles = (fields.id, fields.subject, fields.text, fields.tenant, fields.source)
        self.purges = purges
        self.knows_sources = fields.source is not None

    @abstractmethod
    def _select(self, where: Where, *, vectors: bool = False) -> Iterator[Row]:
        """The rows in which every named field equals one of its values, exactly."""

    @abstractmethod
    def _remove(self, where: Where) -> None:
        """Delete the rows that `_select` gives. For an empty `where`, that is all of them."""

    def _select_all(self, where: Where, *, vectors: bool) -> list[Row]:
        """The same rows, for a reader that will not stop early."""
        return list(self._select(where, vectors=vectors))

    def _unreadable(self) -> list[str]:
        """Why some rows could not be matched against a filter at all."""
        return []

    def _ids_are_unique(self) -> bool:
        """Whether the store itself sees to it that no two rows have one id."""
        return False

    @contextmanager
    def census(self) -> Iterator[Census]:
        """Of the rows that `fields` maps. Called in a session."""
        yield Census(lambda: self._select({}), self.fields.id if self._ids_are_unique() else None)

    def _hidden_held_ids(self, person: Person) -> set[str]:
        """The ids of the subject's held rows that a read by owner alone may not show."""
        return set()

    def _tied_ids(self, where: Where, is_held: IsHeld) -> set[str]:
        """The ids of at least those of these rows that share an edge with a held record."""
        return set()

    def _is_tied(self, tenant: str, is_held: IsHeld) -> bool:
        return bool(self._tied_ids(self.fields.of_tenant(tenant), is_held))

    def _find(self, person: Person) -> list[Record]:
        return [
            self._record(row) for row in self._select(self.fields.owned_by(person), vectors=True)
        ]

    def _delete(self, person: Person) -> None:
        owned = self.fields.owned_by(person)
        free, held = set[str](), self._tied_ids(owned, person.is_held)
        if not (held or person.held_sources):
            self._remove(owned)
            return
        held |= self._hidden_held_ids(person)
        for record in map(self._record, self._select(owned)):
            (held if record.source in person.held_sources else free).add(record.id)
        for batch in batches(sorted(free - held)):
            self._remove(both({self.fields.id: batch}, owned))

    def _delete_tenant(self, tenant: str) -> None:
        self._remove(self.fields.of_tenant(tenant))

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        return map(self._record, self._select({}, vectors=vectors))

    def _coverage(self) -> Coverage:
        return Coverage(fields=self.fields)

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        ours = self._coverage()
        others = mapping_the_same(ours, neighbours)
        with self._session():
            entries = (self._entry(row, others) for row in self._select({}))
            name = next(iter(ours.tables), "records")
            yield from pages_of("collection", name, entries, is_mapped=True)

    def _entry(self, row: Row, others: Iterable[Coverage] = ()) -> Entry:
        """`others` are stores that map the same rows in another way."""
        subject, tenant = map(row.text_of, (self.fields.subject, self.fields.tenant))
        owner = row.values.get(self.fields.subject)
        return Entry(row.values, owner, subject, tenant, also=list(owners_by(others, row)))

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        owned, by_id = self._read_back(self.fields.owned_by(person), saved_ids)
        return Reading(
            by_owner=list(map(self._record, owned)),
            by_id=list(map(self._record, by_id)),
            doubts=self._doubts_about(person, owned, seen_before=bool(saved_ids)),
        )

    def _read_back(self, owned: Where, ids: Collection[str]) -> tuple[list[Row], list[Row]]:
        return self._select_all(owned, vectors=True), list(self._with_ids(ids, vectors=True))

    def _survey_at_once(self, person: Person, *, seen_before: bool, vectors: bool) -> Reading:
        """A `_survey` that reads the subject's rows once. It ignores what a subclass adds in its
        own `_find` and `_verify`, which is why it is not the default."""
        fields, where = self.fields, self.fields.owned_by(person)
        owned = self._select_all(where, vectors=vectors or not fields.text)
        texts = texts_of(owned, fields.text)
        if all(texts):
            ids, subjects, _, tenants, sources = (texts_of(owned, name) for name in self._roles)
            columns = zip(owned, ids, subjects, texts, tenants, sources, strict=True)
            records = [
                Record(
                    id_ or "",
                    subject,
                    text,
                    row.vectors,
                    (),
                    None,
                    tenant,
                    source,
                    fields=row.values,
                )
                for row, id_, subject, text, tenant, source in columns
            ]
        else:
            if fields.text and not vectors:  # only they say what a record without a text held
                owned = self._select_all(where, vectors=True)
            records = list(map(self._record, owned))
        others = list[Record]()
        if records and not self._ids_are_unique():
            owners = {(each.tenant, each.subject) for each in records}
            others = [
                self._record(row)
                for row in self._with_ids({each.id for each in records}, vectors=False)
                if (row.text_of(fields.tenant), row.text_of(fields.subject)) not in owners
            ]
        return Reading(records, others, self._doubts_about(person, owned, seen_before=seen_before))

    def _with_ids(self, ids: Collection[str], *, vectors: bool) -> Iterator[Row]:
        for batch in batches(ids):
            yield from self._select_all({self.fields.id: batch}, vectors=vectors)

    def _doubts_about(self, person: Person, owned: list[Row], *, seen_before: bool) -> list[str]:
        check = MappingCheck(self.fields, person, self._select)
        doubts = self._unreadable() + check.rows_without_a_tenant()
        # After the delete, a key that only the subject's rows had would seem absent.
        if owned or not seen_before:
            doubts += check.absent_fields(owned)
        if not owned and not seen_before:
            doubts += check.blindness()
        return doubts

    def _record(self, row: Row) -> Record:
        id_, subject, text, tenant, source = map(row.text_of, self._roles)
        strings = row.strings
        text = text or likely_text(strings)
        return Record(
            id_ or "", subject, text, row.vectors, strings, None, tenant, source, fields=row.values
        )


def mapping_the_same(ours: Coverage, neighbours: Iterable[Coverage]) -> list[Coverage]:
    return [e for e in neighbours if (e.site, e.tables[:1]) == (ours.site, ours.tables[:1])]


def unmapped_entry(row: Row, tenant: str | None = None) -> Entry:
    """With its vectors, which may be copies of the subject's."""
    return Entry({**row.values, "": row.vectors} if row.vectors else row.values, tenant=tenant)


def owners_by(others: Iterable[Coverage], row: Row) -> Iterator[tuple[str | None, str | None]]:
    for fields, layout in ((each.fields, each.layout) for each in others):
        if fields and (stored := row.text_of(fields.subject)):
            tenant = (row.text_of(fields.tenant) or "") if fields.tenant else None
            yield tenant, layout.owner(stored)[1] if layout else stored
