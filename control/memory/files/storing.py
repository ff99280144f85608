"""Appends a revision of a file to the ledger."""

from dataclasses import replace

from control.base.ids import new_id
from control.core.keys.keyring import OwnedKey
from control.core.revisions.blame import FILE_PREFIX
from control.core.revisions.content import Content
from control.core.revisions.models import RevisionRow
from control.core.transaction import Tx
from control.memory.files import paths
from control.memory.files.document import Document
from control.memory.files.tree import KEY_PREFIX, folder_term, path_hash
from control.memory.ledger import history, term_index
from control.memory.memories import appending
from control.memory.memories.appending import Labels, Slot
from control.memory.retention import schedule


def with_document(
    owner: OwnedKey, head: RevisionRow | None, document: Document, labels: Labels, body: Content
) -> tuple[Labels, Content]:
    """Adds the document to `labels` and `body`, which say where the revision came from."""
    base = head.number if head and head.state == "active" else None
    said = {"text": document.text, "key": document.path, "blame": document.blame(base)}
    hashes = {
        "fingerprint": path_hash(owner, document.path),
        "content_hash": owner.key.digest("file", document.text.encode()),
    }
    return replace(labels, **hashes), body.model_copy(update=said)  # type: ignore[arg-type]


def append(
    tx: Tx,
    owner: OwnedKey,
    head: RevisionRow | None,
    document: Document,
    labels: Labels,
    body: Content,
    **facts: object,
) -> tuple[Slot, int]:
    """Also returns the revision's id."""
    labels, body = with_document(owner, head, document, labels, body)
    if head:
        slot = appending.next_slot(tx, head.memory_id, labels.state)
    else:
        new = new_id(FILE_PREFIX)
        slot = appending.first_slot(tx, owner, labels.bank, KEY_PREFIX + new.encode(), new)
    retention = schedule.current(tx)
    revision_id = appending.append(tx, retention, owner, slot, labels, body, [], **facts)
    folders = map(folder_term, paths.folders_above(document.path))
    term_index.add(tx, owner, labels.bank, revision_id, dict.fromkeys(folders, 1))
    if document.deleted:
        # A deletion is a revision, so a rollback of its source undoes it. It ends as if forgotten.
        end = retention.end_of(replace(labels.facts(tx.now), forgotten_at=tx.now))
        history.change(tx, [revision_id], forgotten_at=tx.now, **end)
    elif labels.state == "active" and retention.limits_the_number_of(labels.facts(tx.now)):
        schedule.evict(tx, retention, owner.id, labels.bank)
    return slot, revision_id
