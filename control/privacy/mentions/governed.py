"""Mentions in governed memory.

A redaction is the one change that is made to a revision in place. A new revision would leave the
old words for a rollback to bring back, or else cut the memory off from its history. What derives
from the revision is left alone, and is a mention of its own if it names the subject.
"""

import json
from collections.abc import Callable, Collection, Iterator
from typing import Any

from sqlalchemy import select

from control.base.errors import Problem
from control.base.rows import fetch_by
from control.core.keys.keyring import OwnedKey
from control.core.revisions import content
from control.core.revisions.content import Content
from control.core.revisions.models import RevisionRow, revisions
from control.core.transaction import Tx
from control.memory.files import redaction, tree
from control.memory.ledger import disposal, erasing, history, term_index
from control.memory.ledger.descent import with_descendants
from control.privacy.mentions.terms import Span, Terms, cut, is_among
from control.privacy.request_state.schemas import StoreScope
from control.recovery.taint import scanning
from control.rules.holds import service as holds
from control.rules.operator_text.service import REMOVED

# The journal counts strings in this order, so it is part of the stored format.
_WORDED = ("text", "disarmed", "source_id", "key", "metadata", "labels")


def find(tx: Tx, scope: StoreScope, own_keys: Collection[int]) -> Iterator[str]:
    """What derives from the subject's memories is no mention: it is erased with them."""
    own, terms = with_descendants(tx, erasing.under(tx, own_keys)), Terms(scope.terms)
    named = select(*revisions.c["memory_id", "number"])
    for row_id, body in scanning.contents(tx, scanning.in_order_of_writing(tx)):
        if row_id not in own and mentions(body, scope, terms):
            yield "{}@{}".format(*tx.db.execute(named.filter_by(id=row_id)).one())


def mentions(body: dict[str, Any], scope: StoreScope, terms: Terms) -> bool:
    return is_among(body["subject"], scope.shared) or terms.are_in("\0".join(strings(body)))


def strings(body: dict[str, Any]) -> list[str]:
    found: list[str] = []

    def note(string: str) -> str:
        found.append(string)
        return string

    _reworded(body, note)
    return found


def revision(tx: Tx, target: str) -> RevisionRow | None:
    """None once it has no content."""
    memory_id, _, number = target.partition("@")
    named = {"tenant_id": tx.tenant, "memory_id": memory_id, "number": int(number)}
    return fetch_by(tx.db, RevisionRow, **named, emptied=False).first()


def is_held(tx: Tx, row: RevisionRow) -> bool:
    return bool(tx.db.scalar(select(holds.covers_revision(tx)).where(revisions.c.id == row.id)))


def delete(tx: Tx, target: str, row: RevisionRow) -> None:
    _empty(tx, target, row)
    tx.keys.journal("mention_removed", target=target)


def redact(tx: Tx, target: str, row: RevisionRow, terms: Terms) -> bool:
    """False if there is nothing to cut. The journal gets the places, and none of the words."""
    body = content.unseal(row, tx.keys)
    spans = [terms.spans(each) for each in strings(body.model_dump())]
    if not any(spans):
        return False
    tx.keys.journal("mention_removed", target=target, spans=spans, of=_digest(tx, row, body))
    _rewrite(tx, target, row, body, spans)
    return True


def replay(tx: Tx, facts: dict[str, Any]) -> None:
    if (row := revision(tx, facts["target"])) is None:
        return
    if "spans" not in facts:
        _empty(tx, facts["target"], row)
        return
    try:
        body = content.unseal(row, tx.keys)
    except Problem:  # without the tenant's key it cannot be redacted, and must not come back
        _empty(tx, facts["target"], row)
        return
    if _digest(tx, row, body) == facts["of"]:
        _rewrite(tx, facts["target"], row, body, facts["spans"])


def _empty(tx: Tx, target: str, row: RevisionRow) -> None:
    position = tx.record("memory.mention_deleted", revision=target)
    disposal.empty(tx, [row.id])
    disposal.request_scrub(tx)
    history.note(tx, [row] if row.standing else [], position, standing=False)


def _rewrite(tx: Tx, target: str, row: RevisionRow, body: Content, spans: list[list[Span]]) -> None:
    places, before = iter(spans), body.model_dump()
    after = _reworded(before, lambda string: cut(string, next(places)))
    body = Content.model_validate(before | after)
    # These are copies of fields, and would bring back what is cut from the field.
    body.shown = {
        name: shown if before.get(name) == after.get(name) else REMOVED
        for name, shown in body.shown.items()
    }
    key = tx.keys.by_id(content.sealing_key_id(row))
    if body.blame:
        body.blame = redaction.after_cuts(body.blame, before["text"], body.text, spans[0])
        path_hash = tree.path_hash(OwnedKey(row.key_id, key), str(body.key))
        history.change(tx, [row.id], fingerprint=path_hash)
    indexed = term_index.terms_of(body, searchable=not row.external)
    sealed = content.seal(body, key, tx.tenant, row.memory_id, row.number)
    disposal.unindex(tx, [row.id])
    disposal.request_scrub(tx)
    history.change(tx, [row.id], sealed=sealed, term_count=indexed.length)
    term_index.add(
        tx, OwnedKey(row.key_id, tx.keys.by_id(row.key_id)), row.bank, row.id, indexed.terms
    )
    tx.record("memory.mention_redacted", revision=target)


def _digest(tx: Tx, row: RevisionRow, body: Content) -> str:
    said = json.dumps(strings(body.model_dump())).encode()
    return tx.keys.by_id(content.sealing_key_id(row)).digest("redacted", said).hex()


def _reworded(body: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    def walk(value: Any) -> Any:
        if isinstance(value, str):
            return change(value)
        if isinstance(value, list):
            return list(map(walk, value))
        if not isinstance(value, dict):
            return value
        changed: dict[str, Any] = {}
        for key, inner in value.items():
            name = change(key)
            changed[f"{name} ({len(changed) + 1})" if name in changed else name] = walk(inner)
        return changed

    return {name: walk(body.get(name)) for name in _WORDED}
