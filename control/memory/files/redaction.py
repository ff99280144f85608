"""Keeps a file's blame true to its text when words are cut out of a revision in place. No I/O."""

from collections import defaultdict
from collections.abc import Sequence

from control.base.edits import words_of
from control.base.lines import split
from control.core.revisions.blame import Blame, Mark
from control.memory.files.document import Line


def after_cuts(blame: Blame, old: str, new: str, cuts: Sequence[Sequence[int]]) -> Blame:
    """A cut across a line's end joins two lines. No word that was cut stays in a mark."""
    joined, end = [list[tuple[str, Mark]]()], 0
    for line, mark in zip(split(old), blame.lines, strict=True):
        joined[-1].append((line, mark))
        end += len(line)
        if not any(first < end <= last for first, last in cuts):
            joined.append([])
    marks = [_merged(parts, line) for parts, line in zip(joined, split(new), strict=False)]
    return blame.model_copy(update={"lines": marks, "removed": {}})


def _merged(parts: list[tuple[str, Mark]], line: str) -> Mark:
    words, left = defaultdict[int, set[str]](set), words_of(line)
    for text, mark in parts:
        for origin, its in Line(text, mark).words.items():
            words[origin] |= left.intersection(its)
    if len(words) == 1:
        return next(iter(words))
    return {origin: sorted(its) for origin, its in words.items()}
