"""Which lines of two texts are the same lines, in time that repetitive text cannot blow up.

difflib alone is cubic at worst. Here it sees only small stretches; larger ones are cut at lines
that occur once on each side. No clock is involved, so equal inputs give equal answers.
"""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

SMALL = 1024  # The most pairs of lines that difflib is given to compare.
ROUNDS = 8  # Each round reads every line at most once.

Pair = tuple[int, int]


def align(old: Sequence[str], new: Sequence[str]) -> list[Pair]:
    """Pairs of indexes of equal lines, rising on both sides."""
    pairs: list[Pair] = []
    for turn in range(ROUNDS):
        found = [
            (left.start + i, right.start + j)
            for left, right in gaps(pairs, len(old), len(new))
            if left and right
            for i, j in _anchors(
                old[left.start : left.stop], new[right.start : right.stop], turn == ROUNDS - 1
            )
        ]
        if not found:
            break
        pairs = sorted(pairs + found)
    return pairs


def gaps(pairs: list[Pair], old_length: int, new_length: int) -> Iterator[tuple[range, range]]:
    """The stretches between the pairs: what was taken out, and what was put in its place."""
    i = j = 0
    for next_i, next_j in [*pairs, (old_length, new_length)]:
        if next_i > i or next_j > j:
            yield range(i, next_i), range(j, next_j)
        i, j = next_i + 1, next_j + 1


def pair_in_turn(old: Sequence[str], new: Sequence[str]) -> list[Pair]:
    """Pairs each line's first occurrences, then its second, and so on, wherever they stand."""
    places: dict[str, deque[int]] = defaultdict(deque)
    for j, line in enumerate(new):
        places[line].append(j)
    return [(i, places[line].popleft()) for i, line in enumerate(old) if places.get(line)]


def _anchors(old: Sequence[str], new: Sequence[str], last_round: bool) -> list[Pair]:
    if not last_round and (ends := _common_ends(old, new)):
        return ends
    in_old, in_new = Counter(old), Counter(new)
    pairs = pair_in_turn(old, new)
    unique = [(i, j) for i, j in pairs if in_old[old[i]] == in_new[old[i]] == 1]
    if unique and not last_round:
        return _longest_rising(unique)
    if pairs and len(old) * len(new) <= SMALL:
        blocks = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
        return [(i + step, j + step) for i, j, size in blocks for step in range(size)]
    return _longest_rising(pairs)


def _common_ends(old: Sequence[str], new: Sequence[str]) -> list[Pair]:
    most = min(len(old), len(new))
    head = next((n for n in range(most) if old[n] != new[n]), most)
    tail = next((n for n in range(most - head) if old[-1 - n] != new[-1 - n]), most - head)
    return [(n, n) for n in range(head)] + [
        (len(old) - n, len(new) - n) for n in range(tail, 0, -1)
    ]


def _longest_rising(pairs: list[Pair]) -> list[Pair]:
    """The most pairs that keep their order on the second side too."""
    ends: list[int] = []
    lengths = []
    for _, j in pairs:
        length = bisect_left(ends, j)
        ends[length : length + 1] = [j]
        lengths.append(length)
    chosen: list[Pair] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - 1 - len(chosen):
            chosen.append(pair)
    return chosen[::-1]
