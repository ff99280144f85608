"""What carries a subject's tag in a shared bank."""

from collections.abc import Iterable, Iterator
from typing import Any

from stores.contract import Record
from stores.hindsight.database import Database, Json, record_of
from stores.naming import Naming

QUEUED = (
    "status IN ('pending', 'failed') AND task_payload IS NOT NULL"  # a failed job can be retried
)
_TAGGED = "tags::text[] && $2"
_NAMED = """EXISTS (SELECT FROM unnest($2::text[]) tag
    WHERE jsonb_path_exists(to_jsonb(t), '$.** ? (@ == $t)', jsonb_build_object('t', tag)))"""
_FACTS = ("memory_units", "invalidated_memory_units")
# Those that the subject's facts name, and no one else's.
_ENTITIES = """
    (id IN (SELECT entity_id FROM unit_entities WHERE unit_id = ANY($2)) OR id = ANY($3))
    AND NOT EXISTS (SELECT FROM unit_entities WHERE entity_id = t.id AND unit_id <> ALL($2))
    AND NOT EXISTS (
        SELECT FROM invalidated_memory_units WHERE t.id = ANY(entity_ids) AND id <> ALL($2)
    )
"""


class Tagged:
    def __init__(self, db: Database, banks: list[str], naming: Naming, subjects: Iterable[str]):
        self._db, self._banks, self._naming = db, banks, naming
        self._subjects = set(subjects)
        self.tags = naming.names(self._subjects)
        self.own: dict[str, list[Json]] = {}
        self.joint = 0  # tagged for someone else too, so they stay
        for table in ("documents", "mental_models", "directives"):
            rows = db.rows(table, banks, _TAGGED, self.tags)
            self.own[table] = list(filter(self.is_own, rows))
            self.joint += len(rows) - len(self.own[table])
        self._find_facts()
        self.queued = db.rows("async_operations", banks, f"{QUEUED} AND {_NAMED}", self.tags)
        self.joint += sum(len(self.items_in(job["task_payload"])[1]) for job in self.queued)
        self.joint_history: dict[str, list[Json]] = {}
        for table, finished in (
            ("async_operations", f"status <> 'processing' AND NOT ({QUEUED})"),
            ("audit_log", "true"),
        ):
            rows = db.rows(table, banks, f"{finished} AND {_NAMED}", self.tags)
            self.own[table] = list(filter(self.is_own, rows))
            self.joint_history[table] = [row for row in rows if not self.is_own(row)]

    @property
    def is_present(self) -> bool:
        return any([*self.own.values(), *self.joint_history.values(), self.mixed])

    def records(self) -> Iterator[Record]:
        subject = min(self._subjects, default=None)
        for table, rows in self.own.items():
            yield from (record_of(table, row, subject) for row in rows)
        for job in self.queued:
            for item in self.items_in(job["task_payload"])[0]:
                yield Record(f"queued:{job['operation_id']}", subject, str(item["content"]))

    def is_own(self, row: object) -> bool:
        named = self._naming.subjects_in(tags_in(row))
        return bool(named) and named <= self._subjects

    def items_in(self, payload: Json) -> tuple[list[Json], list[Json]]:
        """Of those that a job is to retain: the subject's alone, and those shared with others."""
        common = {"tags": payload.get("document_tags")}
        items = payload.get("contents") or ()
        tagged = [each for each in items if set(tags_in([each, common])) & set(self.tags)]
        own = [each for each in tagged if self.is_own([each, common])]
        return own, [each for each in tagged if each not in own]

    def _find_facts(self) -> None:
        db, banks, own = self._db, self._banks, self.own
        documents = [row["id"] for row in own["documents"]]
        for table in ("chunks", "attachments"):
            own[table] = db.rows(table, banks, "document_id = ANY($2)", documents)
        stated = f"fact_type <> 'observation' AND (document_id = ANY($3) OR {_TAGGED})"
        for table in _FACTS:
            rows = db.rows(table, banks, stated, self.tags, documents)
            own[table] = [r for r in rows if r["document_id"] in documents or self.is_own(r)]
            self.joint += len(rows) - len(own[table])
        facts = {row["id"] for table in _FACTS for row in own[table]}
        derived = f"fact_type = 'observation' AND (source_memory_ids && $3 OR {_TAGGED})"
        observations = db.rows("memory_units", banks, derived, self.tags, list(facts))
        # These go too, but hold other people's facts as well.
        self.mixed = [r for r in observations if not facts.issuperset(r["source_memory_ids"] or ())]
        own["memory_units"] += [row for row in observations if row not in self.mixed]
        units = [*facts, *(row["id"] for row in observations)]
        retired = [e for row in own["invalidated_memory_units"] for e in row["entity_ids"] or ()]
        own["entities"] = db.rows("entities", banks, _ENTITIES, units, retired)
        own_units = [row["id"] for row in own["memory_units"]]
        own["observation_history"] = db.rows(
            "observation_history", banks, "observation_id = ANY($2)", own_units
        )


def tags_in(value: Any, name: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from tags_in(inner, key)
    elif isinstance(value, list):
        for inner in value:
            yield from tags_in(inner, name)
    elif isinstance(value, str) and name.endswith("tags"):
        yield value
