"""Showing a change to a text, and undoing it, line by line. No I/O.

Only a line feed ends a line, as in git. A diff holds the text as it is, so split it at line feeds
alone, and make it inert before it goes to a terminal.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from control.base.alignment import align, pair_in_turn
from control.base.edits import Edit, words_of


class Conflict(NamedTuple):
    """Lines in which a later edit reworded or repeated what is being undone. They are kept."""

    first: int  # In `current`, counted from 1.
    last: int
    kept_at: int  # Where `first` is in the reverted text.


class Reverted(NamedTuple):
    text: str
    conflicts: list[Conflict]


def split(text: str) -> list[str]:
    """The lines, each with its ending."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def unified(name: str, before: str | None, after: str | None) -> str:
    """The change as `git diff` prints it. None is a file that does not exist."""
    if before == after:
        return ""
    old_name, new_name = _quoted(f"a/{name}"), _quoted(f"b/{name}")
    out = [f"diff --git {old_name} {new_name}\n"]
    if before is None or after is None:
        out.append(f"{'new' if before is None else 'deleted'} file mode 100644\n")
    if before or after:
        tab = "\t" if " " in name else ""
        out.append(f"--- {'/dev/null' if before is None else old_name + tab}\n")
        out.append(f"+++ {'/dev/null' if after is None else new_name + tab}\n")
        for line in _hunks(split(before or ""), split(after or "")):
            out.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    return "".join(out)


def _quoted(name: str) -> str:
    def escaped(char: str) -> str:
        if char.isprintable():
            return f"\\{char}" if char in '"\\' else char
        return "".join(f"\\{byte:03o}" for byte in char.encode(errors="surrogatepass"))

    inner = "".join(map(escaped, name))
    return name if inner == name else f'"{inner}"'


class _Aligned(SequenceMatcher[str]):
    """difflib's grouping into hunks, over the bounded alignment."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._blocks = []
        runs = groupby(enumerate(align(old, new)), lambda at: [side - at[0] for side in at[1]])
        for _, run in runs:
            pairs = [pair for _, pair in run]
            self._blocks.append(Match(*pairs[0], len(pairs)))
        self._blocks.append(Match(len(old), len(new), 0))

    def get_matching_blocks(self) -> list[Match]:
        return self._blocks


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    def span(start: int, stop: int) -> str:
        return str(stop) if stop - start == 1 else f"{start + (stop > start)},{stop - start}"

    for hunk in _Aligned(old, new).get_grouped_opcodes():
        yield f"@@ -{span(hunk[0][1], hunk[-1][2])} +{span(hunk[0][3], hunk[-1][4])} @@\n"
        for kind, old_start, old_stop, new_start, new_stop in hunk:
            yield from (" -"[kind != "equal"] + line for line in old[old_start:old_stop])
            if kind != "equal":
                yield from ("+" + line for line in new[new_start:new_stop])


def revert(before: str, after: str, current: str) -> Reverted:
    """Undoes the change from `before` to `after` in `current`, and keeps the edits made since.

    The lines that the change added go, wherever they now stand, and those that it took out come
    back. That holds when there are conflicts too: only the lines in conflict are left to a person.
    """
    if current == after:
        return Reverted(before, [])
    old, new, now = split(before), split(after), split(current)
    change, since = Edit(old, new), Edit(new, now)
    added = set(change.fresh) | set(change.moved.values())
    dropped = {since.fate[j] for j in added if j in since.fate}

    # A line that someone has already put back is not put back twice.
    by_hand = pair_in_turn(
        [change.old[i] for i in change.lost], [since.new[k] for k in since.fresh]
    )
    settled = {change.lost[i] for i, _ in by_hand}
    # Nor is one that the change only moved, and that was edited or deleted afterwards.
    settled |= {i for i, j in change.moved.items() if j not in since.fate}
    returning: dict[int, list[str]] = defaultdict(list)
    places = since.places()
    for taken, put in change.gaps:
        place = next((since.kept[j] for j in put if j in since.kept), places[put.start])
        returning[place] += [old[i] for i in taken if i not in settled]

    known = set(change.old)
    planted = {j for j in change.fresh if words_of(change.new[j])}
    novel = {change.new[j] for j in planted} - known
    restored = {since.fresh[k] for _, k in by_hand}
    reworded = _reworded(since, planted, restored)
    disputed = (reworded | {k for k in since.fresh if since.new[k] in novel}) - restored

    lines = list(now)
    for i, j in change.kept.items():
        # The change may have touched nothing of a line but its ending.
        k = since.fate.get(j)
        if k is not None and now[k] == new[j] and (old[i].endswith("\n") or k >= len(now) - 1):
            lines[k] = old[i]
    out: list[str] = []
    conflicts: list[Conflict] = []
    for k, line in enumerate(lines):
        out += returning.get(k, [])
        if k in dropped:
            continue
        out.append(line)
        if k in disputed and k - 1 in disputed and not returning.get(k):
            conflicts[-1] = conflicts[-1]._replace(last=k + 1)
        elif k in disputed:
            conflicts.append(Conflict(k + 1, k + 1, len(out)))
    return Reverted(join(out + returning[len(lines)], current + before), conflicts)


def _reworded(since: Edit, planted: set[int], restored: set[int]) -> set[int]:
    """If nothing in a lost line's place is like it, whatever stands there may be its rewording."""
    alike = since.rewordings(planted)
    found = {k for each in alike.values() for k in each}
    fresh = {k for k in since.fresh if words_of(since.new[k])}
    for taken, put in since.gaps:
        unexplained = any(j in alike and not any(k in put for k in alike[j]) for j in taken)
        if unexplained and restored.isdisjoint(put):
            found |= fresh.intersection(put)
    return found


def join(lines: list[str], like: str) -> str:
    """A line that once came last may lack its ending. It gets the kind that `like` starts with."""
    ending = "\r\n" if like[: like.find("\n") + 1].endswith("\r\n") else "\n"
    inner = [line if line.endswith("\n") else line + ending for line in lines[:-1]]
    return "".join(inner + lines[-1:])
