"""How the texts of memories differ between two sets of editions, in the form of `git diff`."""

from collections import defaultdict
from collections.abc import Mapping

from sqlalchemy import select

from control import lines
from control.db import in_batches
from control.erasures import fences
from control.ledger import content
from control.ledger.models import revisions
from control.transaction import Tx

Editions = frozenset[int]

_READABLE = select(revisions).where(~revisions.c.emptied, ~fences.surround(revisions.c.key_id))
_SUFFIX = {"active": "", "quarantined": ".quarantined"}


def diffs(tx: Tx, changes: Mapping[str, tuple[Editions, Editions]]) -> dict[str, str]:
    """By memory, given its editions before and after. One whose text is gone is left out."""
    texts: dict[str, dict[int, tuple[str, str]]] = defaultdict(dict)
    for ids in in_batches(changes, 100):
        rows = tx.db.execute(_READABLE.where(revisions.c.memory_id.in_(ids)))
        wanted = [r for r in rows if any(r.edition in side for side in changes[r.memory_id])]
        for row, body in content.unseal_each(wanted, tx.keys):
            texts[row.memory_id][row.edition] = (row.state, body.text)
    return {
        memory: _diff(memory, *(dict(texts[memory][each] for each in sorted(s)) for s in sides))
        for memory, sides in changes.items()
        if texts[memory].keys() >= sides[0] | sides[1]
    }


def _diff(memory_id: str, before: dict[str, str], after: dict[str, str]) -> str:
    def ended(text: str | None) -> str | None:
        return None if text is None else text.removesuffix("\n") + "\n"

    return "".join(
        lines.unified(memory_id + suffix, ended(before.get(state)), ended(after.get(state)))
        for state, suffix in _SUFFIX.items()
        if before.get(state) != after.get(state)
    )
