"""Applies a tenant's journal entries to data that may lack them. Each can be applied twice.

None of this depends on the tenant's key, so a disabled one holds up no restore.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from control.access.identity.models import revocations
from control.access.tokens.models import tokens
from control.assurance.backups import cases, keyless, rows
from control.assurance.backups.unfinished import LostCases
from control.base.errors import Problem
from control.base.rows import fetch
from control.core import journalled
from control.core.keys.models import JournalEntryRow, data_keys, journal
from control.core.settings.config import Settings
from control.core.transaction import SYSTEM, Tx
from control.erasures.cases import offboarding
from control.erasures.cases import service as erasures
from control.memory.ledger import lasting_names
from control.memory.memories import forgetting
from control.memory.recall import log as recall_log
from control.memory.retention import schedule
from control.memory.retention.rules import Retention
from control.privacy.mentions import governed as mentions
from control.privacy.personal_data import HOLDERS
from control.privacy.requests import closing
from control.recovery.rollbacks import replaying
from control.recovery.store_snapshots import dropped, moving, quarantined
from control.rules.attachments import service as attachments
from control.rules.external_locations import service as register
from control.rules.fences.models import fences
from control.rules.holds import service as holds
from control.rules.purposes.models import consents
from control.rules.restrictions import service as restrictions
from control.rules.switches import service as switches

Facts = dict[str, Any]


class Decisions:
    def __init__(self, tx: Tx, keys: Connection, settings: Settings, after: int) -> None:
        self._tx, self._keys, self._log_size = tx, keys, tx.log.size
        self._since = select(journal).filter_by(tenant_id=tx.tenant).where(journal.c.seq > after)
        endings = (facts for _, facts in self._entries("erasure_ended"))
        self._lost_cases = LostCases(tx, keys, settings, endings)
        self._destroyed: set[int] = set()
        self._cases_about: dict[str, set[str]] = defaultdict(set)
        # Cases of subjects who were reopened. Run again, they would erase what was written since.
        self._outlived: set[str] = set()

    def apply(self) -> Counter[str]:
        """Counts the entries by kind."""
        applied = rows.replay(self._tx, self._keys, self._since)
        for entry, facts in self._entries(*_HANDLERS):
            _HANDLERS[entry.kind](self, entry, facts)
            applied[entry.kind] += 1
        self._delete_destroyed()
        self._lost_cases.heed_endings()
        for erasure_id in self._outlived:
            cases.stop(self._tx, erasure_id)
        return applied

    def _entries(self, *kinds: str) -> Iterator[tuple[JournalEntryRow, Facts]]:
        query = self._since.where(journal.c.kind.in_(kinds)).order_by(journal.c.seq)
        for entry in fetch(self._keys, JournalEntryRow, query.execution_options(yield_per=1000)):
            yield entry, json.loads(entry.facts)

    def _open_erasure(self, entry: JournalEntryRow, facts: Facts) -> None:
        attachments.infer(self._tx, facts["stores"])
        self._lost_cases.put_back(entry, facts)

    def _fence(self, entry: JournalEntryRow, facts: Facts) -> None:
        self._take_down(facts["subject_hash"])
        recall_log.forget_person(self._tx, [facts["subject_hash"]])
        facts["erasure_id"] = cases.stand_in(self._tx, facts["erasure_id"], entry.at)
        self._tx.db.execute(insert(fences), {each.name: facts.get(each.name) for each in fences.c})
        self._outlived.discard(facts["erasure_id"])

    def _reopen(self, _: JournalEntryRow, facts: Facts) -> None:
        self._take_down(facts["subject_hash"])
        self._outlived |= self._cases_about.pop(facts["subject_hash"])

    def _take_down(self, subject_hash: str) -> None:
        fence = delete(fences).filter_by(tenant_id=self._tx.tenant, subject_hash=subject_hash)
        its_case = self._tx.db.scalars(fence.returning(fences.c.erasure_id))
        self._cases_about[subject_hash].update(its_case)

    def _destroy(self, _: JournalEntryRow, facts: Facts) -> None:
        self._destroyed.add(facts["key_id"])

    def _delete_destroyed(self) -> None:
        keyless.delete(self._tx, keyless.missing(self._keys, self._destroyed))
        self._destroyed.clear()

    def _empty_ledger(self, entry: JournalEntryRow, _: Facts) -> None:
        if not offboarding.has_rows_since(self._tx, entry.at):
            offboarding.empty_ledger(keyless.by_ids(self._tx), HOLDERS)

    def _register(self, entry: JournalEntryRow, facts: Facts) -> None:
        register.replay(self._tx, entry.kind, facts)

    def _attach_or_detach(self, entry: JournalEntryRow, facts: Facts) -> None:
        attachments.apply(self._tx, facts["store"], entry.at)

    def _place_hold(self, entry: JournalEntryRow, facts: Facts) -> None:
        self._delete_destroyed()  # a hold does not keep what was erased before it
        holds.replay(self._tx, entry.kind, facts)

    def _release_hold(self, entry: JournalEntryRow, facts: Facts) -> None:
        tx = self._tx
        holds.replay(tx, entry.kind, facts)
        # What the hold kept of those who were erased went with it.
        fenced = select(fences.c.key_id).filter_by(tenant_id=tx.tenant)
        self._destroyed.update(tx.db.scalars(fenced.where(fences.c.key_id.is_not(None))))
        self._delete_destroyed()

    @cached_property
    def _last_reopened(self) -> dict[str, int]:
        return {facts["subject_hash"]: entry.seq for entry, facts in self._entries("reopened")}

    def _consent(self, entry: JournalEntryRow, facts: Facts) -> None:
        tx, subject_hash = self._tx, facts["subject_hash"]
        if entry.seq < self._last_reopened.get(subject_hash, 0):
            return  # it was erased with the subject, and says nothing of a new key
        whose = {"tenant_id": tx.tenant, "owner": tx.keys.hashed_subject_owner(subject_hash)}
        key_id = self._keys.scalar(select(data_keys.c.id).filter_by(**whose))
        if key_id is None or tx.db.scalar(select(consents.c.id).filter_by(id=facts["id"])):
            return
        later = select(consents.c.id).filter_by(key_id=key_id, purpose=facts["purpose"])
        if facts["granted"] and tx.db.scalar(later.where(consents.c.id > facts["id"])):
            return  # its request failed, and it must not overrule a later decision
        expiry = facts.get("expires_at")
        tx.db.execute(
            insert(consents).values(
                **{name: facts[name] for name in ("id", "purpose", "category", "granted")},
                tenant_id=tx.tenant,
                key_id=key_id,
                position=tx.record("consent.recorded", **facts, replayed=True),
                recorded_at=entry.at,
                expires_at=datetime.fromisoformat(expiry) if expiry else None,
            )
        )

    def _switch(self, entry: JournalEntryRow, facts: Facts) -> None:
        # Positions past the restored log's end will be those of other writes.
        if positions := facts.get("parts", {}).get("revision"):
            facts["parts"]["revision"] = [each for each in positions if int(each) < self._log_size]
        switches.replay(self._tx, entry.kind, facts, entry.at)

    def _restrict(self, entry: JournalEntryRow, facts: Facts) -> None:
        restrictions.replay(self._tx, facts, entry.at)

    def _remove_mention(self, _: JournalEntryRow, facts: Facts) -> None:
        mentions.replay(self._tx, facts)

    def _order_quarantine(self, _: JournalEntryRow, facts: Facts) -> None:
        """Only journals of format 1 have these."""
        moving.note_order(self._tx, facts["switch"], facts["stores"])

    def _spend_quarantine(self, _: JournalEntryRow, facts: Facts) -> None:
        """Only journals from before the quarantine's rows were journalled have these."""
        quarantined.spend(self._tx, facts["entries"], rolled_back=facts["rolled_back"])

    def _drop_copies(self, _: JournalEntryRow, facts: Facts) -> None:
        dropped.replay(keyless.by_ids(self._tx), facts)

    def _roll_back(self, _: JournalEntryRow, facts: Facts) -> None:
        replaying.replay(self._tx, facts)

    def _end_revisions(self, entry: JournalEntryRow, facts: Facts) -> None:
        lasting_names.end_again(self._tx, facts, entry.at)

    def _set_retention(self, entry: JournalEntryRow, facts: Facts) -> None:
        then = replace(self._tx, now=min(entry.at, self._tx.now))
        schedule.apply(then, Retention.model_validate(facts["retention"]))

    def _close_request(self, _: JournalEntryRow, facts: Facts) -> None:
        closing.record_again(self._tx, facts["event"])

    def _attest(self, entry: JournalEntryRow, facts: Facts) -> None:
        with suppress(Problem):  # without the tenant's key, the store stays unchecked
            erasures.note_attestation(self._tx, facts, entry.at)

    @cached_property
    def _last_remembered(self) -> dict[str, int]:
        entries = self._entries("remembered")
        return {memory: entry.seq for entry, facts in entries for memory in facts["memories"]}

    def _forget(self, entry: JournalEntryRow, facts: Facts) -> None:
        if entry.seq > self._last_remembered.get(facts["memory"], 0):
            forgetting.replay(self._tx, facts)

    def _revoke_token(self, entry: JournalEntryRow, facts: Facts) -> None:
        live = update(tokens).filter_by(id=facts["token"], revoked_at=None)
        self._tx.db.execute(live.values(revoked_at=entry.at))

    def _revoke_identity(self, entry: JournalEntryRow, facts: Facts) -> None:
        row = {"id": facts["revocation"], "tenant_id": self._tx.tenant, "target": facts["target"]}
        if not self._tx.db.scalar(select(revocations.c.id).filter_by(**row)):
            made = {"created_by": SYSTEM.name, "created_at": entry.at}
            self._tx.db.execute(insert(revocations).values(**row, **made))

    def _reinstate_identity(self, entry: JournalEntryRow, facts: Facts) -> None:
        in_force = update(revocations).filter_by(id=facts["revocation"], lifted_at=None)
        self._tx.db.execute(in_force.values(lifted_at=entry.at))


