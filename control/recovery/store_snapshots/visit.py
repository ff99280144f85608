"""Opens an attached store for one piece of work, while no erasure or purge can run."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from sqlalchemy import or_, select

from control.base.errors import Problem
from control.core import subprocess_runner
from control.core.jobs import between_erasures
from control.core.transaction import Actor, Tx
from control.core.warden import Warden
from control.recovery.scans.opening import settings_of
from control.recovery.store_snapshots import earlier
from control.rules.fences import fences
from control.rules.fences.models import erasures
from control.rules.holds import service as holds
from stores.attached import attach
from stores.contract import Image, Store, StoreError, Swap
from stores.settings import StoreSettings

UNSUPPORTED = "unsupported_store"

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Place:
    """One tenant's part of a store, and who acts on it."""

    warden: Warden
    tenant: str
    actor: Actor
    name: str

    @property
    def settings(self) -> StoreSettings:
        return settings_of(self.warden.config.settings, self.tenant, self.name)

    def with_text(self, image: Image, text: str) -> Image | None:
        """The same file with other lines. None for a record that is more than its text."""
        return self._unopened.with_text(image, text) if self._unopened else None

    @cached_property
    def _unopened(self) -> Store | None:
        # A heavy client must stay out of the server. Its rows are no files anyway.
        return None if self.settings.heavy else attach(self.settings, self.warden.config.base)

    def visit(
        self,
        work: Callable[Concatenate["Visit", Arguments], Result],
        *args: Arguments.args,
        **options: Arguments.kwargs,
    ) -> Result:
        errand = (self.tenant, self.actor, self.name, work, args, options)
        if not (self.settings.heavy and self.warden.serves):
            return _visit(self.warden, *errand)
        try:
            return cast(Result, subprocess_runner.run(self.warden, _visit, *errand))
        except ChildProcessError:
            raise Problem(
                503, "store_unavailable", "The work on the store was cut short."
            ) from None


@dataclass(frozen=True)
class Visit(Place):
    store: Store
    started_at: datetime

    @contextmanager
    def read(self) -> Iterator[Tx]:
        with self.warden.read(self.tenant) as tx:
            self._require_undisturbed(tx)
            yield tx

    @contextmanager
    def write(self) -> Iterator[Tx]:
        with self.warden.write(self.tenant, self.actor) as tx:
            self._require_undisturbed(tx)
            yield tx

    def live(self, ids: Collection[str]) -> Mapping[str, Image]:
        return {each.id: each for each in self.store.capture(self.tenant, ids)} if ids else {}

    def put_back(self, swaps: Sequence[Swap]) -> dict[str, str]:
        """Whoever was fenced while their record went in has it taken out again at once."""
        if not swaps:
            return {}
        refused = self.store.put_back(self.tenant, swaps)
        written = [swap.wanted for swap in swaps if swap.wanted and swap.id not in refused]
        owners = {each.id: earlier.owner_of(self.settings, each) for each in written}
        with self.warden.read(self.tenant) as tx:
            if not (fenced := fences.by_subject(tx, filter(None, owners.values()))):
                return refused
            erased = {name for name in fenced if not holds.covers_person(tx, [name])}
            held = holds.held_sources(tx)
        late = [each for each in written if owners[each.id] in erased and each.source not in held]
        self.store.put_back(self.tenant, [Swap(each.id, each, None) for each in late])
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


def _visit(
    warden: Warden,
    tenant: str,
    actor: Actor,
    name: str,
    work: Callable[..., Result],
    args: Sequence[Any],
    options: Mapping[str, Any],
) -> Result:
    store = attach(warden.config.settings.stores[name], warden.config.base)
    if not store.has_snapshots:
        raise Problem(422, UNSUPPORTED, "This kind of store has no snapshots.")
    try:
        with between_erasures(warden):
            with warden.read(tenant) as tx:
                visit = Visit(warden, tenant, actor, name, store, tx.now)
            with store.session():
                try:
                    return work(visit, *args, **options)
                except Exception as error:  # the session would blame it on the store
                    failure = error
            raise failure
    except StoreError as error:
        raise Problem(503, "store_unavailable", f"The store failed: {error}.") from None
