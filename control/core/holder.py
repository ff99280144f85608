"""What a feature that keeps personal data must be able to do with it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from sqlalchemy import Select, Table, delete

from control.core import journalled
from control.core.transaction import Tx
from stores.contract import Record

Part = Callable[[Tx], None]


@dataclass(frozen=True)
class Owners:
    """Whose data is meant."""

    key_ids: Collection[int]
    names: Collection[str] = ()  # none for a whole tenant, or for keys that are lost
    rows: Mapping[Table, Collection[object]] = field(default_factory=dict)  # under other keys


class Holder(ABC):
    """They are all in `control.privacy.personal_data`.

    Before a delete, the caller checks for a hold on the subject or the tenant. A holder checks only
    for those that cover single rows, such as a hold on a source or a bank.
    """

    tables: tuple[Table, ...]  # each before those that it refers to
    owned: tuple[Table, ...] = ()  # those whose `key_id` is the key of the row's owner

    @abstractmethod
    def delete(self, tx: Tx, owners: Owners) -> None:
        """For an erasure. A row that a hold covers by itself stays."""

    def parts(self, tx: Tx, owners: Owners) -> list[Part]:
        """Planned in a read. Each deletes some rows in a transaction of its own, so that `delete`
        finds few. Whatever is left after any of them is still hidden, and still found."""
        return []

    def delete_tenant(self, tx: Tx) -> None:
        """For an offboarding, once `delete` has had every key of the tenant."""
        for table in self.tables:
            journalled.execute(tx, delete(table).filter_by(tenant_id=tx.tenant))

    def delete_keyless(self, tx: Tx, key_ids: Collection[int]) -> None:
        """For a restore. Nobody can read what these keys sealed, so no hold keeps it."""
        self.delete(tx, Owners(key_ids))

    def needed_keys(self) -> list[Select[int]]:
        """The ids of the owners' keys without which its rows are lost."""
        return []

    def find(self, tx: Tx, owners: Owners) -> list[Record]:
        """What a receipt counts. A record that a hold covers has a lock."""
        return []

    def still_there(self, tx: Tx, saved_ids: Collection[str]) -> set[str]:
        """Those of the ids from `find` that it has."""
        return set()

    def has_held(self, tx: Tx, key_ids: Collection[int]) -> bool:
        """Whether a hold covers anything that these keys seal."""
        return False
