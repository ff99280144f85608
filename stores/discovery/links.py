"""Proposes links: from an address to a subject, and from a subject to the other ids of stores.

A wrong link would erase someone else. So a column's name only makes it a candidate, and the ids
that the stores hold decide.
"""

import re
from dataclasses import replace

from stores.contract import StoreError
from stores.discovery.covered import plain
from stores.discovery.found import Block, Found, Report
from stores.discovery.people import EMAIL, OTHER_IDS, People, Vetting
from stores.discovery.tables import Place, Tables
from stores.guessing import likeliest
from stores.identifiers import SUBJECT
from stores.rows import Fields
from stores.scopes import Scopes, stem

SESSION = "session"
_SESSIONS = re.compile(r"(session|conversation|thread|chat)s?\Z", re.IGNORECASE)


class Linker:
    def __init__(self, report: Report, tables: Tables, vetting: Vetting) -> None:
        self._report, self._tables, self._vetting = report, tables, vetting
        self._people = vetting.people

    def propose(self) -> None:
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

    def _link_people(self, people: People) -> None:
        place = people.place
        self._add(place, {EMAIL: people.email}, {SUBJECT: people.id})
        self._report.settle(place.address, [place.table.name])
        for found in list(self._report.stores):
            if self._tables.of(found) == place:  # it is the application's account, not a memory
                self._report.stores.remove(found)

    def _link_other_ids(self, found: Found) -> None:
        """A store may know people by their address or their login."""
        if not (people := self._people) or people.place.share(people.id, found.owners):
            return
        columns = [each for each in people.place.table.columns if stem(each) in OTHER_IDS]
        for column in (people.email, *(each for each in columns if each != people.id)):
            type_ = EMAIL if column == people.email else column.lower()
            if people.place.share(column, found.owners) >= 0.5 and self._add(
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
            share = place.share(session, found.owners)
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
        table, people = place.table, self._people
        column = likeliest("subject", table.columns)
        if not column or self._vetting.about(place, column, place.database.distinct(table, column)):
            return None
        key = table.foreign_keys.get(column)
        if people and key and plain(key.table) == plain(people.place.table.name):
            return column if key.field == people.id else None
        return column

    def _add(self, place: Place, from_: dict[str, str], to: dict[str, str]) -> bool:
        """False if the table holds several applications' users, and ours cannot be picked out."""
        if self._tables.is_linked(place, from_, to):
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
