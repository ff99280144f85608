"""BM25 over the statistics that it is given. No I/O."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from control.memory.words.packing import Integers

K1 = 1.2
B = 0.75


class Postings(NamedTuple):
    """A term's number, a document that holds it, and how often. They are in the order of their
    terms, so that sums are repeatable."""

    terms: Integers
    documents: Integers
    occurrences: Integers


def score(postings: Postings, lengths: Mapping[int, int]) -> dict[int, float]:
    """`lengths` has every document, whether or not it holds a term."""
    terms, documents, occurrences = postings
    ids, words = np.fromiter(lengths, np.int64), np.fromiter(lengths.values(), np.int64)
    order = ids.argsort()
    at = order[ids[order].searchsorted(documents)]
    holders = np.bincount(terms)
    rarity = np.log1p((len(ids) - holders + 0.5) / (holders + 0.5))
    damping = K1 * (1 - B + B * words / words.mean())
    sums = np.bincount(at, rarity[terms] * occurrences * (K1 + 1) / (occurrences + damping[at]))
    found = sums.nonzero()
    return dict(zip(ids[found].tolist(), sums[found].tolist(), strict=True))
