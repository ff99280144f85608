"""Follows the links from the identifiers given until nothing new appears.

- A walk reaches one subject, unless the operator has named more.
- An id that is also someone else's stops it. Once those others are excluded, the id is set aside.
- What a link once said still counts after its row is gone.
- A link that finds nothing shows that there is nothing only if it could have found someone else.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from erase.crosscheck.naming import is_nobody
from erase.links.lookups import (
    EMAIL,
    Hop,
    Lookups,
    StoppedError,
    by_source,
    down,
    is_email,
    is_number,
)
from erase.links.trail import Edge, Stop, Trail
from stores.identifiers import SUBJECT, canonical, name_of, type_of, value_of

Recall = Callable[[Collection[str]], Iterable[Edge]]  # what earlier cases saved of these names


class Walked(NamedTuple):
    names: list[str]  # the person's. After a stop, only those that were known before
    trail: Trail


def walk(lookups: Lookups, trail: Trail, excludes: Callable[[str], bool], recall: Recall) -> Walked:
    """`trail` is what the last walk left, or else holds only what was given."""
    walker = _Walker(lookups, trail, excludes, recall)
    try:
        return walker.run()
    except StoppedError as stopped:
        # Whom a shared value leads to is not kept, so that a corrected row counts.
        is_kept = not any(each.needs_review for each in stopped.stops)
        edges = list(dict.fromkeys([*trail.edges, *(walker.edges if is_kept else ())]))
        news = {"edges": edges, "excluded": list(walker.excluded), "stops": stopped.stops}
        return Walked(trail.given, trail.model_copy(update=news))


class _Walker:
    def __init__(
        self, lookups: Lookups, trail: Trail, excludes: Callable[[str], bool], recall: Recall
    ) -> None:
        self._lookups, self._trail, self._recall = lookups, trail, recall
        self._excludes, self.excluded = excludes, dict.fromkeys(trail.excluded)
        self._saved, self._recalled = by_source(trail.edges), by_source(trail.recalled)
        self._aside = dict.fromkeys(trail.aside)
        self._start = [*trail.given, *self._as_emails(trail.given)]
        self._mine: dict[str, str] = {}  # by canonical form
        self._subjects = {canonical(each): each for each in trail.named if not is_email(each)}
        self._owners = defaultdict[str, list[Edge]](list)  # to whom the links give each name
        self._asked = defaultdict[Hop, list[str]](list)
        self._answered = set[Hop]()
        self._placeholders = dict.fromkeys(trail.placeholders)
        # An address that was set aside has still led to its subject.
        self.edges = [e for name in self._aside for e in _subjects_in(self._saved[name])]
        self._subjects |= {canonical(each.target): each.target for each in self.edges}

    def run(self) -> Walked:
        frontier = self._admit([*self._start, *self._subjects.values()])
        while frontier:
            leads = self._look_up(frontier)
            # Those that lead to a subject come first, as the others are judged by whose they are.
            ordered = sorted(frontier, key=lambda name: not _subjects_in(leads[name]))
            if stops := [stop for name in ordered if (stop := self._take(name, leads[name]))]:
                raise StoppedError(*stops)
            frontier = self._admit(edge.target for edge in self.edges)
            if len(self._mine) > self._lookups.most + len(self._start):
                raise self._lookups.too_many(self.edges[-1].link)
        # An id that was given may have been passed before the subject was known.
        kept = (name for name in self._mine if name not in self._aside)
        if stops := [stop for name in kept if (stop := self._contested(name, []))]:
            raise StoppedError(*stops)
        return self._result()

    def _as_emails(self, names: list[str]) -> list[str]:
        """Someone who knows only an address gives it as the subject."""
        emails = (name_of(EMAIL, e) for e in names if type_of(e) == SUBJECT and is_email(e))
        is_taken = any(hop.by_type == EMAIL for hop in self._lookups.forward)
        return [each for each in emails if is_taken or canonical(each) in self._saved]

    def _admit(self, names: Iterable[str]) -> list[str]:
        """Returns the canonical form of each that is new."""
        known = len(self._mine)
        for name in names:
            if canonical(name) not in self._aside:
                self._mine.setdefault(canonical(name), name)
        return list(self._mine)[known:]

    def _look_up(self, names: list[str]) -> defaultdict[str, list[Edge]]:
        fresh = list[Edge]()
        for hop in self._lookups.forward:
            self._asked[hop] += (each for each in names if type_of(each) == hop.by_type)
            if found := self._lookups.edges(hop, names):
                self._answered.add(hop)
            fresh += (each for each in found if not is_nobody(value_of(each.target)))
            self._placeholders |= {e.target: None for e in found if is_nobody(value_of(e.target))}
        for hop in self._lookups.to_owners:
            for edge in self._lookups.edges(hop, names):
                if not is_nobody(value_of(edge.target)):
                    self._owners[edge.source].append(edge)
        self._recalled = by_source([*self._trail.recalled, *self._recall(names)])
        leads, there, lost = by_source(fresh), set(fresh), list[Edge]()
        for name in names:
            # An address that has a new account leads there, and not to the one erased earlier.
            is_taken = bool(_subjects_in(leads[name]))
            recalled = (e for e in self._recalled[name] if not (is_taken and _subjects_in([e])))
            gone = [e for e in dict.fromkeys([*self._saved[name], *recalled]) if e not in there]
            self._require_no_reuse(gone)
            leads[name] += gone
            lost += gone
        self._require_no_guest(lost)
        return leads

    def _require_no_reuse(self, gone: list[Edge]) -> None:
        for edge, hop in ((e, hop) for e in _subjects_in(gone) for hop in self._lookups.forward):
            is_its = (hop.link, hop.by_type, hop.to_type) == (edge.link, EMAIL, SUBJECT)
            is_open = is_number(edge.target) and edge.target not in self._trail.named
            if is_its and is_open and self._lookups.may_reuse_numbers(hop.link):
                now = [each.target for each in self._lookups.edges(hop.back, [edge.target])]
                is_there = self._lookups.present(hop, [edge.target])  # a guest has no address
                if is_there and self._mine.keys().isdisjoint(map(canonical, now)):
                    raise StoppedError(Stop(kind="reused", link=hop.link, name=edge.target))

    def _require_no_guest(self, gone: list[Edge]) -> None:
        """A session's number that another user has now is shared. One without a user is not."""
        for hop in (each for each in self._lookups.forward if each.to_type != SUBJECT):
            its = {canonical(e.target) for e in gone if e.link == hop.link and is_number(e.target)}
            its -= {*self._aside, *map(canonical, self._start)}
            if hop.by_type == SUBJECT and self._lookups.may_reuse_numbers(hop.link):
                owned = {edge.source for edge in self._lookups.edges(hop.back, its)}
                guests = sorted(self._lookups.present(hop, its) - owned)
                if names := [each for each in guests if not self._is_someone_else(each)]:
                    raise StoppedError(*(Stop(kind="reused", link=hop.link, name=e) for e in names))

    def _take(self, name: str, leads: list[Edge]) -> Stop | None:
        """Adds what the name leads to, unless it is someone else's too."""
        subjects = _subjects_in(leads)
        wanted = {canonical(e.target): e for e in subjects if not self._is_someone_else(e.target)}
        if len(wanted) == 1 and self._may_add(name, edge := next(iter(wanted.values()))):
            self._subjects[canonical(edge.target)] = edge.target
        if stop := self._contested(name, subjects):
            if undecided := [each for each in stop.others if not self._is_someone_else(each)]:
                return stop.model_copy(update={"others": undecided})
            self._set_aside(name)
            leads = list(wanted.values()) if name in self._aside else leads
        for edge in leads:
            if self._is_someone_else(edge.target):
                self._aside[canonical(edge.target)] = None
            else:
                self.edges.append(edge)
        return None

    def _may_add(self, name: str, edge: Edge) -> bool:
        if (subject := canonical(edge.target)) in self._mine:
            return True
        known = [*self._saved[name], *self._recalled[name]]
        if self._trail.is_settled and edge not in known:
            return False
        # Where subjects are addresses, one that was named stands in for no other.
        is_named = is_email(edge.target) and any(map(is_email, self._trail.named))
        owners = {canonical(each.target) for each in _subjects_in(self._owners[name])} - {subject}
        is_anothers = not owners.isdisjoint(self._mine)
        return type_of(name) == SUBJECT or not (self._subjects or is_named or is_anothers)

    def _contested(self, name: str, subjects: list[Edge]) -> Stop | None:
        claims = {canonical(each.target): each for each in [*subjects, *self._owners[name]]}
        others = [e for at, e in claims.items() if not (at in self._mine or at in self._subjects)]
        # A session that is asked for by itself may well be someone's.
        is_alone = not (self._subjects or subjects) and len(claims) == 1
        if not others or (is_alone and name in map(canonical, self._start)):
            return None
        names = [each.target for each in others]
        return Stop(kind="shared", link=others[0].link, name=self._mine[name], others=names)

    def _is_someone_else(self, name: str) -> bool:
        values = [each for each in map(value_of, (name, canonical(name))) if self._excludes(each)]
        self.excluded |= dict.fromkeys(values)
        return bool(values)

    def _set_aside(self, name: str) -> None:
        """With the same value under other types, as an alias or a stand-in for the subject."""
        alike = (canonical(e) for e in self._start if value_of(canonical(e)) == value_of(name))
        for each in {name, *(() if is_number(name) else alike)} - self._subjects.keys():
            self._aside[each] = None

    def _result(self) -> Walked:
        spelt = [*self._start, *(edge.target for edge in self.edges)]
        names = [each for each in dict.fromkeys(spelt) if canonical(each) not in self._aside]
        if not names:
            raise StoppedError(Stop(kind="shared", link="", name=self._trail.given[0]))
        trail = Trail(given=self._trail.given, named=self._trail.named, is_settled=True)
        trail.edges, trail.aside = self.edges, list(self._aside)
        trail.excluded, trail.placeholders = list(self.excluded), list(self._placeholders)
        # So that a reopening finds the address by which an earlier case was asked.
        earlier = (e for e in _subjects_in(self._trail.recalled) if e not in self.edges)
        trail.recalled = [e for e in earlier if canonical(e.target) in self._mine]
        self._note_what_is_lacking(trail)
        return Walked(names, trail)

    def _note_what_is_lacking(self, trail: Trail) -> None:
        found = {type_of(each) for each in (*(edge.target for edge in self.edges), *self._aside)}
        worked, none = {edge.link for edge in (*self.edges, *self._trail.edges)}, set[str]()
        for hop, names in self._asked.items():
            is_found = hop.to_type in found
            if not names or (is_found and hop in self._answered):
                continue
            if hop in self._answered:
                trail.unsure[hop.to_type] = f"the link {hop.link} gives only a placeholder"
            elif (doubt := self._lookups.doubt(hop, () if is_found else names)) is None:
                none.add(hop.to_type)
            elif doubt.is_broken and hop.link not in worked:
                raise down(hop.link, doubt.text)
            elif not is_found:
                trail.unsure[hop.to_type] = f"the link {hop.link} shows nothing, as {doubt.text}"
                trail.misread += [hop.to_type] * doubt.is_elsewhere
        lacks = none - found - trail.unsure.keys()
        for _ in self._lookups.forward:  # who has no subject has none of a subject's sessions
            beyond = {hop.to_type for hop in self._lookups.forward if hop.by_type in lacks}
            if not self._subjects:
                lacks |= beyond - found - set(trail.misread)
        trail.lacks = sorted(lacks)
        trail.unsure = {type_: why for type_, why in trail.unsure.items() if type_ not in lacks}


def _subjects_in(edges: list[Edge]) -> list[Edge]:
    return [each for each in edges if type_of(each.target) == SUBJECT]
