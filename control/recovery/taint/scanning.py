"""Reads the text of many revisions. Nothing readable is indexed, so each one is decrypted."""

import unicodedata
from collections.abc import Generator
from typing import Any

import regex
from pydantic_core import from_json
from sqlalchemy import ColumnElement, select

from control.core.revisions import content
from control.core.revisions.blame import Blame
from control.core.revisions.models import revisions
from control.core.transaction import Tx
from control.memory.words.folding import without_accents
from control.rules.fences.models import fences

Json = dict[str, Any]
ROWS_AT_ONCE = 2000
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}+")


def fold(text: str) -> str:
    """Letter case, accents, invisible characters and the kind of white space make no difference."""
    if not text.isascii():
        text = without_accents(unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)))
    return " ".join(text.casefold().split())


def contents(tx: Tx, *conditions: ColumnElement[bool]) -> Generator[tuple[int, Json]]:
    """Each readable revision's id and content, oldest first."""
    fenced = set(tx.db.scalars(select(fences.c.key_id).filter_by(tenant_id=tx.tenant)))
    columns = revisions.c["id", "memory_id", "number", "key_id", "joint_key_id", "sealed"]
    query = select(*columns).where(~revisions.c.emptied, *conditions).order_by(revisions.c.id)
    with tx.db.execute(query.execution_options(yield_per=ROWS_AT_ONCE)) as result:
        for rows in result.partitions():
            keys = tx.keys.by_ids(row[4] or row[3] for row in rows)
            for row_id, memory_id, number, owner, joint, sealed in rows:
                if owner not in fenced and (key := keys.get(joint or owner)):
                    bound_to = content.bound_to(tx.tenant, memory_id, number)
                    yield row_id, from_json(key.unseal(sealed, bound_to))
            tx.keys.close_some()


def own_text(body: Json) -> str:
    """Of a file, the lines that this revision wrote, or every later edit would be blamed too."""
    blame = body.get("blame")
    return Blame.model_validate(blame).own_lines(body["text"]) if blame else str(body["text"])


def in_order_of_writing(tx: Tx) -> ColumnElement[bool]:
    """The tenant's rows, in a form that no index serves: going by one would mean sorting them."""
    return revisions.c.tenant_id.concat("") == tx.tenant
