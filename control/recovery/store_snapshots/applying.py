"""Makes a rollback's steps in the store."""

from control.recovery.store_snapshots import planning, quarantined, sealing
from control.recovery.store_snapshots.after_snapshot import AfterSnapshot
from control.recovery.store_snapshots.decisions import Decision
from control.recovery.store_snapshots.planning import LISTED, Planner, Tally
from control.recovery.store_snapshots.schemas import StoreStep
from control.recovery.store_snapshots.visit import Visit
from stores.contract import Swap


class Run:
    def __init__(self, visit: Visit, planner: Planner, after: AfterSnapshot) -> None:
        self._visit, self._planner, self._after = visit, planner, after
        self.tally, self.conflicts = Tally(), list[StoreStep]()

    def make_all(self) -> None:
        refusals = [self._make(batch) for batch in self._planner.batches()]
        # A later batch may have freed the name or the unique value that an earlier one needed.
        if any(refusals[:-1]):
            self.tally, self.conflicts = Tally(), []
            for batch in self._planner.batches():
                self._make(batch)

    def _make(self, batch: list[Decision]) -> int:
        """Returns how many steps the store refused."""
        changing = [each for each in batch if each.changes]
        refused = self._swap(changing) if changing else {}
        for each in batch:
            if why := refused.get(each.image.id):
                each = each.refused(why)
            self.tally.add(each)
            if each.outcome == "conflict" and self._has_room_for_a_conflict:
                self.conflicts.append(planning.present(self._visit, each))
        return len(refused)

    def _swap(self, steps: list[Decision]) -> dict[str, str]:
        visit = self._visit
        with visit.write() as tx:
            self._after.amend(tx, {each.found.record: each.wanted for each in steps})
            out = quarantined.records(tx, visit.name, [each.found.record for each in steps])
        maybe_out = {each.image.id for each in steps if each.found.record in out}
        absent = maybe_out - visit.live(maybe_out).keys()
        swaps = (
            Swap(each.image.id, None if each.image.id in absent else each.current, each.wanted)
            for each in steps
        )
        refused = visit.put_back([swap for swap in swaps if swap.expected or swap.wanted])
        left = {each.found.record: each.current for each in steps if each.image.id in refused}
        if left or out:
            with visit.write() as tx:
                self._after.amend(tx, left)
                quarantined.roll_back(tx, visit.name, out - left.keys())
        return refused

    @property
    def _has_room_for_a_conflict(self) -> bool:
        if len(self.conflicts) == LISTED:
            return False
        return sum(len(each.diff or "") for each in self.conflicts) < sealing.BATCH_BYTES
