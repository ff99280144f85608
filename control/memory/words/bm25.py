"""BM25 over the statistics that it is given. No I/O."""

from typing import NamedTuple

import numpy as np

from control.memory.words.packing import Integers
from control.memory.words.scores import Scores

K1 = 1.2
B = 0.75


class Postings(NamedTuple):
    """A term's number, a document that holds it, how often, and that document's length. They are
    in the order of their terms, so that sums are repeatable."""

    terms: Integers
    documents: Integers
    occurrences: Integers
    lengths: Integers


def score(postings: Postings, count: int, words: int) -> Scores:
    """`count` and `words` are of all documents, whether or not they hold a term."""
    terms, documents, occurrences, lengths = postings
    holders = np.bincount(terms)
    rarity = np.log1p((count - holders + 0.5) / (holders + 0.5)) * (K1 + 1)
    damping = K1 * (1 - B) + lengths * (K1 * B * count / max(words, 1))
    return Scores.summed(documents, rarity[terms] * occurrences / (occurrences + damping))