_HANDLERS: dict[str, Callable[[Decisions, JournalEntryRow, Facts], None]] = {
    "erasure_opened": Decisions._open_erasure,
    "fenced": Decisions._fence,
    "reopened": Decisions._reopen,
    "key_destroyed": Decisions._destroy,
    "ledger_emptied": Decisions._empty_ledger,
    "place_registered": Decisions._register,
    "place_removed": Decisions._register,
    "store_attached": Decisions._attach_or_detach,
    "store_detached": Decisions._attach_or_detach,
    "hold_placed": Decisions._place_hold,
    "hold_released": Decisions._release_hold,
    "switch_thrown": Decisions._switch,
    "switch_lifted": Decisions._switch,
    "quarantine_ordered": Decisions._order_quarantine,
    "quarantine_spent": Decisions._spend_quarantine,
    "copies_dropped": Decisions._drop_copies,
    "rolled_back": Decisions._roll_back,
    "revisions_ended": Decisions._end_revisions,
    "retention_set": Decisions._set_retention,
    "request_closed": Decisions._close_request,
    "erasure_attested": Decisions._attest,
    "consent": Decisions._consent,
    "restricted": Decisions._restrict,
    "mention_removed": Decisions._remove_mention,
    "forgotten": Decisions._forget,
    "token_revoked": Decisions._revoke_token,
    "identity_revoked": Decisions._revoke_identity,
    "identity_reinstated": Decisions._reinstate_identity,
}
KINDS = frozenset({*_HANDLERS, journalled.KIND})
