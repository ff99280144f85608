"""Puts quarantined records back once their switch has ended."""

from collections import Counter, defaultdict
from datetime import timedelta

from sqlalchemy import ColumnElement, and_, or_, update

from control.base.db import in_batches
from control.core import journalled
from control.core.audit_log import milestones
from control.core.copies.models import QuarantinedOutline, quarantine
from control.core.transaction import Tx
from control.recovery.store_snapshots import bars, quarantined, sealing
from control.recovery.store_snapshots.visit import Visit
from control.rules.switches.service import OnSources
from stores.contract import Image, Swap

RETRY = timedelta(hours=1)
_WITHDRAWN = "Its subject has withdrawn a consent since. It goes back if that is given again."
_RESTRICTED = "Its subject is restricted. It goes back once that is lifted."
_TAKEN = "Another record has its id now."

SavedRecord = tuple[QuarantinedOutline, Image]


def is_due(tx: Tx) -> ColumnElement[bool]:
    in_force = OnSources(tx).ids
    return and_(
        quarantine.c.state == "moved",
        quarantine.c.switch_id.not_in(in_force),
        or_(quarantine.c.retry_at.is_(None), quarantine.c.retry_at <= tx.now),
    )


def put_back(visit: Visit) -> None:
    ours = quarantined.of_store(visit.tenant, visit.name)
    with visit.read() as tx:
        due = ours.where(is_due(tx))
    refused = [each for batch in quarantined.batches(visit, due) for each in _return(visit, batch)]
    # Last, so that a new id is not one that another record was about to get back.
    displaced = [ours.where(quarantine.c.state == "id_taken")]
    displaced += (ours.where(quarantine.c.id.in_(each)) for each in in_batches(refused))
    for query in displaced:
        for batch in quarantined.batches(visit, query):
            if renumbered := _renumber(visit, batch):
                _return(visit, renumbered)


def _renumber(visit: Visit, batch: list[SavedRecord]) -> list[SavedRecord]:
    """The new id is saved first, so a kill never puts a record back twice."""
    images = visit.connector.renumbered(visit.tenant, [image for _, image in batch])
    renumbered = []
    with visit.write() as tx:
        for (row, _), image in zip(batch, images, strict=True):
            for new, sealed in sealing.seal_each(tx, visit.name, [image] if image else []):
                _set(tx, [row.id], **sealed, state="moved", detail=None, retry_at=None)
                renumbered.append((row, new))
        if entries := [row.id for row, _ in renumbered]:
            tx.record("store_quarantine.renumbered", store=visit.name, entries=entries)
    return renumbered


def _return(visit: Visit, batch: list[SavedRecord]) -> list[str]:
    """Returns the entries that the store refused."""
    with visit.write() as tx:
        free = _without_the_barred(tx, visit, batch)
    newest = {image.id: image for _, image in reversed(free)}
    refused = visit.put_back([Swap(name, None, image) for name, image in newest.items()])
    taken = visit.live(refused)

    returned, displaced, failed = list[str](), list[str](), defaultdict(list)
    for row, image in free:
        if image.content != newest[image.id].content or image.id in taken:
            displaced.append(row.id)
        elif image.id in refused:
            failed[f"The store did not take it back: {refused[image.id]}."].append(row.id)
        else:
            returned.append(row.id)
    with visit.write() as tx:
        quarantined.spend(tx, returned)
        _set(tx, displaced, state="id_taken", detail=_TAKEN)
        for detail, entries in failed.items():
            _set(tx, entries, detail=detail, retry_at=tx.now + RETRY)
        back = set(returned)
        for switch, count in Counter(r.switch_id for r, _ in free if r.id in back).items():
            facts = {"store": visit.name, "records": count}
            milestones.record(tx, "store_quarantine.returned", switch, **facts)
        if displaced:
            tx.record("store_quarantine.id_taken", store=visit.name, entries=displaced)
    return [entry for entries in failed.values() for entry in entries]


def _without_the_barred(tx: Tx, visit: Visit, batch: list[SavedRecord]) -> list[SavedRecord]:
    killed, free = OnSources(tx), []
    since = min(row.moved_at for row, _ in batch)
    withdrawn = bars.withdrawn(tx, {row.key_id for row, _ in batch}, since)
    restricted = bars.restricted(tx, visit.settings, (image for _, image in batch))
    inherited = defaultdict(list)
    for row, image in batch:
        if other := next(iter(killed.naming(image.source)), None):
            inherited[other].append(row.id)
        elif image.subject in restricted:
            _set(tx, [row.id], detail=_RESTRICTED, retry_at=tx.now + RETRY)
        elif row.key_id in withdrawn and bars.withdrawn(tx, [row.key_id], row.moved_at):
            _set(tx, [row.id], detail=_WITHDRAWN, retry_at=tx.now + RETRY)
        else:
            free.append((row, image))
    for other, entries in inherited.items():
        _set(tx, entries, switch_id=other, detail=None, retry_at=None)
    return free


def _set(tx: Tx, entries: list[str], **values: object) -> None:
    journalled.execute(tx, update(quarantine).where(quarantine.c.id.in_(entries)).values(values))
