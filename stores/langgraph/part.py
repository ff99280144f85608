"""What items and threads have in common: each lies under a key, a namespace or a thread's id, whose
owners are looked up before anything is read or deleted."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping

from stores.contract import Person, Reading, Record
from stores.langgraph.owners import Owners
from stores.langgraph.schema import Dialect
from stores.mapping_checks import MappingCheck
from stores.rows import Fields, Row, as_text, batches, matches
from stores.sql.database import Database

Census = Mapping[str, Owners]  # by key


class Part(ABC):
    noun: str  # what a key is the name of
    mark: str  # how its records' ids begin
    column: str  # that holds the key
    setting: str  # that says who owns a key

    def __init__(
        self, db: Database, dialect: Dialect, tables: list[str], *, has_tenant: bool
    ) -> None:
        self._db, self._dialect, self.tables, self._has_tenant = db, dialect, tables, has_tenant

    @abstractmethod
    def census(self) -> Census: ...

    @abstractmethod
    def records(self, census: Census) -> Iterator[Record]:
        """All that lies under these keys."""

    @abstractmethod
    def with_ids(self, ids: Collection[str], census: Census) -> Iterator[Record]: ...

    @abstractmethod
    def scan(self, *, vectors: bool) -> Iterator[Record]: ...

    @abstractmethod
    def _misfits(self, person: Person, others: Census) -> list[str]:
        """Why a key could not hold one of the subject's identifiers as it is."""

    def keys(self) -> list[str]:
        union = " UNION ".join(f"SELECT DISTINCT {self.column} FROM {t}" for t in self.tables)
        return [as_text(key) or "" for (key,) in self._db.query(union)]

    def read(self, person: Person, saved_ids: Collection[str]) -> Reading:
        census, saved = self.census(), [each for each in saved_ids if each.startswith(self.mark)]
        own = self._of_subject(person, census)
        others = {
            key: owners
            for key, owners in census.items()
            if key not in own and (person.tenant in owners.tenants or not owners.tenants)
        }
        doubts = self._disputes(person, others) + self._misfits(person, others)
        if not (own or saved):
            doubts += self._blindness(person, census)
        unknown = sum(owners.is_unknown for owners in others.values())
        return Reading(
            by_owner=list(self.records(own)),
            by_id=list(self.with_ids(saved, {**census, **own})),
            doubts=doubts,
            remark=f"{unknown:,} {self.noun}(s) with no known owner stay." if unknown else None,
        )

    def delete(self, person: Person) -> None:
        self._remove(self._of_subject(person, self.census()))

    def delete_tenant(self, tenant: str) -> None:
        self._remove([key for key, owners in self.census().items() if self.is_of(tenant, owners)])

    def inventory(self) -> Iterator[Record]:
        for record in self.scan(vectors=False):
            is_everyones = record.is_common and self._has_tenant and not record.tenant
            if record.id.startswith(self.mark) and not is_everyones:
                yield record

    def is_of(self, tenant: str, owners: Owners) -> bool:
        return not self._has_tenant or owners.tenant == tenant

    def _of_subject(self, person: Person, census: Census) -> Census:
        """Two names on one thread are no dispute if both are the subject's."""
        return {
            key: Owners({min(owners.subjects)}, owners.tenants)
            for key, owners in census.items()
            if owners.subjects and owners.subjects.issubset(person.subjects)
            if self.is_of(person.tenant, owners)
        }

    def _remove(self, keys: Collection[str]) -> None:
        for batch in batches(keys):
            where = {self.column: batch}
            for table in (self._db.tables[name] for name in self.tables):
                table.delete(where)
                if any(table.select(where)):
                    break  # a trigger kept them, so what names their owner must stay too

    def _disputes(self, person: Person, others: Census) -> list[str]:
        """The mapping names the subject, and yet the delete must leave them."""
        shared = sum(not owners.subjects.isdisjoint(person.subjects) for owners in others.values())
        doubt = (
            f"{shared:,} {self.noun}(s) of the subject are someone else's too, or of no one"
            " tenant, and were left"
        )
        return [doubt] if shared else []

    def _blindness(self, person: Person, census: Census) -> list[str]:
        owner, tenant = f"`{self.setting}`", f"the tenant of `{self.setting}`"
        fields = Fields(id=self.column, subject=owner, tenant=tenant if self._has_tenant else None)
        rows = [
            Row({owner: each.subject, tenant: each.tenant})
            for each in census.values()
            if not each.is_common
        ]
        return MappingCheck(fields, person, lambda where: filter(matches(where), rows)).blindness()
