"""Each person has a bank, and all that is in it is that person's."""

from collections.abc import Collection, Iterator

from stores.contract import Person, Reading, Record
from stores.hindsight.database import CONTENT, Database, record_of
from stores.naming import Naming
from stores.sql.postgresql.connection import transaction, values

SCANNED = [table for table, (_, text) in CONTENT.items() if text]


class PersonalBanks:
    def __init__(self, db: Database, template: str) -> None:
        self._db, self._naming = db, Naming(template, "bank")

    def banks(self, person: Person | None = None) -> list[str]:
        if person:
            return self._naming.names(person.subjects)
        return [each for each in self._db.bank_names() if self._naming.subject_in(each)]

    def read(self, person: Person, saved_ids: Collection[str]) -> Reading:
        db, own = self._db, self._naming.names(person.subjects)
        records = [each for bank in own for each in self._records(bank, CONTENT, files=True)]
        elsewhere = "SELECT 1 FROM bank_aliases WHERE alias = ANY($1) AND bank_id <> ALL($1)"
        doubts = ["the subject's bank is an alias of another"] * bool(values(db.db, elsewhere, own))
        if not (records or saved_ids):
            doubts += self._naming.blindness(db.bank_names())
        return Reading(records, [], doubts)

    def delete(self, person: Person, saved_ids: Collection[str]) -> None:
        self._db.delete_banks(self._naming.names(person.subjects))

    def scan(self, *, everything: bool) -> Iterator[Record]:
        for bank in self.banks():
            with transaction(self._db.db):
                tables = CONTENT if everything else SCANNED
                records = list(self._records(bank, tables, files=everything))
            yield from records

    def _records(self, bank: str, tables: Collection[str], *, files: bool) -> Iterator[Record]:
        subject, names = self._naming.subject_in(bank), self._db.with_aliases([bank])
        for table in tables:
            yield from (record_of(table, row, subject) for row in self._db.rows(table, names))
        yield from (Record(f"file:{key}", subject) for key in self._db.files(names) if files)
