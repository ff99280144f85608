"""What Hindsight makes of a whole shared bank, and so may hold anyone's words."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from stores.hindsight.database import CONTENT, Database, Json, id_of
from stores.hindsight.tagged import Tagged
from stores.naming import Naming

PLACES = {
    "mental_models": "mental models and their history",
    "llm_requests": "model traces",
    "async_operations": "finished jobs' payloads",
    "audit_log": "the audit log",
    "observation_history": "the history of deleted observations",
    "file": "export archives",
}
_SUSPECT = {
    "llm_requests": "true",
    "audit_log": "action ~ 'reflect|mental_model|knowledge'",  # their answers carry no tags
    "observation_history": "NOT EXISTS (SELECT FROM memory_units WHERE id = t.observation_id)",
}
# A model's saved id holds its time of creation, so a new time marks it as cleared.
_EMPTY_MODELS = """
    UPDATE mental_models SET content = '', structured_content = NULL, reflect_response = NULL,
        observations = DEFAULT, embedding = NULL, last_refreshed_source_query = NULL,
        last_memory_seen_at = NULL, created_at = clock_timestamp()
    WHERE bank_id = ANY($1) AND id = ANY($2)
"""
# A job whose archive is not in the database says to the next erasure that it is in a bucket.
_FORGET_ARCHIVES = """
    UPDATE async_operations SET result_metadata = result_metadata - 'storage_key'
    WHERE bank_id = ANY($1) AND result_metadata ->> 'storage_key' = ANY($2)
"""


@dataclass(frozen=True)
class Blend:
    id: str
    table: str
    row: Json


class Blended:
    def __init__(self, db: Database, banks: list[str], naming: Naming) -> None:
        self._db, self._banks, self._naming = db, banks, naming

    def holding(self, tagged: Tagged, saved_ids: Collection[str]) -> list[Blend]:
        """The blends that may hold the subject's facts. They feed on one another, so that is all
        of them while the subject is in the bank, or while any is left from that time."""
        joint = [_blend(table, row) for table, rows in tagged.joint_history.items() for row in rows]
        # What the subject shares with another stays, so it counts only the first time.
        is_present = tagged.is_present or bool(tagged.joint and not saved_ids)
        every = self._all() if is_present or saved_ids else []
        is_left = not {each.id for each in every}.isdisjoint(saved_ids)
        return joint + every if is_present or is_left else []

    def clear(self, blends: list[Blend]) -> None:
        db, banks = self._db, self._banks
        rows = {table: [each.row for each in blends if each.table == table] for table in PLACES}
        archives = [row["key"] for row in rows.pop("file")]
        db.delete_files(archives)
        db.db.execute(_FORGET_ARCHIVES, [banks, archives])
        models = [row["id"] for row in rows.pop("mental_models")]
        db.db.execute(_EMPTY_MODELS, [banks, models])
        history = "DELETE FROM mental_model_history WHERE bank_id = ANY($1)"
        db.db.execute(f"{history} AND mental_model_id = ANY($2)", [banks, models])
        for table, its_rows in rows.items():
            db.delete(table, banks, its_rows)

    def _all(self) -> list[Blend]:
        db, banks = self._db, self._banks
        found = [
            _blend(table, row)
            for table, where in _SUSPECT.items()
            for row in db.keys(table, banks, where)
        ]
        for model in filter(self._sees_everyone, db.rows("mental_models", banks)):
            blend = _blend("mental_models", model)
            found.append(replace(blend, id=f"{blend.id}:{model['created_at']}"))
        archives = (key for key in db.files(banks) if key.endswith("/transfer.zip"))
        return found + [Blend(f"file:{key}", "file", {"key": key}) for key in archives]

    def _sees_everyone(self, model: Json) -> bool:
        """By default a tagged model reads only what has all of its tags."""
        trigger = model["trigger"] or {}
        is_strict = trigger.get("tags_match") in (None, "all_strict") and not trigger.get(
            "tag_groups"
        )
        return not (is_strict and self._naming.subjects_in(model["tags"] or ()))


def _blend(table: str, row: Json) -> Blend:
    key = CONTENT[table][0]
    return Blend(id_of(table, row), table, {key: row[key]})
