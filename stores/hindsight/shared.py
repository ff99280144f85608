"""One bank holds everyone, and a tag says whose a document is."""

from collections import Counter
from collections.abc import Collection, Iterator

from psycopg.types.json import Jsonb

from stores.contract import ANYONES, Person, Reading, Record, StoreError
from stores.hindsight.blended import PLACES, Blended
from stores.hindsight.database import CONTENT, Database, Json, file_keys, record_of
from stores.hindsight.personal import SCANNED
from stores.hindsight.tagged import QUEUED, Tagged
from stores.naming import Naming
from stores.sql.postgresql.connection import transaction, values

_HINT = "With clear_shared = true, an erasure clears those for everyone, unless there is a hold."
_TAGS = "SELECT DISTINCT unnest(coalesce(tags, '{}') || '{\"\"}') FROM documents WHERE bank_id = $1"


class SharedBank:
    def __init__(self, db: Database, bank: str, tag: str, *, clears: bool) -> None:
        self._db, self._bank, self._clears = db, bank, clears
        self._banks, self._naming = db.with_aliases([bank]), Naming(tag, "tag")
        self._blended = Blended(db, self._banks, self._naming)

    def banks(self, person: Person | None = None) -> list[str]:
        return [self._bank]

    def read(self, person: Person, saved_ids: Collection[str]) -> Reading:
        if not (saved_ids or self._db.keys("banks", [self._bank])):
            raise StoreError("the bank does not exist")
        tagged = self._of_subject(person)
        blends = self._blended.holding(tagged, saved_ids)
        is_unseen = not (tagged.is_present or tagged.joint or tagged.queued or saved_ids)
        doubts = self._naming.blindness(values(self._db.db, _TAGS, self._bank)) if is_unseen else []
        return Reading(
            [*tagged.records(), *(Record(f"mixed:{row['id']}") for row in tagged.mixed)],
            [],
            doubts,
            orphans=Counter(PLACES[each.table] for each in blends),
            remark=_HINT if blends and (not self._clears or person.is_held(ANYONES)) else None,
            more_ids=[each.id for each in blends],
        )

    def delete(self, person: Person, saved_ids: Collection[str]) -> None:
        db = self._db
        with transaction(db.db):
            tagged = self._of_subject(person)
        self._unqueue(tagged)
        db.wait_for_jobs(self._banks)
        with transaction(db.db):
            # As Hindsight's own delete does, so that nothing is derived from the subject meanwhile.
            db.db.execute("SELECT FROM banks WHERE bank_id = $1 FOR NO KEY UPDATE", [self._bank])
            tagged = self._of_subject(person)
            self._delete_own(tagged)
        if self._clears and not person.is_held(ANYONES):
            db.wait_for_jobs(self._banks)
            with transaction(db.db):
                self._blended.clear(self._blended.holding(tagged, saved_ids))

    def scan(self, *, everything: bool) -> Iterator[Record]:
        for table in CONTENT if everything else SCANNED:
            for row in self._db.stream(table, self._banks):
                owners = self._naming.subjects_in(row.get("tags") or ())
                record = record_of(table, row, min(owners) if len(owners) == 1 else None)
                record.is_common = not owners and table in ("mental_models", "directives")
                yield record
        yield from (Record(f"file:{key}") for key in self._db.files(self._banks) if everything)

    def _of_subject(self, person: Person) -> Tagged:
        return Tagged(self._db, self._banks, self._naming, person.subjects)

    def _unqueue(self, tagged: Tagged) -> None:
        """The job stays, for its other items. One that was taken meanwhile is waited for."""
        rewrite = "UPDATE async_operations SET task_payload = $1 WHERE operation_id = $2"
        for job in tagged.queued:
            payload: Json = job["task_payload"]
            own, joint = tagged.items_in(payload)
            doomed = own if joint else [*own, *tagged.tags]
            kept = {
                name: [each for each in value if each not in doomed]
                for name, value in payload.items()
                if isinstance(value, list)
            }
            self._db.db.execute(
                f"{rewrite} AND {QUEUED}", [Jsonb(payload | kept), job["operation_id"]]
            )

    def _delete_own(self, tagged: Tagged) -> None:
        db, banks = self._db, self._banks
        others = [each for row in tagged.mixed for each in row["source_memory_ids"]]
        # So that Hindsight makes the other people's part of those observations again.
        db.db.execute("UPDATE memory_units SET consolidated_at = NULL WHERE id = ANY($1)", [others])
        history = "DELETE FROM observation_history WHERE observation_id = ANY($1)"
        db.db.execute(history, [[row["id"] for row in tagged.mixed]])
        db.delete("memory_units", banks, tagged.mixed)
        for table, rows in tagged.own.items():
            db.delete(table, banks, rows)
        files = {key for rows in tagged.own.values() for row in rows for key in file_keys(row)}
        shared = db.rows("attachments", banks, "storage_key = ANY($2)", list(files))
        db.delete_files(files - {row["storage_key"] for row in shared})
        db.db.execute("DELETE FROM bank_stats_cache WHERE bank_id = $1", [self._bank])
