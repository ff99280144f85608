"""What the config block of every store has in common."""

from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from stores.attached import Attached
from stores.contract import Store, StoreError
from stores.identifiers import SUBJECT

if TYPE_CHECKING:
    from stores.layout import Layout

Text = Annotated[str, Field(min_length=1)]
IdentifierType = Annotated[
    str, StringConstraints(strip_whitespace=True, to_lower=True, pattern=r"^\s*[\w-]{1,64}\s*$")
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class StoreSettings(Section):
    # Its client holds much memory once loaded, so a server erases from it in a child process.
    heavy: ClassVar[bool] = False

    kind: str
    tenants: list[Text] = Field(min_length=1)
    purge: bool = False
    identifier: IdentifierType = SUBJECT  # the type of its owners
    retained: dict[Text, Text] = {}  # why each of these places keeps a subject on purpose
    cross_check: Literal["erasure", "audit"] = "erasure"

    @property
    def owner_layout(self) -> "Layout | None":
        """How the value of an owner's field holds the subject, if it holds more."""
        return None

    @property
    def tells_tenants_apart(self) -> bool:
        return len(set(self.tenants)) > 1

    @property
    def maps_source(self) -> bool:
        return False

    def name_for(self, other: "StoreSettings") -> str | None:
        """What this store's `Reading.orphans` would call another attached store."""
        return None

    @abstractmethod
    def connector(self, base: Path) -> Store:
        """Build the connector without touching the store. Relative paths start at `base`."""

    def attach(self, base: Path) -> Attached:
        return Attached(self.connector(base), self)

    @classmethod
    def propose(cls, address: str, base: Path) -> list[dict[str, Any]]:
        """Look at the store at an address, and give a config block, without `kind` and `tenants`,
        for each place in it that seems to hold people's records. Raises `StoreError`."""
        raise StoreError("this kind of store cannot be inspected")

    def _require_one_tenant(self, missing: str) -> None:
        # Otherwise one tenant's erasure would take the other's subject of the same name.
        if len(set(self.tenants)) > 1:
            raise ValueError(f"a store without {missing} must list exactly one tenant")
