"""Takes writes through the gate and into the ledger, within one transaction."""

from dataclasses import dataclass
from typing import Any, Protocol, Self

from sqlalchemy import String, and_, bindparam, or_, select

from control.access.alerts import hooks as alerts
from control.access.principal import Principal, out_of_scope
from control.base.errors import Problem, not_found
from control.base.prepared import Prepared
from control.base.rows import fetch_by
from control.core.keys.keyring import OwnedKey
from control.core.revisions import content
from control.core.revisions.content import Content
from control.core.revisions.models import Named, RevisionRow, memories, revisions
from control.core.transaction import Tx
from control.memory.ledger import term_index, visibility
from control.memory.ledger.history import is_over
from control.memory.memories import appending, flags, gate
from control.memory.memories.appending import Labels
from control.memory.memories.gate import Admission
from control.memory.memories.retries import Attempts
from control.memory.recall import log as recall_log
from control.memory.retention import schedule
from control.memory.schemas.memories import Write, Written
from control.memory.schemas.preconditions import require_match
from control.rules.policy.rulings import Policy
from control.rules.switches import service as switches
from policies.screening import Screened


class _Head(Named, visibility.Purposed, Protocol):
    edition: int
    state: str


class _Kept(Protocol):
    memory_id: str
    purpose: str


# A memory is kept for the purpose of its active head, or else of what was last written to it.
_KEYED = Prepared(
    select(*revisions.c["memory_id", "purpose"])
    .join(memories)
    .where(memories.c.key_id == bindparam("owner"), memories.c.bank == bindparam("bank"))
    .where(memories.c.key_hash == bindparam("hash"))
    .order_by(revisions.c.live.desc(), revisions.c.state, revisions.c.number.desc())
    .limit(1),
    _Kept,
)
_CURRENT = select(*revisions.c["id", "memory_id", "number", "edition", "state", "purpose"]).where(
    visibility.is_current(revisions)
)
_HEADS = Prepared(_CURRENT.filter_by(memory_id=bindparam("memory")), _Head)
# A write that names no memory merges only with a first edition. If it merged with a later one,
# undoing that edition would leave the copy standing, and not bring back what it replaced.
_SAME_MEMORY = or_(
    revisions.c.memory_id == bindparam("memory"),
    and_(bindparam("memory", type_=String).is_(None), revisions.c.edition == 1),
)
_ALIKE = _CURRENT.filter_by(key_id=bindparam("owner")).where(_SAME_MEMORY).limit(1)
_TWIN = Prepared(
    _ALIKE.filter_by(bank=bindparam("bank"), fingerprint=bindparam("fingerprint")), _Head
)
_ORIGINAL = Prepared(
    _ALIKE.filter_by(content_hash=bindparam("content_hash"), state=bindparam("state")), _Head
)


@dataclass(frozen=True)
class Submission:
    write: Write
    external: bool = False  # the application keeps the memory in a store of its own
    memory_id: str | None = None  # the memory to revise, if it is not found by its key
    if_match: str | None = None


@dataclass(frozen=True)
class Draft:
    """What follows from a write's own words. It needs no transaction, and may be used again."""

    screened: Screened
    labels: dict[str, float]
    indexed: term_index.IndexTerms

    @classmethod
    def of(cls, policy: Policy, submission: Submission) -> Self:
        screened = gate.screen(policy, submission.write)
        confidences = (label.confidence for label in submission.write.labels or [])
        labels = dict(zip(screened.labels, confidences, strict=True))
        indexed = term_index.terms_in(screened.text, labels, searchable=not submission.external)
        return cls(screened, labels, indexed)


