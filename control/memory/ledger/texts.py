"""How the texts of memories differ between two sets of editions, in the form of `git diff`."""

from collections import ChainMap, defaultdict
from collections.abc import Mapping

from sqlalchemy import select

from control.base import lines
from control.base.db import in_batches
from control.core.revisions import content
from control.core.revisions.models import revisions
from control.core.transaction import Tx
from control.memory.ledger.withholding import withheld

Editions = frozenset[int]
Texts = dict[str, str]  # by the name under which a diff shows each

_READABLE = select(revisions).where(~revisions.c.emptied)
_SUFFIX = {"active": "", "quarantined": ".quarantined"}


def diffs(tx: Tx, changes: Mapping[str, tuple[Editions, Editions]]) -> dict[str, str]:
    """By memory, given its editions before and after. One whose text is gone or withheld is left
    out."""
    texts: dict[str, dict[int, Texts]] = defaultdict(dict)
    for ids in in_batches(changes, 100):
        rows = tx.db.execute(_READABLE.where(revisions.c.memory_id.in_(ids)))
        wanted = [r for r in rows if any(r.edition in side for side in changes[r.memory_id])]
        private = withheld(tx, [row.id for row in wanted])
        for row, body in content.unseal_each([r for r in wanted if r.id not in private], tx.keys):
            name = row.memory_id + (str(body.key) if body.blame else "") + _SUFFIX[row.state]
            is_deleted = body.blame and body.blame.deleted
            texts[row.memory_id][row.edition] = {} if is_deleted else {name: body.text}
    return {
        memory: diff(*(ChainMap(*(texts[memory][each] for each in side)) for side in sides))
        for memory, sides in changes.items()
        if texts[memory].keys() >= sides[0] | sides[1]
    }


def diff(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    def ended(text: str | None) -> str | None:
        return text and text.removesuffix("\n") + "\n"

    return "".join(
        lines.unified(name, ended(before.get(name)), ended(after.get(name)))
        for name in sorted({*before, *after})
    )
