"""Finds the table of people, and the owners that are not those people.

Account 7 and product 7 are not user 7, and would go with that user if they were mapped.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from stores.discovery.covered import Configured, plain
from stores.discovery.found import Found, Report
from stores.discovery.schema import Table
from stores.discovery.tables import Place, Tables
from stores.identifiers import EMAIL_PATTERN, SUBJECT
from stores.scopes import stem

EMAIL = "email"
OTHER_IDS = ("id", "userid", "uid", "uuid", "username", "login", "externalid", "sub")
_PEOPLE = ("user", "customer", "member", "account", "person", "profile")
_ADDRESSES = ("email", "emailaddress", "primaryemail", "useremail", "mail")
_PERSONAL = re.compile(r"u|uid|subject|owner|mem(ory|orie)?|pref(erence)?|fact|history")
_CHATS = re.compile("chat|conversation|session|thread|message|note|context|state")


class People(NamedTuple):
    """The table that has a row for each person."""

    place: Place
    email: str
    id: str  # the column whose values are subjects


class Doubt(NamedTuple):
    reason: str
    is_open: bool = False  # the records may yet be these people's


def find_people(report: Report, tables: Tables) -> People | None:
    """An address beside a user's id may be that of a contact or a recipient. It is the user's
    own only in a table that is named for people, or that the owners lead to."""
    parents = [parent for each in report.stores if (parent := tables.parent_of(each))]

    def candidates() -> Iterator[People]:
        for place in tables:
            table = place.table
            if (email := _email_in(table)) and (_rank(table.name) or place in parents):
                named = [each for each in table.columns if stem(each) in OTHER_IDS]
                ids = dict.fromkeys([*table.unique, *named])
                yield from (People(place, email, each) for each in ids if each != email)

    def likelihood(people: People) -> tuple[bool, bool, int, int]:
        """Of columns that are alike, the first is taken, which is the key."""
        place, name = people.place, people.place.table.name
        stores = (e for e in report.stores if not e.by_session and tables.of(e) != place)
        return (
            tables.is_linked(place, {EMAIL: people.email}, {SUBJECT: people.id}),
            place in parents and _word(name) == "user",
            round(10 * sum(place.share(people.id, each.owners) for each in stores)),
            _rank(name),
        )

    return max(candidates(), key=likelihood, default=None)


class Vetting:
    def __init__(self, report: Report, tables: Tables, configured: Configured) -> None:
        self._report, self._tables = report, tables
        self.people = people = find_people(report, tables)
        mapped = (*configured.stores.values(), *(each.coverage for each in report.stores))
        words = [_named_for(each.fields.subject) for each in mapped if each.fields]
        words += (_word(p.table.name) for e in report.stores if (p := tables.parent_of(e)))
        # What this application calls its people.
        best = max(filter(_rank, words), key=_rank, default="user")
        self._word = _word(people.place.table.name) if people else best

    def drop_strangers(self) -> None:
        for found in list(self._report.stores):
            if doubt := self._about_store(found):
                self._report.drop(found, doubt.reason, is_open=doubt.is_open)

    def about(self, place: Place, column: str, owners: Collection[str]) -> Doubt | None:
        """Why the values of this column may not be subjects."""
        parent, word = self._tables.parent(place, column), _named_for(column)
        ours = self.people.place if self.people else None
        if parent and parent == ours:
            return None
        types = [each for each in place.table.columns if stem(each) == f"{word}type"]
        if types and word in ("owner", "subject") and _may_collide(owners):
            return Doubt(f"{types[0]} says what each {column} is the id of", is_open=True)
        if not parent:
            return self._about_name(column, owners) or self._about_database(place.address)
        name = parent.table.name
        word = _word(name) if _rank(name) or not _rank(word) else word
        is_beside = ours and ours.address == parent.address
        if is_beside or (word != self._word and (_may_collide(owners) or not _rank(word))):
            subjects = ours.table.name if ours else f"{self._word}s"
            return Doubt(f"its owners are rows of {name}, and subjects are {subjects}")
        return self._about_table(parent)

    def _about_store(self, found: Found) -> Doubt | None:
        if found.block["kind"] == "redis" and not found.title:
            return self._about_keys(found)
        column = found.block.get("fields", {}).get("subject")
        if found.by_session or found.title or not column:
            return self._about_database(found.address)
        if place := self._tables.of(found):
            return self.about(place, column, found.owners)
        return self._about_name(column, found.owners)

    def _about_name(self, column: str, owners: Collection[str]) -> Doubt | None:
        word = _named_for(column)
        if _rank(word) and word not in ("user", self._word) and _may_collide(owners):
            return Doubt(f"its owners are numbers, and {word} 7 may not be {self._word} 7", True)
        return None

    def _about_database(self, address: str) -> Doubt | None:
        if not self.people or address == self.people.place.address:
            return None
        alike = (e for e in self._tables if _word(e.table.name) == self._word)
        doubts = (self._about_table(each) for each in alike if each.address == address)
        return next(filter(None, doubts), None)

    def _about_table(self, other: Place) -> Doubt | None:
        """A table of people in another database is a copy, unless its addresses say otherwise."""
        email, key = _email_in(other.table), other.table.key
        if not (self.people and email and len(key) == 1):
            return None
        place = self.people.place
        theirs = other.database.pairs(other.table, key[0], email)
        ours = place.database.pairs(place.table, self.people.id, self.people.email, theirs)
        if 2 * len(ours.items() & theirs.items()) >= len(ours):
            return None
        reason = f"{other.table.name} gives the same ids to other people than the link's table does"
        return Doubt(f"{reason}, so it needs a tenant of its own", is_open=True)

    def _about_keys(self, found: Found) -> Doubt | None:
        """Any key with an id in it fits some layout, as product:7 does."""
        if self._is_labelled(found):
            return None
        stores = (*self._report.stores, *self._report.known)
        sure = [each for each in stores if each.title or self._is_labelled(each)]
        known = {owner for each in sure if not each.by_session for owner in each.owners}
        labels, doubt = (
            _labels(found),
            Doubt("nothing in the keys says that these ids are people's"),
        )
        if _may_collide(found.owners):
            return doubt
        if known & found.owners or all(map(EMAIL_PATTERN.fullmatch, found.owners)):
            return None
        last = labels[-1]
        if labels[1:] and not (last in self._tables.tenants or _CHATS.fullmatch(_word(last))):
            return Doubt("a fixed part of the keys may be the id of their only owner so far")
        # Beside a store, the cross-check still finds a subject's name in these keys.
        return doubt if known and any(each.address == found.address for each in sure) else None

    def _is_labelled(self, found: Found) -> bool:
        if found.block["kind"] != "redis" or not (labels := _labels(found)):
            return True
        word = _word(labels[-1].rstrip("_-="))
        return word in ("user", self._word) or bool(_PERSONAL.fullmatch(word))


def _labels(found: Found) -> list[str]:
    """The fixed parts of a key, up to the subject."""
    head = found.block["layout"].partition("{subject}")[0]
    return [each for each in head.split(":") if each and "{tenant}" not in each]


def _may_collide(owners: Collection[str]) -> bool:
    """Numbers are counted anew for each kind of thing. A table without rows may get such."""
    return all(map(str.isdigit, owners))


def _email_in(table: Table) -> str | None:
    return next((c for each in _ADDRESSES for c in table.columns if stem(c) == each), None)


def _named_for(column: str) -> str:
    return stem(column).removesuffix("id")


def _word(name: str) -> str:
    """auth_user and users both give user."""
    word = re.split(r"[\W_]", plain(name).removesuffix("_id"))[-1].removesuffix("s")
    return "person" if word == "people" else word


def _rank(name: str) -> int:
    """How likely a table of this name holds people. Zero if it does not seem to."""
    return len(_PEOPLE) - _PEOPLE.index(_word(name)) if _word(name) in _PEOPLE else 0
