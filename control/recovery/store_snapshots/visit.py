"""Opens an attached store for one piece of work, while no erasure or purge can run."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from sqlalchemy import or_, select

from control.base.errors import Problem
from control.core.jobs import between_erasures, in_store
from control.core.transaction import Tx
from control.recovery.store_snapshots import earlier
from control.recovery.tenant_store import TenantStore
from control.rules.fences import fences
from control.rules.fences.models import erasures
from control.rules.holds import following
from control.rules.holds import service as holds
from stores.contract import Image, Swap

UNSUPPORTED = "unsupported_store"

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Visit(TenantStore):
    """A store whose connector is in session. Its transactions fail once an erasure has run."""

    started_at: datetime

    @contextmanager
    def read(self) -> Iterator[Tx]:
        with super().read() as tx:
            self._require_undisturbed(tx)
            yield tx

    @contextmanager
    def write(self) -> Iterator[Tx]:
        with super().write() as tx:
            self._require_undisturbed(tx)
            yield tx

    def live(self, ids: Collection[str]) -> Mapping[str, Image]:
        return {each.id: each for each in self.connector.capture(self.tenant, ids)} if ids else {}

    def put_back(self, swaps: Sequence[Swap]) -> dict[str, str]:
        """Returns why each refused swap was refused. If a subject was fenced while their record
        went in, it is taken out again at once."""
        if not swaps:
            return {}
        refused = self.connector.put_back(self.tenant, swaps)
        written = [swap.wanted for swap in swaps if swap.wanted and swap.id not in refused]
        owners = {each.id: earlier.owner_of(self.settings, each) for each in written}
        with super().read() as tx:  # unchecked, so that a late write is taken out in any case
            if not (fenced := fences.by_subject(tx, filter(None, owners.values()))):
                return refused
            erased = {name for name in fenced if not holds.covers_person(tx, [name])}
            held = holds.held_sources(tx)
        late = [each for each in written if owners[each.id] in erased and each.source not in held]
        self.connector.put_back(self.tenant, [Swap(each.id, each, None) for each in late])
        return refused | {each.id: "its subject is being erased" for each in late}

    def _require_undisturbed(self, tx: Tx) -> None:
        # Only a replica that does not share the job lock can end an erasure meanwhile. The subject
        # may even be reopened by now, so what was read before it must not be saved or written.
        disturbing = or_(erasures.c.whole_tenant, erasures.c.finished_at > self.started_at)
        cases = select(erasures.c.whole_tenant).filter_by(tenant_id=tx.tenant, dry_run=False)
        if case := tx.db.execute(cases.where(disturbing).limit(1)).first():
            if case.whole_tenant:
                raise Problem(409, "offboarded", "The tenant is offboarded.")
            raise Problem(409, "erasure_intervened", "An erasure ran meanwhile. Try again.")


def visiting(
    store: TenantStore,
    work: Callable[Concatenate[Visit, Arguments], Result],
    *args: Arguments.args,
    **options: Arguments.kwargs,
) -> Result:
    return cast(Result, store.run(_visit, work, args, options))


def _visit(
    store: TenantStore, work: Callable[..., Result], args: Sequence[Any], options: Mapping[str, Any]
) -> Result:
    if not store.connector.has_snapshots:
        raise Problem(422, UNSUPPORTED, "This kind of store has no snapshots.")
    with between_erasures(store.warden, store.tenant), in_store(store.warden, store.name):
        following.refresh(store.warden, store.tenant)
        with store.read() as tx:
            opened = Visit(store.warden, store.tenant, store.actor, store.name, tx.now)
        with opened.connector.session():
            try:
                return work(opened, *args, **options)
            except Exception as error:  # the session would blame it on the store
                failure = error
        raise failure
