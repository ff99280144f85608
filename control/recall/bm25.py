"""BM25 over the statistics that it is given. No I/O."""

import math
from collections.abc import Mapping

K1 = 1.2
B = 0.75

Postings = dict[str, dict[int, int]]  # by term, the documents that hold it and how often


def score(postings: Postings, lengths: Mapping[int, int]) -> dict[int, float]:
    """`lengths` has every document, whether or not it holds a term."""
    documents, average = len(lengths), sum(lengths.values()) / len(lengths)
    damping = {length: K1 * (1 - B + B * length / average) for length in set(lengths.values())}
    scores: dict[int, float] = {}
    for _, holders in sorted(postings.items()):  # so that sums are repeatable
        weight = (K1 + 1) * math.log1p((documents - len(holders) + 0.5) / (len(holders) + 0.5))
        for document, occurrences in holders.items():
            gain = weight * occurrences / (occurrences + damping[lengths[document]])
            scores[document] = scores.get(document, 0.0) + gain
    return scores
