"""What the config block of every store has in common."""

from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from stores.contract import Store, StoreError

Text = Annotated[str, Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class StoreSettings(Section):
    # Its client holds much memory once loaded, so a server erases from it in a child process.
    heavy: ClassVar[bool] = False

    kind: str
    tenants: list[Text] = Field(min_length=1)
    purge: bool = False

    @property
    def maps_source(self) -> bool:
        return False

    def name_for(self, other: "StoreSettings") -> str | None:
        """What this store's `Reading.orphans` would call another attached store."""
        return None

    @abstractmethod
    def connector(self, base: Path) -> Store:
        """Build the connector without touching the store. Relative paths start at `base`."""

    @classmethod
    def propose(cls, address: str, base: Path) -> list[dict[str, Any]]:
        """Look at the store at an address, and give a config block, without `kind` and `tenants`,
        for each place in it that seems to hold people's records. Raises `StoreError`."""
        raise StoreError("this kind of store cannot be inspected")

    def _require_one_tenant(self, missing: str) -> None:
        # Otherwise one tenant's erasure would take the other's subject of the same name.
        if len(set(self.tenants)) > 1:
            raise ValueError(f"a store without {missing} must list exactly one tenant")
