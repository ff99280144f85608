"""Takes writes through the gate and into the ledger, within one transaction."""

from collections.abc import Iterable
from typing import Any, Protocol

from sqlalchemy import String, and_, bindparam, or_, select

from control.access.alerts import hooks as alerts
from control.access.principal import Principal, out_of_scope
from control.base.errors import Problem, not_found
from control.base.prepared import Prepared
from control.core.keys.keyring import OwnedKey
from control.core.revisions import content
from control.core.revisions.content import Content, Flag
from control.core.revisions.models import Named, RevisionRow, memories, revisions
from control.core.transaction import Tx
from control.memory.ledger import fingerprints, term_index, visibility
from control.memory.ledger.history import is_over
from control.memory.ledger.inserting import NewRevision, insert_all
from control.memory.memories import appending, gate
from control.memory.memories.appending import Labels
from control.memory.memories.drafts import Draft, Submission
from control.memory.memories.gate import Admission
from control.memory.memories.precedents import Precedents
from control.memory.memories.retries import Attempts
from control.memory.recall import log as recall_log
from control.memory.retention import schedule
from control.memory.schemas.memories import Write, Written
from control.memory.schemas.preconditions import require_match
from control.memory.words.likeness import relation
from control.rules.policy.rulings import Policy
from control.rules.switches import service as switches


class _Head(Named, visibility.Purposed, Protocol):
    edition: int
    state: str


class _Kept(Protocol):
    key_hash: bytes
    memory_id: str
    purpose: str


# A memory is kept for the purpose of its active head, or else of what was last written to it.
_KEYED = Prepared(
    select(memories.c.key_hash, *revisions.c["memory_id", "purpose"])
    .join_from(revisions, memories)
    .where(memories.c.key_id == bindparam("owner"), memories.c.bank == bindparam("bank"))
    .where(memories.c.key_hash.in_([bindparam("own"), bindparam("common")]))
    .order_by(memories.c.key_hash != bindparam("own"))
    .order_by(revisions.c.live.desc(), revisions.c.state, revisions.c.number.desc())
    .limit(1),
    _Kept,
)
_CURRENT = select(*revisions.c["id", "memory_id", "number", "edition", "state", "purpose"]).where(
    visibility.is_current(revisions)
)
_REVISION = Prepared(select(revisions).filter_by(id=bindparam("id")), RevisionRow)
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


