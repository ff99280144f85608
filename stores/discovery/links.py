"""Proposes links: from an address to a subject, and from a subject to the other ids of stores.

A wrong link would erase someone else. So a column's name only makes it a candidate, and the ids
that the stores hold decide.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from stores.contract import StoreError
from stores.discovery.covered import Configured, plain, site_of
from stores.discovery.found import Block, Found, Report
from stores.discovery.schema import MOST_VALUES
from stores.discovery.tables import Place, Tables
from stores.guessing import likeliest
from stores.identifiers import SUBJECT
from stores.rows import Fields
from stores.scopes import Scopes, stem

EMAIL, SESSION = "email", "session"
_PEOPLE = ("user", "customer", "member", "account", "person", "people", "profile")
_ADDRESSES = ("email", "emailaddress", "primaryemail", "useremail", "mail")
_OTHER_IDS = ("id", "userid", "uid", "uuid", "username", "login", "externalid", "sub")
_SESSIONS = re.compile(r"(session|conversation|thread|chat)s?\Z", re.IGNORECASE)


class People(NamedTuple):
    """The table that has a row for each person."""

    place: Place
    email: str
    id: str  # the column whose values are subjects


class Linker:
    def __init__(self, report: Report, tables: Tables, configured: Configured) -> None:
        self._report, self._tables, self._configured = report, tables, configured
        self._people: People | None = None

    def propose(self) -> None:
        self._people = max(self._tables_of_people(), key=self._likelihood, default=None)
        if people := self._people:
            self._link_people(people)
        for place in self._tables.ownerless():
            found = None if place.table.foreign_keys else self._tables.by_session(place)
            if found and self._link_sessions(found):
                self._report.stores.append(found)
                self._report.settle(place.address, [place.table.name])
        for found in list(self._report.stores):
            if found.by_session and "namespaces" in found.block:
                self._link_threads(found)
        for found in self._report.stores:
            if "identifier" not in found.block and not self._link_sessions(found):
                self._link_other_ids(found)

    def subjects(self) -> set[str]:
        """Some of the ids in the table of people."""
        if not (people := self._people):
            return set()
        return set(people.place.database.distinct(people.place.table, people.id))

    def _tables_of_people(self) -> Iterator[People]:
        """An address beside a user's id may be that of a contact or a recipient. It is the user's
        own only in a table that is named for people, or that the owners' foreign keys lead to."""
        parents = {self._parent(each) for each in self._report.stores}
        for place in self._tables:
            table = place.table
            email = next((c for e in _ADDRESSES for c in table.columns if stem(c) == e), None)
            if email and (_rank(table.name) or (place.address, plain(table.name)) in parents):
                named = [each for each in table.columns if stem(each) in _OTHER_IDS]
                ids = [*table.unique, *named] if table.unique else named
                yield from (People(place, email, e) for e in dict.fromkeys(ids) if e != email)

    def _likelihood(self, people: People) -> tuple[bool, bool, int, int]:
        """Of columns that are alike, the first is taken, which is the key."""
        place, stores = (
            people.place,
            [e for e in self._report.stores if self._tables.of(e) != people.place],
        )
        is_parent = (place.address, plain(place.table.name)) in map(self._parent, stores)
        shared = sum(_share(place, people.id, each) for each in stores if not each.by_session)
        is_linked = self._is_configured(place, {EMAIL: people.email}, {SUBJECT: people.id})
        return (
            is_linked,
            is_parent and _rank(place.table.name) == len(_PEOPLE),
            round(10 * shared),
            _rank(place.table.name),
        )

    def _parent(self, found: Found) -> tuple[str, str] | None:
        """The table that a foreign key on its owners leads to."""
        place = self._tables.of(found)
        parent = place and place.table.foreign_keys.get(found.block["fields"]["subject"])
        return (found.address, plain(parent.table)) if parent else None

    def _link_people(self, people: People) -> None:
        place = people.place
        self._add(place, {EMAIL: people.email}, {SUBJECT: people.id})
        self._report.settle(place.address, [place.table.name])
        for found in list(self._report.stores):
            if self._tables.of(found) == place:  # it is the application's account, not a memory
                self._report.stores.remove(found)
            elif (parent := self._parent(found)) and not self._leads_to_people(parent, people):
                reason = f"its owners are rows of {parent[1]}, and subjects are {place.table.name}"
                self._report.drop(found, reason)

    def _leads_to_people(self, parent: tuple[str, str], people: People) -> bool:
        return parent == (people.place.address, plain(people.place.table.name))

    def _link_other_ids(self, found: Found) -> None:
        """A store may know people by their address or their login."""
        if not (people := self._people) or _share(people.place, people.id, found):
            return
        columns = [each for each in people.place.table.columns if stem(each) in _OTHER_IDS]
        for column in (people.email, *(each for each in columns if each != people.id)):
            type_ = EMAIL if column == people.email else column.lower()
            if _share(people.place, column, found) >= 0.5 and self._add(
                people.place, {SUBJECT: people.id}, {type_: column}
            ):
                found.change(identifier=type_)
                return
        if found.owners and not found.by_session:
            table = people.place.table.name
            found.notes.append(f"none of its owners is in {table}, so no address leads to them")

    def _link_threads(self, found: Found) -> None:
        """LangGraph's items are a user's, so threads that a link leads to need their own block."""
        threads = replace(found, notes=[])
        threads.change(namespaces=None, shared_namespaces=None)
        if self._link_sessions(threads):
            self._report.stores.append(threads)
            found.change(threads=None)
            found.by_session = False

    def _link_sessions(self, found: Found) -> bool:
        try:
            if "namespaces" in found.block or not (found.by_session and found.owners):
                return False
        except StoreError:
            return False
        for place in self._tables:
            table = place.table
            session = likeliest("conversation", table.columns)
            if not session and _SESSIONS.search(plain(table.name)) and len(table.key) == 1:
                session = table.key[0]
            if not session or not (owner := self._owner_in(place)):
                continue
            share = _share(place, session, found)
            if share >= 0.5 and self._add(place, {SUBJECT: owner}, {SESSION: session}):
                found.change(identifier=SESSION)
                self._report.settle(place.address, [table.name])
                if share < 1:
                    found.notes.append(
                        f"some of its sessions are not in {table.name}, so no erasure reaches them"
                    )
                return True
        return False

    def _owner_in(self, place: Place) -> str | None:
        column = likeliest("subject", place.table.columns)
        parent = place.table.foreign_keys.get(column or "")
        if parent and (people := self._people):
            is_subject = self._leads_to_people((place.address, plain(parent.table)), people)
            return column if is_subject and parent.field == people.id else None
        return column

    def _add(self, place: Place, from_: dict[str, str], to: dict[str, str]) -> bool:
        """False if the table holds several applications' users, and ours cannot be picked out."""
        if self._is_configured(place, from_, to):
            return True
        tenants = self._tables.tenants
        block: Block = {"url": place.database.url, "table": place.table.name, "tenants": tenants}
        for column in Scopes(Fields(id="\0", subject="\0")).among(place.table.columns):
            values = place.database.distinct(place.table, column)
            if "tenant" not in block and (set(values) & set(tenants) or not values):
                block["tenant"] = column
            elif len(values) > 1:
                reason = f"{column} sets its users apart, and has no value {tenants[0]}"
                self._report.skip(place.address, f"a link on {place.table.name}", reason)
                return False
        block |= {"from": from_, "to": to}
        if block not in self._report.links:
            self._report.links.append(block)
        return True

    def _is_configured(self, place: Place, from_: dict[str, str], to: dict[str, str]) -> bool:
        base = self._tables.base
        return any(
            site_of(each.url.get_secret_value(), base) == site_of(place.database.url, base)
            and plain(each.table) == plain(place.table.name)
            and from_.keys() <= each.from_.keys()
            and to.keys() <= each.to.keys()
            for each in self._configured.links
        )


def _rank(table: str) -> int:
    """How likely a table of this name holds people. Zero if it does not seem to."""
    last = re.split(r"[\W_]", plain(table))[-1].removesuffix("s")
    return len(_PEOPLE) - _PEOPLE.index(last) if last in _PEOPLE else 0


def _share(place: Place, column: str, found: Found) -> float:
    """The part of a store's owners that a column has."""
    owners = sorted(found.owners)
    some = list(islice(owners, 0, None, len(owners) // MOST_VALUES + 1))
    return len(place.database.holding(place.table, column, some)) / len(some) if some else 0
