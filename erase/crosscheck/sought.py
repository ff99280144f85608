"""What the cross-check looks for in one store on behalf of one case, and what it may meet."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from erase.crosscheck.hits import Hit, Kind
from erase.links.trail import Trail
from stores.coverage import Coverage
from stores.identifiers import SUBJECT
from stores.pages import Column

PLACES = ("table", "collection")  # as opposed to files, keys and objects, which may name people


class Key(NamedTuple):
    column: Column | None  # None if the record was another store's
    value: str


@dataclass
class Sought:
    tenant: str
    names: Collection[str]  # the subject's identifiers, of every type
    linked: Collection[str] = ()  # further ids, which a table of people gives the subject
    keys: Collection[Key] = ()  # of the records found
    watched: Collection[Key] = ()  # another store's weak keys, which a record here may have too
    texts: Collection[bytes] = ()  # pieces of those records
    # Digests of rows that hung on a key in an earlier pass, and whether they were surely the
    # subject's then. A key that could turn up by chance may since have gone to someone else.
    known_rows: Mapping[str, bool] = field(default_factory=dict)
    fresh_keys: Collection[Key] = ()  # no pass has yet found that nothing hangs on these
    unshared_ids: Collection[Key] = ()  # a live record with one of these has reused it
    found: bool = False  # the mapping has found records of the subject
    trail: Trail = field(default_factory=Trail)  # what the links have shown
    dry_run: bool = False
    excludes: Callable[[str], bool] = lambda _: False  # an owner
    excludes_place: Callable[[Hit], bool] = lambda _: False


@dataclass
class Surroundings:
    """The store, as its config describes it and as the pass has seen it so far."""

    coverage: Coverage
    identifier: str = SUBJECT
    tenants: Collection[str] = ()  # all that the installation knows
    retained: Mapping[str, str] = field(default_factory=dict)
    places: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # by noun
    # Samples: each tenant's owners as stored and as mapped, and the values of some fields.
    owners: dict[str | None, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    peers: dict[tuple[str, str | None], set[str]] = field(default_factory=lambda: defaultdict(set))
    served: Collection[str] = ()  # the tenants that the config lists

    def knows(self, tenant: str) -> bool:
        return tenant in self.tenants or tenant in self.owners

    def is_shared_by(self, tenant: str) -> bool:
        """Whether other tenants use the store."""
        return any(each != tenant for each in [*self.served, *filter(None, self.owners)])

    def owners_in(self, tenant: str) -> dict[str, str]:
        return {**self.owners.get(None, {}), **self.owners.get(tenant, {})}


class Trace(NamedTuple):
    """One reason to take an entry for the subject's. Whether it stands may depend on the rest of
    the store, and so is decided after the pass."""

    kind: Kind
    field: str | None = None
    owner: tuple[str, str | None] | None = None  # a look-alike, as stored and as mapped
    layout: str | None = None  # that would read the value or the name as the subject's
    is_reachable: bool = False
    # It stands only if these affixes of this identifier are a scheme,
    joined: tuple[str, tuple[str, str]] | None = None
    if_no_owner_field: bool = False  # or if the field shares no value with the owners,
    key: Key | None = None  # or if no live record has this key,
    text: bytes | None = None  # or if none has this text.
    in_owned: bool = False  # the row has a live parent
    is_linked: bool = False  # it is a trace of an id that was not given


class Spot(NamedTuple):
    noun: str
    place: str
    page: str  # under which its peers are kept
    is_mapped: bool
    is_child: bool
    id_field: str | None
    tenant_field: str | None
    source_field: str | None
    is_read_only: bool
    says_tenant: bool  # that it is ours
    tenant: str | None  # another's name, which counts if that turns out to be a tenant


class Sighting(NamedTuple):
    spot: Spot
    traces: tuple[Trace, ...]  # the most useful first
    row: str | None  # its digest, if a key leads to it
    names_another: bool = False  # as its owner, in a field that no mapping reads
