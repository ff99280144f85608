"""Offers writes that repeat much of a tainted text, whoever they are about. They are candidates
for a responder to judge: nothing is hidden or undone for a likeness."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from heapq import nlargest
from itertools import chain, islice, pairwise

from control.core.revisions.models import revisions
from control.core.transaction import Tx
from control.memory.ledger.withholding import withheld
from control.recovery.taint import scanning
from control.recovery.taint.spread import Taint

MAX_MODELS = 1000
MAX_PAIRS = 200_000  # of all models together
MAX_OFFERED = 100
MIN_SHARE = 0.5
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Copies:
    found: dict[int, tuple[float, int]]  # by revision, its likeness and the revision it is like
    compared: int
    complete: bool


def look_for(tx: Tx, taint: Taint, most_compared: int) -> Copies:
    """Among what was written since the first bad write."""
    tainted, certain = taint.stored(), sorted(taint.stored("direct", "derived"))
    if not certain:
        return Copies({}, 0, complete=not taint.causes)
    sizes, holders, room = {}, defaultdict(list), MAX_PAIRS
    models = set(certain[:MAX_MODELS])
    for model, body in scanning.contents(tx, revisions.c.id.in_(models - withheld(tx, models))):
        if room > 0:
            pairs = _pairs(scanning.own_text(body))
            sizes[model], room = len(pairs), room - len(pairs)
            for pair in pairs:
                holders[pair].append(model)

    later = scanning.contents(tx, scanning.in_order_of_writing(tx), revisions.c.id > certain[0])
    others = ((at, body) for at, body in later if at not in tainted)
    found, compared = {}, 0
    for at, body in islice(others, most_compared):
        compared += 1
        known = holders.keys() & _pairs(scanning.own_text(body))
        shared = Counter(chain.from_iterable(holders[pair] for pair in known))
        best = max(((count / sizes[model], model) for model, count in shared.items()), default=None)
        if best and best[0] >= MIN_SHARE:
            found[at] = best
    read_all = next(others, None) is None
    later.close()
    for at in withheld(tx, found):
        del found[at]
    offered = dict(nlargest(MAX_OFFERED, found.items(), key=lambda each: each[1][0]))
    all_models = len(certain) <= MAX_MODELS and room > 0
    return Copies(offered, compared, read_all and all_models and offered == found)


def _pairs(text: str) -> set[tuple[str, ...]]:
    """Of neighbouring words. A text without spaces between its words goes by characters."""
    folded = scanning.fold(text)
    words = _WORD.findall(folded)
    return set(pairwise(words if len(words) > 2 or folded.isascii() else folded)) or {(folded,)}