class Writer:
    def __init__(self, tx: Tx, policy: Policy, agent: Principal, attempts: Attempts | None) -> None:
        self._tx, self._policy, self._agent, self._attempts = tx, policy, agent, attempts
        self._retention = schedule.current(tx)
        self._places: set[tuple[int, str]] = set()
        self._allowed: set[tuple[str | None, ...]] = set()
        self.appended: list[int] = []

    def write(self, item: int, submission: Submission, draft: Draft) -> Written | Problem:
        """Store a write, or return its refusal. A failure of the service is raised."""
        try:
            self._require_access(submission.write)
            if self._attempts and (earlier := self._attempts.earlier(item)):
                return self._answer_again(earlier.id, earlier.status)
            return self._admit(item, submission, draft)
        except Problem as problem:
            if problem.status >= 500:
                raise
            kind = submission.write.source.kind
            self._tx.record("memory.refused", code=problem.code, source_kind=kind)
            problem.recorded = True
            alerts.refused(self._tx, self._agent, problem)
            return problem

    def rehearse(self, item: int, submission: Submission, draft: Draft) -> None:
        """Ask the policy what `write` will ask, and change nothing."""
        self._require_access(submission.write)
        if not (self._attempts and self._attempts.earlier(item)):
            gate.judge(self._tx, self._policy, self._agent, submission.write, draft.screened)

    def finish(self) -> None:
        for key_id, bank in self._places:
            schedule.evict(self._tx, self._retention, key_id, bank)

    def _require_access(self, write: Write) -> None:
        """The tenant's lock is held and no write changes these answers, so each is asked once."""
        if (asked := gate.access_asked_by(write)) not in self._allowed:
            gate.require_access(self._tx, self._agent, write)
            self._allowed.add(asked)

    def _admit(self, item: int, submission: Submission, draft: Draft) -> Written:
        tx, write = self._tx, submission.write
        admission = gate.judge(tx, self._policy, self._agent, write, draft.screened)
        if admission.decision.action == "deny":
            raise admission.refusal()
        owner = tx.keys.memory_key(write.bank, write.subject)
        written = self._store(owner, submission, admission, draft)
        if self._attempts:
            self._attempts.note(item, owner.key, written.id, written.revision, written.status)
        written.observed = admission.observed
        return written

    def _store(
        self, owner: OwnedKey, submission: Submission, admission: Admission, draft: Draft
    ) -> Written:
        tx, write, indexed = self._tx, submission.write, draft.indexed
        body = _content(write, draft, admission)
        labels = self._labels(owner, submission, admission, body)
        memory_id, key_hash = submission.memory_id, None
        if memory_id is None and write.key is not None:
            memory_id, key_hash = self._keyed(owner, write, write.key)
        self._require_revisable(memory_id, submission)

        asked = {"owner": owner.id, "memory": memory_id, "now": tx.now}
        same_write = {**asked, "bank": labels.bank, "fingerprint": labels.fingerprint}
        if twin := _TWIN.first(tx.db, same_write):
            tx.record("memory.repeated", id=twin.memory_id, revision=twin.number)
            return self._answer_again(twin.id, status=200)

        # The same words from another origin join the memory as a copy with its own provenance. So
        # undoing one source loses no other's write. Trusted and untrusted words never merge.
        same_words = {**asked, "content_hash": labels.content_hash, "state": labels.state}
        if original := _ORIGINAL.first(tx.db, same_words):
            switches.require_off(tx, memory=original.memory_id)
            slot = appending.next_slot(tx, original.memory_id, labels.state, original.edition)
        elif memory_id:
            slot = appending.next_slot(tx, memory_id, labels.state)
        else:
            slot = appending.first_slot(tx, owner, write.bank, key_hash)
        body.flags = flags.for_write(tx, owner, write, body.text, indexed, slot.memory_id)
        parents, facts = admission.parents, admission.facts
        revision_id = appending.append(
            tx, self._retention, owner, slot, labels, body, parents, indexed, **facts
        )
        self.appended.append(revision_id)
        if labels.state == "quarantined":
            alerts.quarantined(tx, self._agent, labels.source_hash, slot.memory_id, slot.number)
        else:
            if self._retention.limits_the_number_of(labels.facts(tx.now)):
                self._places.add((owner.id, write.bank))
            if parents:
                schedule.count_use(tx, [parent.id for parent in parents])
        return _answer(slot.memory_id, slot.number, labels, body, 200 if original else 201)

    def _keyed(self, owner: OwnedKey, write: Write, key: str) -> tuple[str | None, bytes]:
        """The memory that has the key, and the key's hash. To the agent, a key that is in use
        outside its scope is unused, so its write becomes a memory beside that one."""
        common, own = term_index.key_hashes(owner, key, write.purpose)
        asked = {"owner": owner.id, "bank": write.bank}
        if kept := _KEYED.first(self._tx.db, {**asked, "hash": own}):
            return kept.memory_id, own
        kept = _KEYED.first(self._tx.db, {**asked, "hash": common})
        if kept and kept.purpose not in self._agent.purposes:
            return None, own
        return kept.memory_id if kept else None, common

    def _require_revisable(self, memory_id: str | None, submission: Submission) -> None:
        tx, heads = self._tx, list[_Head]()
        if memory_id:
            switches.require_off(tx, memory=memory_id)
            heads += _HEADS.all(tx.db, {"memory": memory_id, "now": tx.now})
        if submission.memory_id and not heads:
            raise not_found("memory")
        purposes = self._agent.purposes
        if not purposes.issuperset(head.purpose for head in heads if head.state == "active"):
            raise out_of_scope("replace a memory that is kept for another purpose")
        require_match(submission.if_match, [head for head in heads if head.purpose in purposes])

    def _labels(
        self, owner: OwnedKey, submission: Submission, admission: Admission, body: Content
    ) -> Labels:
        write, writer = submission.write, self._agent.actor.name
        kind = [write.bank, write.purpose, write.category, write.type, submission.external]
        parents = sorted(parent.id for parent in admission.parents)
        origin = [write.source.kind, write.source.id, body.explicit, writer, parents]
        # One turn may have been swayed by poison and another not, so each is an origin of its own.
        origin += filter(None, [write.trace_id])
        fingerprint, content_hash = content.hashes(owner.key, body, kind, origin)
        return labels_for(
            self._tx, self._policy, self._agent, submission, admission, fingerprint, content_hash
        )

    def _answer_again(self, revision_id: int | None, status: int) -> Written:
        tx = self._tx
        row = fetch_by(tx.db, RevisionRow, id=revision_id).first()
        if row is None or row.forgotten_at or is_over(row, tx.now):
            raise Problem(410, "gone", "That request was carried out, and its memory has ended.")
        switches.require_off(tx, memory=row.memory_id)
        body = content.unseal(row, tx.keys)
        return _answer(row.memory_id, row.number, row, body, status)