class Writer:
    """The first revisions of new memories wait, to be inserted together: by `finish`, or before a
    query whose answer could depend on them."""

    def __init__(
        self,
        tx: Tx,
        policy: Policy,
        agent: Principal,
        attempts: Attempts | None,
        expected: Iterable[tuple[Submission, Draft]],
    ) -> None:
        """`expected` is all that it may be given, so that one query serves many writes."""
        self._tx, self._policy, self._agent, self._attempts = tx, policy, agent, attempts
        self._retention = schedule.current(tx)
        self._places: set[tuple[int, str]] = set()
        self._allowed: set[tuple[str | None, ...]] = set()
        self._expected: dict[tuple[str, str | None], list[Draft]] = {}  # by bank and subject
        self._precedents: dict[tuple[str, str | None], Precedents] = {}
        self._waiting: list[NewRevision] = []
        self._waiting_keys: set[bytes | None] = set()
        self.appended: list[int] = []  # whole once it has finished
        for each, draft in expected:
            self._expected.setdefault((each.write.bank, each.write.subject), []).append(draft)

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
        self._insert()
        if self._attempts:
            self._attempts.save()
        for key_id, bank in self._places:
            schedule.evict(self._tx, self._retention, key_id, bank)

    def _insert(self) -> None:
        insert_all(self._tx, self._waiting)
        self.appended += (each.id for each in self._waiting)
        self._waiting, self._waiting_keys = [], set()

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
        place = write.bank, write.subject
        if (known := self._precedents.get(place)) is None:
            owner, expected = tx.keys.memory_key(*place), self._expected[place]
            known = self._precedents[place] = Precedents(tx, owner, write.bank, expected)
        written = self._store(known, submission, admission, draft)
        if self._attempts:
            self._attempts.note(item, known.owner.key, written.id, written.revision, written.status)
        written.observed = admission.observed
        return written

    def _store(
        self, known: Precedents, submission: Submission, admission: Admission, draft: Draft
    ) -> Written:
        tx, write, owner = self._tx, submission.write, known.owner
        labels = self._labels(known, submission, admission, draft)
        memory_id, key_hash = submission.memory_id, None
        if memory_id is None and write.key is not None:
            memory_id, key_hash = self._keyed(owner, write, write.key)
        self._require_revisable(memory_id, submission)

        original = None
        if known.may_repeat(labels.content_hash):
            self._insert()
            asked = {"owner": owner.id, "memory": memory_id, "now": tx.now}
            same_write = {**asked, "bank": labels.bank, "fingerprint": labels.fingerprint}
            if twin := _TWIN.first(tx.db, same_write):
                tx.record("memory.repeated", id=twin.memory_id, revision=twin.number)
                return self._answer_again(twin.id, status=200)
            same_words = {**asked, "content_hash": labels.content_hash, "state": labels.state}
            original = _ORIGINAL.first(tx.db, same_words)

        # The same words from another origin join the memory as a copy with its own provenance. So
        # undoing one source loses no other's write. Trusted and untrusted words never merge.
        if original:
            switches.require_off(tx, memory=original.memory_id)
            slot = appending.next_slot(tx, original.memory_id, labels.state, original.edition)
        elif memory_id:
            slot = appending.next_slot(tx, memory_id, labels.state)
        else:
            slot = appending.first_slot(tx, owner, write.bank, key_hash)
        body = _content(write, draft, admission, self._flags(known, write, draft, slot.memory_id))
        parents, facts = admission.parents, admission.facts
        indexed = known.term_hashes.of(draft.indexed.terms), draft.indexed.length
        new = appending.begin(
            tx, self._retention, owner, slot, labels, body, parents, *indexed, **facts
        )
        known.add(draft, new)
        self._waiting.append(new)
        self._waiting_keys.add(key_hash)
        if parents or not slot.memory:
            self._insert()
        if labels.state == "quarantined":
            alerts.quarantined(tx, self._agent, labels.source_hash, slot.memory_id, slot.number)
        else:
            if self._retention.limits_the_number_of(labels.facts(tx.now)):
                self._places.add((owner.id, write.bank))
            if parents:
                schedule.count_use(tx, [parent.id for parent in parents])
        return _answer(slot.memory_id, slot.number, labels, body, 200 if original else 201)

    def _flags(self, known: Precedents, write: Write, draft: Draft, own_id: str) -> list[Flag]:
        """Only the same subject's memories are compared."""
        ids, recent = known.alike(draft)
        related = [each.revision for each in recent if relation(draft.reading, each.reading)]
        if not all(each.id for each in related):
            self._insert()
        ids += (each.id for each in related)
        return known.comparer.flags(ids, write.purpose, draft.reading, own_id) if ids else []

    def _keyed(self, owner: OwnedKey, write: Write, key: str) -> tuple[str | None, bytes]:
        """The memory that has the key, and the key's hash. To the agent, a key that is in use
        outside its scope is unused, so its write becomes a memory beside that one."""
        common, own = term_index.key_hashes(owner, key, write.purpose)
        if not self._waiting_keys.isdisjoint([common, own]):
            self._insert()
        asked = {"owner": owner.id, "bank": write.bank, "own": own, "common": common}
        kept = _KEYED.first(self._tx.db, asked)
        if kept and kept.key_hash == own:
            return kept.memory_id, own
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
        self, known: Precedents, submission: Submission, admission: Admission, draft: Draft
    ) -> Labels:
        write, writer = submission.write, self._agent.actor.name
        parents = sorted(parent.id for parent in admission.parents)
        origin = [write.source.kind, write.source.id, bool(write.explicit), writer, parents]
        # One turn may have been swayed by poison and another not, so each is an origin of its own.
        origin += filter(None, [write.trace_id])
        fingerprint = fingerprints.fingerprint(known.owner.key, draft.said, origin)
        content_hash = known.content_hash(draft)
        return labels_for(
            self._tx, self._policy, self._agent, submission, admission, fingerprint, content_hash
        )

    def _answer_again(self, revision_id: int | None, status: int) -> Written:
        tx = self._tx
        row = _REVISION.first(tx.db, {"id": revision_id})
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


def _content(write: Write, draft: Draft, admission: Admission, flagged: list[Flag]) -> Content:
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
        flags=flagged,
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
