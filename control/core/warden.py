"""An open installation: its databases, its keys and its config."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from filelock import FileLock
from sqlalchemy import Connection, select
from sqlalchemy.exc import DBAPIError

from audit.models import heads
from control.base import baton, clock, locks
from control.base.cache import Caches, unused
from control.base.db import EVERY_TENANT, Database, confine, in_batches, unusable
from control.base.errors import not_found
from control.base.groups import Groups
from control.core import clock_notes, presence, replicas
from control.core.audit_log import marks
from control.core.audit_log.archive import Archive
from control.core.audit_log.prepared_log import PreparedLog
from control.core.engines import Engines
from control.core.holder import Holder
from control.core.keys import signing
from control.core.keys.keyring import Keyring
from control.core.keys.providers import Providers
from control.core.keys.store import KeyStore
from control.core.migrations.upgrade import upgrade
from control.core.settings.config import Config
from control.core.transaction import SYSTEM, Actor, Tx

if TYPE_CHECKING:
    from control.core.meters import Meters

Result = TypeVar("Result")

USUAL_COST = 60  # of a small request, in the unit of `parts`


class Warden:
    # How a child process opens the installation. A restore starts none, and so has none.
    opener: Callable[[Config], AbstractContextManager["Warden"]]
    clock_gain = timedelta()  # by which the system's clock was ahead when it last looked
    serves = False  # a server lasts, so it opens heavy stores in a child process
    meters: "Meters | None" = None  # a server's, if the config asks for metrics

    def __init__(
        self,
        config: Config,
        data: Database,
        key_store: KeyStore,
        signer: signing.Signer,
        holders: Sequence[Holder],
    ) -> None:
        self.config = config
        self.data = data
        self.key_store = key_store
        self.holders = holders  # of personal data
        self.engines = Engines(config)
        self.archive = Archive(config)  # of old audit events
        self.caches = Caches(config.settings.kms.cache_seconds)
        self._groups = Groups(partial(self._write, actor=SYSTEM, cached=True))
        self._signer = signer

    @property
    def signer(self) -> signing.Signer:
        """Reads the key store each time, so that a rotation by any process holds at once."""
        self._signer = signing.current(self.key_store, self._signer) or self._signer
        return self._signer

    @property
    def signing_key(self) -> Ed25519PrivateKey:
        return self.signer.key

    @property
    def public_keys(self) -> list[Ed25519PublicKey]:
        """Verify with these, since what was signed earlier may be under an earlier key."""
        return self.signer.trusted

    def lock(
        self, name: str, wait: float | None = None, sharing: str | None = None
    ) -> AbstractContextManager[None]:
        """Held by one thread of all the replicas. Raises `Busy` after that many seconds."""
        return locks.held(self.data, self.config.data_dir, name, wait, sharing)

    @contextmanager
    def read(self, tenant: str, *, cached: bool = False) -> Iterator[Tx]:
        """What checks or proves something reads afresh, and so is not `cached`."""
        with self._turn(cached), self.data.of(tenant, looks_up=cached).read() as connection:
            yield self._begin(connection, tenant, SYSTEM, lock=False, cached=cached)

    def write(self, tenant: str, actor: Actor) -> AbstractContextManager[Tx]:
        """A tenant's writes run one at a time, so a check made in one holds until it commits.

        It reads everything afresh, and has every replica drop what it has cached of the tenant.
        """
        return self._write(tenant, actor, cached=False)

    def commit(
        self, tenant: str, actor: Actor, work: Callable[[Tx], Result], cost: int = USUAL_COST
    ) -> Result:
        """As `write`, for routine work: it adds memories, vectors, recalls or events, and bars
        nothing unless it says so with `tx.cache.bar`. It uses the caches and shares a commit with
        other requests. So it may run in another thread, and again after a rollback."""
        if self.data.claims.held:  # a lock of this thread's, which only this thread can confirm
            with self._write(tenant, actor, cached=True) as tx:
                return work(tx)
        return self._groups.run(tenant, lambda tx: work(replace(tx, actor=actor)), cost)

    def drop_outdated_caches(self) -> None:
        """So that a destroyed key also leaves a replica that its tenant sends no request to."""
        for tenants in in_batches(self.caches.tenants):
            query = select(*heads.c["tenant_id", "bars"]).where(heads.c.tenant_id.in_(tenants))
            with self.data.read() as connection:
                counts = {row.tenant_id: row.bars for row in connection.execute(query)}
            # The key store commits first, so a crash can keep its change from the counter.
            changed = self.key_store.changed_since_cached(self.caches, tenants)
            for tenant in tenants:
                self.caches.outdate(tenant, None if tenant in changed else counts.get(tenant))

    def _turn(self, is_short: bool) -> AbstractContextManager[None]:
        """With PostgreSQL a request mostly waits, and others should run meanwhile."""
        return baton.held() if is_short and self.data.is_sqlite else nullcontext()

    @contextmanager
    def _write(self, tenant: str, actor: Actor, *, cached: bool) -> Iterator[Tx]:
        with ExitStack() as kept:
            kept.enter_context(self.key_store.keeping())
            while True:
                with (
                    self._turn(cached),
                    self.data.of(tenant, looks_up=cached).write() as db,
                    self._writing(db, tenant, actor, cached=cached) as tx,
                ):
                    kept.callback(_undo, tx)
                    if not tx.keys.needs_the_kms():
                        yield tx
                        break
                    tx.cache.distrust()  # the KMS is asked about the key's row as it is now
                kept.enter_context(self.key_store.keeping(tenant))  # with the lock given up
            tx.undo.clear()
        self.caches.outdate(tenant, tx.log.bars)
        tx.cache.committed()
        for step in tx.afterwards:
            step()
        if self.meters:
            self.meters.committed(tx.recorded)

    @contextmanager
    def within(self, connection: Connection, tenant: str, actor: Actor) -> Iterator[Tx]:
        """As `write`, in a database transaction across tenants that is already open."""
        confine(connection, tenant)
        with self._writing(connection, tenant, actor) as tx:
            yield tx
        confine(connection, EVERY_TENANT)

    def record_everywhere(
        self, connection: Connection, actor: Actor, action: str, **facts: object
    ) -> None:
        """Add an event to every log, for a change to the installation that concerns them all."""
        for log in connection.scalars(select(heads.c.tenant_id).order_by(heads.c.tenant_id)).all():
            with self.within(connection, log, actor) as tx:
                tx.record(action, **facts)

    @contextmanager
    def _writing(
        self, connection: Connection, tenant: str, actor: Actor, *, cached: bool = False
    ) -> Iterator[Tx]:
        tx = self._begin(connection, tenant, actor, lock=True, cached=cached)
        yield tx
        for insert, rows in tx.deferred.items():
            insert.run(connection, *rows)
        if tx.cache.bars or not cached:
            # It goes by the clock, so that no count comes round again after a restore.
            tx.log.bars = max(tx.log.bars + 1, round(tx.now.timestamp() * 1e6))
            self.caches.outdate(tenant, None)  # its keys may change though its commit fails
        tx.log.flush()
        tx.keys.flush()  # before the data commits: a spare key is harmless, a missing one is not
        marks.follow(tx)

    def _begin(
        self, connection: Connection, tenant: str, actor: Actor, *, lock: bool, cached: bool
    ) -> Tx:
        try:
            log = PreparedLog(connection, tenant, self.archive.read, lock=lock)
        except LookupError:
            raise not_found("tenant") from None
        now = clock.now()
        cache = self.caches.at(tenant, log.bars, now, writing=lock) if cached else unused()
        keys = Keyring(self.key_store.of(tenant, cache), tenant)
        return Tx(connection, tenant, actor, now, keys, log, cache)


def _undo(tx: Tx) -> None:
    for step in reversed(tx.undo):
        step()


@contextmanager
def open_databases(config: Config, *, create: bool = False) -> Iterator[tuple[Database, KeyStore]]:
    """Open and migrate both. A replica's data folder is made even without `create`."""
    if not create:
        presence.require(config)
    settings, folder = config.settings, config.data_dir
    with ExitStack() as stack:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(folder / "start.lock"):
                silence = settings.database_timeout_seconds
                data = Database(
                    settings.database_url, config.base, folder / presence.DATA_FILE, silence
                )
                stack.enter_context(closing(data))
                keys = Database(
                    settings.key_store_url, config.base, folder / presence.KEYS_FILE, silence
                )
                stack.enter_context(closing(keys))
                upgrade(data, "data")
                upgrade(keys, "keys")
                root_keys = folder / replicas.KMS_FOLDER
                kms = Providers(settings.kms, config.base, root_keys, shared=not keys.is_sqlite)
                key_store = KeyStore(keys, kms)
        except (OSError, DBAPIError) as error:
            raise unusable(error) from None
        clock_notes.take_over(key_store)
        yield data, key_store
