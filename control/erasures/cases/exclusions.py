"""An operator's word that a look-alike owner, or the hits in one place, are not the subject.

Only keyed hashes are kept. One that a real erasure has matched is audited, and remembered for that
subject. Until then it counts for its own case alone. Of a place, only the kinds of hit and the
fields that it matched are remembered, so that it does not hide what comes later.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence

from sqlalchemy import delete, insert, or_, select

from control.core.keys.cipher import Key
from control.core.transaction import Tx
from control.erasures.cases.schemas import Exclusions
from control.rules.fences.models import exclusions
from erase.crosscheck.hits import Hit


class Excluded:
    def __init__(self, key: Key, digests: Iterable[str] = ()) -> None:
        self._key, self.digests = key, set(digests)

    def add(self, asked: Exclusions) -> None:
        self.digests.update(self.digest(each) for each in asked.excluded)
        self.digests.update(self.digest(each.store, each.place) for each in asked.excluded_places)

    def has(self, *what: str) -> bool:
        return bool(self.digests) and self.digest(*what) in self.digests

    def has_place(self, store: str, hit: Hit) -> bool:
        return self.has(store, hit.place) or self.has(*_exactly(store, hit))

    def digest(self, *what: str) -> str:
        return self._key.digest("exclusion", json.dumps(what).encode()).hex()


def load(tx: Tx, names: Sequence[str], erasure_id: str = "") -> Excluded:
    remembered = exclusions.c.subject_hash.in_(list(map(tx.keys.canonical_hash, names)))
    query = select(exclusions.c.digest).filter_by(tenant_id=tx.tenant)
    query = query.where(or_(remembered, exclusions.c.erasure_id == erasure_id))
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
    excluded = [hit for hit in hits if hit.outcome == "excluded"]
    if not excluded:
        return
    given = exclusions.c.erasure_id == erasure_id, exclusions.c.subject_hash.is_(None)
    unused = set(tx.db.scalars(select(exclusions.c.digest).where(*given)))
    matched = defaultdict(set)
    for hit in excluded:
        what = [hit.value] if hit.value else [store, hit.place]
        matched[digest(*what)].add(digest(*(what if hit.value else _exactly(store, hit))))
    if used := sorted(unused & matched.keys()):
        kept = {each for one in used for each in matched[one]}
        its = {"tenant_id": tx.tenant, "erasure_id": erasure_id}
        replaced = delete(exclusions).filter_by(**its)
        tx.db.execute(replaced.where(exclusions.c.digest.in_([*used, *kept])))
        its["subject_hash"] = tx.keys.canonical_hash(subject)
        tx.db.execute(insert(exclusions), [{**its, "digest": each} for each in kept])
        tx.record("erasure.excluded", id=erasure_id, store=store, exclusions=used)


def _exactly(store: str, hit: Hit) -> list[str]:
    return [store, hit.place, hit.kind, hit.field or ""]
