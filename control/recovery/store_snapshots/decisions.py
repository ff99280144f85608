"""What a rollback does to one record. No I/O.

A fenced subject's versions never get here, and an erased one's no longer exist.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

from control.base import lines
from control.recovery.store_snapshots.history import BEGINNING, History, State, image_of, same
from control.recovery.store_snapshots.schemas import Outcome, Reason
from stores.contract import Image

_DETAILS: dict[Reason, str] = {
    "other_source": "Another source changed it, or it was deleted.",
    "changed_later": "It has changed again since, and the later change stays.",
    "held": "It is under a legal hold.",
    "killed": "Its earlier value is from a source that is still killed.",
    "withdrawn": "Its subject has withdrawn a consent since the snapshot, or one has expired.",
    "restricted": "Its subject is restricted.",
    "oversized": "It is too large for a snapshot, or is no regular file.",
}
_LISTED_CONFLICTS = 20


@dataclass(frozen=True)
class Decision:
    found: History
    outcome: Outcome
    earlier: Image | None  # at the snapshot that the rollback goes to
    current: Image | None
    wanted: Image | None
    reason: Reason | None = None
    detail: str | None = None

    @property
    def changes(self) -> bool:
        return self.wanted != self.current

    @property
    def image(self) -> Image:
        return self.current or self.wanted or self.found.states[0].image

    def refused(self, why: str) -> Self:
        detail = f"It was left as it is: {why}."
        return replace(
            self, outcome="conflict", wanted=self.current, reason="refused", detail=detail
        )


@dataclass(frozen=True)
class Rules:
    start: int
    end: int  # the changes up to here are undone
    now: int
    between: Sequence[int]  # the snapshots after `start` and before `end`, newest first
    is_origin: Callable[[str], bool] | None  # None if any source's change is undone
    is_killed: Callable[[str | None], bool]
    withdrawn_keys: Collection[int]
    restricted: Collection[str | None]
    held_rows: Collection[int]
    with_text: Callable[[Image, str], Image | None]

    def decide(self, found: History) -> Decision | None:
        """None if there is nothing to undo."""
        first, bad, current = (found.at(each) for each in (self.start, self.end, self.now))

        def decision(
            outcome: Outcome, wanted: Image | None, reason: Reason | None = None, detail: str = ""
        ) -> Decision:
            said = detail or (_DETAILS[reason] if reason else None)
            return Decision(
                found, outcome, image_of(first), image_of(current), wanted, reason, said
            )

        def leave(outcome: Outcome, reason: Reason) -> Decision:
            return decision(outcome, image_of(current), reason)

        if self.is_origin and not self._is_tainted(bad):
            if any(self._is_tainted(found.at(each)) for each in self.between) and bad:
                return leave("conflict", "changed_later")
            return None if self.start == BEGINNING else leave("kept", "other_source")
        good = self._overwritten(found) if self.is_origin else first
        if same(good, current):
            return None
        if current and current.row.id in self.held_rows:
            return leave("kept", "held")
        if not all(each.image.whole for each in (good, current) if each):
            return leave("conflict", "oversized")
        if good and (bar := self._bar(good)):
            if current is None:
                return leave("kept", bar)
            if self._is_tainted(current) or self.is_killed(current.image.source):
                return (
                    decision("removed", None, bar) if same(bad, current) else leave("conflict", bar)
                )
            return leave("conflict", bar)
        if same(bad, current):
            return decision("restored" if good else "removed", image_of(good))

        merged = bad and current and self._merge(image_of(good), bad.image, current.image)
        if not merged:
            return leave("conflict", "changed_later")
        wanted, disputed = merged
        if disputed:
            return decision("conflict", wanted, "changed_later", _in_lines(disputed))
        if wanted == image_of(current):
            return leave("kept", "changed_later")
        return decision("restored" if wanted else "removed", wanted)

    def _is_tainted(self, state: State | None) -> bool:
        source = state.image.source if state else None
        return bool(source and self.is_origin and self.is_origin(source))

    def _overwritten(self, found: History) -> State | None:
        """The latest value that a snapshot saw before the origin's, which may be its absence."""
        earlier = (found.at(position) for position in self.between)
        return next((each for each in earlier if not self._is_tainted(each)), found.at(self.start))

    def _bar(self, state: State) -> Reason | None:
        if self.is_killed(state.image.source):
            return "killed"
        if state.image.subject in self.restricted:
            return "restricted"
        return "withdrawn" if state.row.key_id in self.withdrawn_keys else None

    def _merge(
        self, good: Image | None, bad: Image, current: Image
    ) -> tuple[Image | None, list[lines.Conflict]] | None:
        """None for a record that is more than its lines."""
        before = good.text if good else ""
        if before is None or bad.text is None or current.text is None:
            return None
        if self.with_text(current, current.text) is None:
            return None
        text, disputed = lines.revert(before, bad.text, current.text)
        if good is None and not text:
            return None, []
        wanted = self.with_text(current, text)
        return (wanted, disputed) if wanted else None


def _in_lines(disputed: list[lines.Conflict]) -> str:
    spans = [
        f"{each.kept_at}-{each.kept_at + each.last - each.first}"
        if each.last > each.first
        else str(each.kept_at)
        for each in disputed
    ]
    listed = ", ".join(spans[:_LISTED_CONFLICTS]) + (" and more" * (len(spans) > _LISTED_CONFLICTS))
    return f"A later edit reworded or repeated what is undone. Lines left as they are: {listed}."
