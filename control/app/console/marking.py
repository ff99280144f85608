"""Cuts text into marked and plain pieces. Only the templates make HTML of them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from typing import Any, NamedTuple

MAX_COMPARED_WORDS = 600  # the comparison takes time by the square


class Piece(NamedTuple):
    text: str
    mark: str = ""


class Row(NamedTuple):
    before: list[Piece]
    after: list[Piece]
    changed: bool


def marked(text: str, findings: Sequence[Mapping[str, Any]]) -> list[Piece]:
    """Findings may overlap. An instruction's mark wins."""
    marks = [""] * len(text)
    for each in sorted(findings, key=lambda finding: finding["kind"] == "instruction"):
        span = slice(each["start"], each["end"])
        marks[span] = [each["kind"]] * len(marks[span])
    cuts = [0, *(at for at in range(1, len(text)) if marks[at] != marks[at - 1]), len(text)]
    return [Piece(text[start:end], marks[start]) for start, end in pairwise(cuts) if end > start]


def sides(diff: str) -> list[Row]:
    """The rows of a side-by-side view of `git diff`'s form."""
    rows = []
    for changed, group in groupby(_lines(diff), lambda line: line[0] != " "):
        lines = list(group)
        before, after = ("\n".join(e[1:] for e in lines if e[0] != other) for other in "+-")
        pieces = _by_word(before, after) if changed else ([Piece(before)], [Piece(after)])
        rows.append(Row(*pieces, changed))
    return rows


def _lines(diff: str) -> Iterator[str]:
    in_hunk = is_later = False
    for line in diff.split("\n"):
        if line.startswith("diff --git "):
            in_hunk = False
        elif line.startswith("@@"):
            yield from [" …"] * is_later
            in_hunk = is_later = True
        elif in_hunk and line.startswith(("+", "-", " ")):
            yield line


def _by_word(before: str, after: str) -> tuple[list[Piece], list[Piece]]:
    old, new = re.findall(r"\S+\s*|\s+", before), re.findall(r"\S+\s*|\s+", after)
    steps: Sequence[tuple[str, int, int, int, int]] = [("replace", 0, len(old), 0, len(new))]
    if max(len(old), len(new)) <= MAX_COMPARED_WORDS:
        steps = SequenceMatcher(None, old, new).get_opcodes()
    return (
        [Piece("".join(old[a:b]), "del" * (how != "equal")) for how, a, b, _, _ in steps if b > a],
        [Piece("".join(new[c:d]), "ins" * (how != "equal")) for how, _, _, c, d in steps if d > c],
    )
