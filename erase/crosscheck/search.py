"""Finds many patterns in a long string at once."""

from collections.abc import Iterator, Sequence

import numpy
from ahocorasick_rs import BytesAhoCorasick, Implementation
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

# Wherever so many bytes lie, they hold 16 that start at a multiple of 8.
LONG = 23
# The fastest automaton takes some 200 bytes for each byte of its patterns.
MAX_FAST_BYTES = 200_000
_TABLE_BITS = 20
_ODD = numpy.uint64(0x9E3779B97F4A7C15)


class Search:
    """An automaton looks at every byte. For long patterns it is enough to hash every eighth
    position, which is several times as fast and needs a fraction of the memory."""

    def __init__(self, patterns: Sequence[bytes]) -> None:
        self._patterns = patterns
        self._short = [at for at, each in enumerate(patterns) if len(each) < LONG]
        self._long = [at for at, each in enumerate(patterns) if len(each) >= LONG]
        if short := [patterns[at] for at in self._short]:
            is_small = sum(map(len, short)) <= MAX_FAST_BYTES
            kind = Implementation.DFA if is_small else Implementation.ContiguousNFA
            self._automaton = BytesAhoCorasick(short, implementation=kind)
        if self._long:
            # The end, since ids that are made from the time have their start in common.
            ends = numpy.frombuffer(b"".join(patterns[at][-LONG:] for at in self._long), "u1")
            pieces = sliding_window_view(ends.reshape(-1, LONG), 16, axis=1)
            words = numpy.ascontiguousarray(pieces).view("u8").reshape(-1, 2)
            hashes = _hashes(words[:, 0], words[:, 1])
            self._order = numpy.argsort(hashes)
            self._sorted = hashes[self._order]
            self._table = numpy.zeros(1 << _TABLE_BITS, bool)
            self._table[_slots(hashes)] = True

    def find(self, text: bytes) -> Iterator[tuple[int, int]]:
        """Each pattern's index, with each offset at which it starts."""
        if self._short:
            for index, start, _ in self._automaton.find_matches_as_indexes(text, overlapping=True):
                yield self._short[index], start
        if self._long and len(text) >= LONG:
            yield from self._find_long(text)

    def _find_long(self, text: bytes) -> Iterator[tuple[int, int]]:
        words = numpy.frombuffer(text, "u8", len(text) // 8)
        hashes = _hashes(words[:-1], words[1:])
        places = numpy.flatnonzero(self._table[_slots(hashes)])
        first = numpy.searchsorted(self._sorted, hashes[places])
        is_known = self._sorted.take(first, mode="clip") == hashes[places]
        places, first = places[is_known], first[is_known]
        last = numpy.searchsorted(self._sorted, hashes[places], "right")
        for place, begin, end in zip(places.tolist(), first.tolist(), last.tolist(), strict=True):
            for piece in self._order[begin:end].tolist():
                index, shift = self._long[piece // 8], piece % 8
                start = 8 * place - shift + LONG - len(self._patterns[index])
                if start >= 0 and text.startswith(self._patterns[index], start):
                    yield index, start


def _hashes(first: NDArray[numpy.uint64], second: NDArray[numpy.uint64]) -> NDArray[numpy.uint64]:
    hashes = first * _ODD
    hashes += second
    hashes *= _ODD
    return hashes


def _slots(hashes: NDArray[numpy.uint64]) -> NDArray[numpy.int64]:
    return (hashes >> numpy.uint64(64 - _TABLE_BITS)).view("i8")
