"""BM25 over the statistics that it is given. No I/O."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

K1 = 1.2
B = 0.75


class Posting(NamedTuple):
    term: str
    document: int
    occurrences: int
    length: int


def score(postings: Sequence[Posting], documents: int, total_length: int) -> dict[int, float]:
    holders = Counter(posting.term for posting in postings)
    rarity = {term: math.log1p((documents - n + 0.5) / (n + 0.5)) for term, n in holders.items()}
    scores: dict[int, float] = defaultdict(float)
    for term, document, occurrences, length in sorted(postings):  # so that sums are repeatable
        damping = K1 * (1 - B + B * length * documents / total_length)
        scores[document] += rarity[term] * occurrences * (K1 + 1) / (occurrences + damping)
    return scores
