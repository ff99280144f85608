"""A case, as the workflow needs it, and its visit to one store."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Protocol

from erase.crosscheck.hits import Hit
from erase.crosscheck.sought import Key
from erase.findings import Findings
from erase.verdict import Observations, Verdict
from stores.contract import IsHeld, Person, Record, Store, nothing_is_held
from stores.pages import Column


@dataclass(frozen=True)
class Holds:
    """The legal holds that bear on a case at this moment."""

    person: bool = False
    sources: frozenset[str] = frozenset()
    is_held: IsHeld = nothing_is_held  # of anyone's record

    def cover_any(self, owners: Iterable[str], tenant: str) -> bool:
        return any(self.is_held(Record("", each, tenant=tenant)) for each in owners)


class Case(Protocol):
    """An open erasure, as its owner keeps it. The subject is already fenced."""

    dry_run: bool
    whole_tenant: bool
    retry_after: timedelta | None  # how soon a store that failed is visited again
    stores: list[str]
    waiting: list[str]  # the stores that have no verdict yet

    @property
    def person(self) -> Person: ...

    def now(self) -> datetime: ...
    def holds(self) -> Holds: ...
    def digest(self, content: bytes) -> str: ...
    def load(self, store: str) -> Findings: ...
    def save(self, store: str, findings: Findings) -> None: ...
    def settle(self, store: str, verdict: Verdict, findings: Findings | None = None) -> None: ...

    def excludes_place(self, store: str, hit: Hit) -> bool: ...

    def revisit(self) -> None:
        """Have every store visited once more, after this run."""


@dataclass
class Visit:
    case: Case
    findings: Findings
    seen: Observations = field(default_factory=Observations)
    holds: Holds = field(default_factory=Holds)
    reached: bool = False
    failed: bool = False
    has_news: bool = False  # it found something that is to be sought in every store
    live_keys: set[Key] = field(default_factory=set)  # of the records that this run has found
    dead_keys: set[Key] = field(default_factory=set)  # what hangs on these is deleted too
    co_owners: set[str] = field(default_factory=set)  # whose the live records are as well

    def ask_for_holds(self) -> None:
        """A delete goes by owner, and so cannot spare a record that is a held person's too."""
        self.holds = self.case.holds()
        if self.holds.cover_any(self.co_owners, self.case.person.tenant):
            self.holds = replace(self.holds, person=True)

    def person(self, store: Store) -> Person:
        keys: dict[Column, set[str]] = {}
        person = self.case.person
        is_held = self.holds.cover_any(self.findings.owners, person.tenant)
        for column, value in () if is_held else self.dead_keys:
            if column:
                keys.setdefault(column, set()).add(value)
        return replace(
            person,
            subjects=(*person.subjects, *sorted(self.findings.spellings - {*person.subjects})),
            held_sources=self.holds.sources if store.knows_sources else frozenset(),
            is_held=self.holds.is_held,
            keys=keys,
        )
