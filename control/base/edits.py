"""Following lines through an edit: kept, moved, reworded, lost or fresh."""

import re
from collections import Counter, defaultdict
from collections.abc import Container

from control.base.alignment import align, gaps, pair_in_turn

# A word that more fresh lines than this hold says nothing about where a line went.
COMMON_WORD = 32


class Edit:
    """What became of each line between two texts. Lines are indexes, and endings are ignored."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        self.old, self.new = [bare(line) for line in old], [bare(line) for line in new]
        pairs = align(self.old, self.new)
        self.kept = dict(pairs)
        self.gaps = list(gaps(pairs, len(old), len(new)))
        taken = [i for left, _ in self.gaps for i in left]
        put = [j for _, right in self.gaps for j in right]
        moves = pair_in_turn([self.old[i] for i in taken], [self.new[j] for j in put])
        self.moved = {taken[i]: put[j] for i, j in moves}
        self.fate = self.kept | self.moved
        self.lost = [i for i in taken if i not in self.moved]
        self.fresh = sorted(set(put) - set(self.moved.values()))

    def places(self) -> list[int]:
        """For each place between the old lines, the same place between the new ones."""
        places = [0]
        for i in range(len(self.old)):
            places.append(self.kept[i] + 1 if i in self.kept else places[-1])
        return places

    def rewordings(self, among: Container[int] | None = None) -> dict[int, list[int]]:
        """For each lost line, the fresh lines that share most of its words, or of their own."""
        words = {j: words_of(self.new[j]) for j in self.fresh}
        holders = defaultdict(list)
        for j, held in words.items():
            for word in held:
                holders[word].append(j)
        found = {}
        for i in self.lost:
            if among is None or i in among:
                places = (holders[word] for word in words_of(self.old[i]))
                telling = [each for each in places if len(each) <= COMMON_WORD]
                shared = Counter(j for each in telling for j in each)
                found[i] = [
                    j for j, n in shared.items() if 2 * n > min(len(telling), len(words[j]))
                ]
        return found


def words_of(line: str) -> set[str]:
    return set(re.findall(r"\w+", line.casefold()))


def bare(line: str) -> str:
    return line[:-1].removesuffix("\r") if line.endswith("\n") else line
