"""What a look at a folder or a server gives."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from stores import looking
from stores.attached import attach
from stores.contract import Record, StoreError
from stores.coverage import Coverage
from stores.identifiers import value_of
from stores.kinds import settings_class
from stores.settings import Skipped, StoreSettings

SAMPLE_SIZE = 10_000
NO_TENANT = "TENANT"  # for the operator to replace
Block = dict[str, Any]


@dataclass(eq=False)
class Found:
    """A store that could be attached. Its block still has the login that it was reached with."""

    block: Block
    address: str
    base: Path
    title: str = ""  # of its recipe
    by_session: bool = False
    scopes: list[str] = field(default_factory=list)  # the values of its tenant field, if known
    notes: list[str] = field(default_factory=list)

    @property
    def settings(self) -> StoreSettings:
        try:
            return settings_class(self.block["kind"]).model_validate(
                self.block, context={"base": self.base}
            )
        except ValidationError as error:
            cause = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise StoreError(f"its block would not be valid: {cause}") from None

    @cached_property
    def coverage(self) -> Coverage:
        return attach(self.settings, self.base).coverage()

    @cached_property
    def sample(self) -> list[Record]:
        """Its first records, of every tenant. One past `SAMPLE_SIZE` shows that it has more."""
        store = attach(self.settings, self.base)
        with looking.only(), store.session():
            records = store.inventory()
            try:
                return [
                    Record(each.id, each.subject and value_of(each.subject), tenant=each.tenant)
                    for each in islice(records, SAMPLE_SIZE + 1)
                ]
            finally:  # it may hold a cursor, which must not outlive the session
                getattr(records, "close", lambda: None)()

    @cached_property
    def owners(self) -> set[str]:
        return {each.subject for each in self.sample if each.subject}

    @property
    def place(self) -> str:
        """Where it is, without any login, and without the name of anyone in it."""
        inner = self.block.get("table") or self.block.get("collection") or self.block.get("index")
        if not inner and "fields" not in self.block and "recipe" not in self.block:
            inner = self.block.get("layout")
        return " ".join(filter(None, [masked(shown(self.address), self.owners), inner]))

    def change(self, **keys: Any) -> None:
        """A key that is given None leaves the block."""
        self.block = {key: each for key, each in (self.block | keys).items() if each is not None}
        for cached in ("coverage", "sample", "owners"):
            vars(self).pop(cached, None)


@dataclass
class Report:
    stores: list[Found] = field(default_factory=list)
    links: list[Block] = field(default_factory=list)
    known: list[Found] = field(default_factory=list)  # what the config covers already
    attached: list[str] = field(default_factory=list)  # the config's stores that were met
    skipped: list[tuple[str, Skipped]] = field(default_factory=list)  # each under its address
    # Not proposed, though their records may be the tenant's people's. Only an operator can say.
    undecided: list[Found] = field(default_factory=list)

    def skip(self, address: str, place: str, reason: str) -> None:
        self.skipped.append((address, Skipped(place, reason)))

    def drop(self, found: Found, reason: str, *, is_open: bool = False) -> None:
        self.stores.remove(found)
        self.undecided += [found] * is_open
        place = found.block.get("table") or found.title or found.block.get("layout", "")
        self.skip(found.address, place, reason)

    def settle(self, address: str, tables: Iterable[str]) -> None:
        """These tables turned out to have a use."""
        gone = {(address, each) for each in tables}
        self.skipped = [(at, each) for at, each in self.skipped if (at, each.place) not in gone]


def shown(address: str) -> str:
    """A URL's login and options may hold a secret."""
    return re.sub(r"://.*@", "://", address).partition("?")[0] if "://" in address else address


def masked(path: str, owners: Collection[str]) -> str:
    """A file may be named after the person in it, as alice.db is."""
    if "://" in path:
        return path

    def hidden(part: str) -> str:
        name = part if part in owners else Path(part).stem
        return part.replace(name, "{subject}") if name in owners else part

    return "/".join(map(hidden, path.split("/")))