def labels_for(
    tx: Tx,
    policy: Policy,
    agent: Principal,
    submission: Submission,
    admission: Admission,
    fingerprint: bytes = b"",
    content_hash: bytes = b"",
) -> Labels:
    write = submission.write
    return Labels(
        bank=write.bank,
        personal=write.subject is not None,
        external=submission.external,
        state="active" if admission.decision.action == "allow" else "quarantined",
        trust=admission.decision.trust,
        purpose=write.purpose,
        category=write.category,
        memory_type=write.type,
        writer=agent.actor.name,
        source_kind=write.source.kind,
        source_hash=tx.keys.source_hash(write.source.id),
        trace_hash=recall_log.trace_hash(tx, write.trace_id),
        policy_revision=policy.revision,
        fingerprint=fingerprint,
        content_hash=content_hash,
    )


def _content(write: Write, draft: Draft, admission: Admission) -> Content:
    screened = draft.screened
    return Content(
        text=screened.text,
        source_id=write.source.id,
        subject=write.subject,
        key=write.key,
        explicit=bool(write.explicit),
        metadata=screened.metadata,
        reasons=admission.reasons,
        labels=draft.labels,
        shown=screened.identifiers,
        disarmed=None if admission.decision.trust == "trusted" else screened.disarmed,
    )


def _answer(memory_id: str, number: int, labels: Any, body: Content, status: int) -> Written:
    return Written(
        id=memory_id,
        revision=number,
        state=labels.state,
        trust=labels.trust,
        text=body.text,
        reasons=body.reasons,
        metadata=body.metadata,
        flags=body.flags,
        status=status,
    )
