"""What a search made of some memories, in arrays, as there may be many."""

from collections.abc import Collection, Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from control.memory.words.packing import Integers

Floats = NDArray[np.float64]


class Scores(NamedTuple):
    ids: Integers  # ascending
    values: Floats  # higher is better

    @classmethod
    def summed(cls, ids: Integers, gains: Floats) -> Self:
        """An id may come more than once. Its gains are added in the order given."""
        if not ids.size:
            return cls(ids, gains)
        distinct, places = np.unique(ids, return_inverse=True)
        return cls(distinct, np.bincount(places, gains).astype(np.float64, copy=False))

    @classmethod
    def joined(cls, parts: Collection["Scores"]) -> Self:
        ids, gains = [each.ids for each in parts], [each.values for each in parts]
        return cls.summed(np.concatenate(ids), np.concatenate(gains))

    def best(self, count: int) -> dict[int, float]:
        """In order. Of equals, the newest comes first."""
        top = self.values.argsort(kind="stable")[::-1][:count]
        return dict(zip(self.ids[top].tolist(), self.values[top].tolist(), strict=True))

    def among(self, wanted: Iterable[int]) -> dict[int, float]:
        if not self.ids.size:
            return {}
        ids = list(wanted)
        at = self.ids.searchsorted(ids)
        found = (each.take(at, mode="clip").tolist() for each in self)
        return {each: score for each, its, score in zip(ids, *found, strict=True) if each == its}


NONE = Scores(np.empty(0, np.int64), np.empty(0))
