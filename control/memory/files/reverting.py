"""Takes a change out of a file that has been edited since. No I/O.

Lines are told apart by their writers as well as their text, so that undoing a copy of a line never
takes the original.
"""

from collections import defaultdict
from collections.abc import Callable, Set
from dataclasses import replace

from pydantic import BaseModel, Field

from control.base.edits import Edit, bare
from control.memory.files.document import Document, Line

# A revision's file before and after it. None once a sweep has emptied either.
Sides = Callable[[int], tuple[Document, Document] | None]


class Conflict(BaseModel):
    """A line that a later edit made out of one that is undone."""

    line: str
    kept: bool = Field(description="False if it still holds words of what is undone.")


def without(
    current: Document, numbers: Set[int], undone: Set[int], sides: Sides
) -> tuple[Document, list[Conflict]]:
    """Undoes the revisions with these numbers. `undone` also has those undone earlier."""
    pending, conflicts = set(numbers), list[Conflict]()
    while pending:
        pending.remove(number := max(pending))
        if change := sides(number):
            current, found = undo(current, *change, undone)
            conflicts += found
        # A line that comes back may itself have been undone, and so give way to what it replaced.
        pending |= {
            each for line in current.lines for each in line.origins & undone if each < number
        }
    conflicts += (
        Conflict(line=bare(line.text), kept=False)
        for line in current.lines
        if line.origins & undone and max(line.origins) not in undone
    )
    lines = [line for line in current.lines if not line.origins & undone]
    return replace(current, lines=lines), conflicts


def undo(
    current: Document, before: Document, after: Document, undone: Set[int] = frozenset()
) -> tuple[Document, list[Conflict]]:
    """What the change added goes, and what it took out or moved returns to its place."""
    change, since = Edit(_keys(before), _keys(after)), Edit(_keys(after), _keys(current))
    added = [*change.fresh, *change.moved.values()]
    leaving = {since.fate[j] for j in added if j in since.fate}
    later = [line for k in since.fresh if not (line := current.lines[k]).origins & undone]
    gone = [after.lines[j] for j in change.fresh if j not in since.fate]
    settled, successors = _settled([before.lines[i] for i in change.lost], gone, later)
    stays_out = {change.lost[at] for at in settled}
    stays_out |= {i for i, j in change.moved.items() if j not in since.fate}

    returning, places = defaultdict[int, list[Line]](list), since.places()
    for taken, put in change.gaps:
        place = next((since.kept[j] for j in put if j in since.kept), places[put.start])
        returning[place] += (before.lines[i] for i in taken if i not in stays_out)
    lines = []
    for k, line in enumerate(current.lines):
        lines += returning[k] if k in leaving else [*returning[k], line]
    result = replace(current, lines=lines + returning[len(current.lines)])
    if current.path == after.path != before.path:
        result = replace(result, path=before.path, named_by=before.named_by)
    return result, [Conflict(line=bare(line.text), kept=True) for line in successors]


def _settled(lost: list[Line], gone: list[Line], later: list[Line]) -> tuple[set[int], list[Line]]:
    """Which `lost` lines were put back by hand or live on in a later wording, and those wordings.
    One lives on through a line of the change that is `gone`. Looking alike is not enough."""
    reworded, corrected = _edit(lost, gone).rewordings(), _edit(gone, later).rewordings()
    heirs = {
        (i, k)
        for i, between in reworded.items()
        for j in between
        for k in corrected.get(j, [])
        if later[k].origins & lost[i].origins
    }
    settled = _edit(lost, later).fate.keys() | {i for i, _ in heirs}
    return settled, [later[k] for k in sorted({k for _, k in heirs})]


def _edit(old: list[Line], new: list[Line]) -> Edit:
    return Edit([line.text for line in old], [line.text for line in new])


def _keys(document: Document) -> list[str]:
    return [f"{sorted(line.origins)}{line.text}" for line in document.lines]
