"""BM25 over the statistics that it is given. No I/O."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

K1 = 1.2
B = 0.75

Posting = tuple[str, int, int]  # a term, a document that holds it, and how often


def score(postings: Sequence[Posting], lengths: Mapping[int, int]) -> dict[int, float]:
    """`lengths` has every document, whether or not it holds a term."""
    documents, average = len(lengths), sum(lengths.values()) / len(lengths)
    holders = Counter([term for term, _, _ in postings])
    rarity = {term: math.log1p((documents - n + 0.5) / (n + 0.5)) for term, n in holders.items()}
    scores: dict[int, float] = defaultdict(float)
    for term, document, occurrences in sorted(postings):  # so that sums are repeatable
        damping = K1 * (1 - B + B * lengths[document] / average)
        scores[document] += rarity[term] * occurrences * (K1 + 1) / (occurrences + damping)
    return scores
