"""Writes a pack as a ZIP file. It needs no tenant key, so it reads no memory text."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from datetime import datetime
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from pydantic_core import from_json
from sqlalchemy import select

from audit import export, statements
from control.assurance.evidence import census, cover, layout, sheets
from control.assurance.evidence.census import Census
from control.assurance.evidence.controls import CONTROLS, HISTORIES
from control.assurance.evidence.layout import Period, Scope
from control.assurance.evidence.sheets import Sheet
from control.base import clock
from control.base.db import in_batches
from control.base.errors import invalid
from control.core.transaction import Actor
from control.core.warden import Warden
from control.rules.fences.models import receipts

_STORES, _CONTROLS = "erasure-stores.csv", "controls.csv"
_VERDICT = ("name", "mode", "state", "found", "remaining", "until", "detail")
_COLUMNS = {
    layout.ERASURES: census.COLUMNS,
    _STORES: ("erasure", "attempt", "finished_at", "store", *_VERDICT[1:], "receipt"),
    _CONTROLS: ("rule", "about", "files", "actions", "events_in_period", "not_shown"),
    **dict.fromkeys(HISTORIES, ("seq", "time", "in_period", "action", "actor", "token", "facts")),
}
_AT_ONCE = 2000


def build(warden: Warden, tenant: str, actor: Actor, asked: Period, file: IO[bytes]) -> None:
    key = warden.signing_key
    with warden.write(tenant, actor) as tx:
        if asked.start >= tx.now:
            raise invalid("from: must be in the past")
        period = Period(start=asked.start, end=min(asked.end, tx.now))
        # As the last event, this shows that the log reaches past the period's end.
        size = tx.record(layout.EXPORTED, **period.model_dump(mode="json")) + 1
        checkpoint = tx.log.checkpoint(key)
    scope, counted = Scope(tenant=tenant, period=period, queries=HISTORIES), Census(period)
    with ExitStack() as resources:
        pack = _Pack(resources.enter_context(ZipFile(file, "w")))
        drafts = {
            name: resources.enter_context(sheets.drafting(warden.config.data_dir, columns))
            for name, columns in _COLUMNS.items()
        }
        entries = _sorting(_entries(warden, tenant, size), period, counted, drafts)
        pack.add(layout.LOG, export.lines(checkpoint, entries))
        _add_erasures(warden, tenant, counted, drafts, pack)
        for rule, about, files, actions, not_shown in CONTROLS:
            events = sum(n for action, n in counted.actions.items() if action.startswith(actions))
            drafts[_CONTROLS].add([rule, about, files, " ".join(actions), events, not_shown])
        for name, sheet in drafts.items():
            pack.add(name, sheet.content())
        pack.add("README.md", [cover.page(scope, counted).encode()])
        predicate = scope.model_dump(mode="json")
        manifest = statements.sign(pack.files, layout.PREDICATE_TYPE, predicate, key)
        pack.add(layout.MANIFEST, [json.dumps(manifest).encode()])


class _Pack:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self.files: list[dict[str, object]] = []

    def add(self, name: str, content: Iterable[bytes]) -> None:
        digest, size = hashlib.sha256(), 0
        info = ZipInfo(name, clock.now().timetuple()[:6])
        info.compress_type = ZIP_DEFLATED
        may_be_huge = name == layout.LOG or name in _COLUMNS
        with self._archive.open(info, "w", force_zip64=may_be_huge) as member:
            for part in content:
                digest.update(part)
                size += member.write(part)
        described = {"digest": {"sha256": digest.hexdigest()}, "annotations": {"size": size}}
        self.files.append({"name": name, **described})


def _entries(warden: Warden, tenant: str, size: int) -> Iterator[bytes]:
    """In short transactions, as a long one would keep the database from reclaiming space."""
    for start in range(0, size, _AT_ONCE):
        with warden.read(tenant) as tx:
            entries = tx.log.entries(start, min(_AT_ONCE, size - start))
        yield from entries


def _sorting(
    entries: Iterable[bytes], period: Period, counted: Census, drafts: Mapping[str, Sheet]
) -> Iterator[bytes]:
    """Passes the entries on, and puts each in the sheets that select it."""
    for entry in entries:
        event = from_json(entry)
        time = datetime.fromisoformat(event["time"])
        counted.see(event, time)
        for name, query in HISTORIES.items():
            if query.selects(event["action"], time, period):
                when = [event["seq"], event["time"], "yes" if time in period else "no"]
                facts = json.dumps(event["facts"], ensure_ascii=False)
                drafts[name].add([*when, event["action"], event["actor"], event["token"], facts])
        yield entry


def _add_erasures(
    warden: Warden, tenant: str, counted: Census, drafts: Mapping[str, Sheet], pack: _Pack
) -> None:
    """A receipt that the database has lost or spoilt is left out, and the pack then fails."""
    query = select(*receipts.c["erasure_id", "envelope"]).filter_by(tenant_id=tenant)
    query = query.order_by(*receipts.c["erasure_id", "attempt"])
    for cases in in_batches(counted.erasures(), 500):
        wanted = {name for case in cases for name in case.receipts}
        for case in cases:
            drafts[layout.ERASURES].add(case.row())
        with warden.read(tenant) as tx:
            ids = [case.id for case in cases]
            found = tx.db.execute(query.where(receipts.c.erasure_id.in_(ids))).all()
        for erasure_id, envelope in found:
            with suppress(KeyError, TypeError, ValueError):
                outcome = layout.predicate_of(envelope)
                name = layout.receipt_name(erasure_id, outcome["audit"]["event"]["seq"])
                if name in wanted:  # not one that was signed after the checkpoint
                    which = [erasure_id, outcome["attempt"], outcome["finished_at"]]
                    for store in outcome["stores"]:
                        drafts[_STORES].add([*which, *map(store.get, _VERDICT), name])
                    pack.add(name, [envelope.encode()])
