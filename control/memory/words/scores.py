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
        order = ids.argsort(kind="stable")  # quick, as they come in ascending runs
        ordered, is_first = ids[order], np.ones(ids.size, bool)
        np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:])
        sums = np.bincount(is_first.cumsum(), gains[order])[1:]
        return cls(ordered[is_first], sums.astype(np.float64, copy=False))

    @classmethod
    def joined(cls, parts: Collection["Scores"]) -> "Scores":
        parts = [each for each in parts if each.ids.size] or [NONE]
        if len(parts) == 1:
            return parts[0]
        ids, gains = [each.ids for each in parts], [each.values for each in parts]
        return cls.summed(np.concatenate(ids), np.concatenate(gains))

    def best(self, count: int) -> dict[int, float]:
        """In order. Of equals, the newest comes first."""
        values, top = self.values, np.arange(self.ids.size)
        if count < values.size:
            top = top[values >= np.partition(values, -count)[-count]]
        top = top[values[top].argsort(kind="stable")[::-1][:count]]
        return dict(zip(self.ids[top].tolist(), self.values[top].tolist(), strict=True))

    def among(self, wanted: Iterable[int]) -> dict[int, float]:
        if not self.ids.size:
            return {}
        ids = list(wanted)
        at = self.ids.searchsorted(ids)
        found = (each.take(at, mode="clip").tolist() for each in self)
        return {each: score for each, its, score in zip(ids, *found, strict=True) if each == its}


NONE = Scores(np.empty(0, np.int64), np.empty(0))
