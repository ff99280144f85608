"""An operator's word that a look-alike owner, or the hits in one place, are not the subject.

Only keyed hashes are kept. One that a real erasure has matched is audited, and remembered for that
subject. Until then it counts for its own case alone.
"""

import json
from collections.abc import Iterable, Sequence

from sqlalchemy import insert, or_, select, update

from control.erasures.models import exclusions
from control.erasures.schemas import Exclusions
from control.keys.cipher import Key
from control.transaction import Tx
from erase.crosscheck.hits import Hit


class Excluded:
    def __init__(self, key: Key, digests: Iterable[str] = ()) -> None:
        self._key, self.digests = key, set(digests)

    def add(self, asked: Exclusions) -> None:
        self.digests.update(self.digest(each) for each in asked.excluded)
        self.digests.update(self.digest(each.store, each.place) for each in asked.excluded_places)

    def has(self, *what: str) -> bool:
        """Given an owner, or a store and a place."""
        return bool(self.digests) and self.digest(*what) in self.digests

    def digest(self, *what: str) -> str:
        return self._key.digest("exclusion", json.dumps(what).encode()).hex()


def load(tx: Tx, names: Sequence[str], erasure_ids: Iterable[str] = ()) -> Excluded:
    remembered = exclusions.c.subject_hash.in_(list(map(tx.keys.canonical_hash, names)))
    query = select(exclusions.c.digest).filter_by(tenant_id=tx.tenant)
    query = query.where(or_(remembered, exclusions.c.erasure_id.in_(list(erasure_ids))))
    return Excluded(tx.keys.index_key, tx.db.scalars(query))


def note(tx: Tx, erasure_id: str, asked: Exclusions) -> None:
    given = Excluded(tx.keys.index_key)
    given.add(asked)
    known = tx.db.scalars(select(exclusions.c.digest).filter_by(erasure_id=erasure_id))
    if new := sorted(given.digests.difference(known)):
        its = {"tenant_id": tx.tenant, "erasure_id": erasure_id}
        tx.db.execute(insert(exclusions), [{**its, "digest": each} for each in new])
        tx.record("erasure.exclusions_given", id=erasure_id, exclusions=new)


def remember(tx: Tx, erasure_id: str, subject: str, store: str, hits: Iterable[Hit]) -> None:
    digest = Excluded(tx.keys.index_key).digest
    matched = [
        each
        for hit in hits
        if hit.outcome == "excluded"
        for each in (digest(hit.value or ""), digest(store, hit.place))
    ]
    unused = update(exclusions).filter_by(erasure_id=erasure_id, subject_hash=None)
    now_used = unused.where(exclusions.c.digest.in_(matched)).returning(exclusions.c.digest)
    if matched and (
        used := tx.db.scalars(now_used.values(subject_hash=tx.keys.canonical_hash(subject))).all()
    ):
        tx.record("erasure.excluded", id=erasure_id, store=store, exclusions=sorted(used))
