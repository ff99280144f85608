"""The rules by which one entry is the subject's, may be, or is not. No I/O.

| The entry | Is |
|---|---|
| Another tenant's | Passed over |
| Owned by the subject, in any spelling | The subject's |
| Owned by a look-alike | A question |
| Owned by someone else | A mention, unless it names the subject as its owner too |
| Without an owner, or unmapped | A trace, if it has an identifier, a key or a copy of a text |
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache

from erase.crosscheck import naming
from erase.crosscheck.hits import Kind
from erase.crosscheck.keys import ids_in, is_strong
from erase.crosscheck.leaves import Leaf
from erase.crosscheck.seen import Seen, squeezed
from erase.crosscheck.sought import PLACES, Key, Sighting, Sought, Surroundings, Trace
from erase.crosscheck.terms import (
    SEPARATORS,
    Match,
    Strength,
    Term,
    is_usual,
    shapes_of,
    without_extension,
)
from stores.identifiers import SUBJECT, canonical, type_of, value_of
from stores.pages import Column, Entry, Page
from stores.rows import as_text

Needle = Term | Key | bytes
# Past this, sightings are kept without what tells them apart, and so all stand.
MAX_SIGHTINGS = 200_000
_NAMED = ("file", "object")
_ONE_IN_A_LIST = re.compile(r'\[\s*("[^"]*"|\d+)\s*]')


class Tally:
    def __init__(self, sought: Sought, around: Surroundings) -> None:
        self.sought, self._around, self._fields = sought, around, around.coverage.fields
        self._given = {term: at for at, term in enumerate(_terms(sought.names))}
        self._is_named_in = lru_cache(maxsize=4096)(self._is_named_in_uncached)
        given = {each.value for each in self._given}
        self._linked = [each for each in _terms(sought.linked) if each.value not in given]
        self.terms = [*self._given, *self._linked]
        own = [value_of(each) for each in sought.names if type_of(each) == around.identifier]
        self.own, self._canonical = set(own), set(map(canonical, own))
        self.sightings = Counter[Sighting]()
        self.spellings: set[str] = set()
        self.linked: set[str] = set()  # what the subject's rows in tables of people have
        self.live_keys: set[Key] = set()
        self.own_entries = self.mentions = 0
        self.wants_peers: set[str | None] = set()  # fields whose other values a trace depends on

    def see(self, seen: Seen, needles: Collection[Needle]) -> None:
        entry, keys = seen.entry, [each for each in needles if isinstance(each, Key)]
        tenant = seen.other_tenant(self.sought.tenant)
        is_own = not tenant and entry.subject in self.own
        if is_own and (stored := self._excluded_owner(entry)):
            self._note(seen, None, [Trace("owner", None, (stored, None))])
            self.live_keys.update(key for key in keys if self._has_key(seen, key))
            return
        if not (is_own and self.sought.dry_run):
            self.live_keys.update(key for key in keys if self._has_key(seen, key))
        if tenant and (seen.owner is not None or tenant != entry.tenant):
            return
        if is_own or (self.sought.dry_run and self._goes_another_way(entry)):
            self.own_entries += is_own
            return
        if not tenant and self._is_a_spelling(seen):
            return
        picked = (each for each in needles if isinstance(each, Term) and each in self._given)
        has_owner, terms = self._has_owner(seen), sorted(picked, key=self._given.__getitem__)
        keys = [each for each in keys if each not in self.sought.watched]
        traces = [*self._as_owner(seen, terms, keys), *self._in_name(seen, terms, has_owner)]
        if has_owner:
            traces += self._in_anothers(seen, terms)
            if seen.page.is_child:
                theirs = [each for each in keys if not self._is_its_own(seen, each)]
                traces += (t._replace(in_owned=True) for t in self._by_key(seen, theirs))
        else:
            traces += self._by_value(seen, terms)
            traces += self._by_key(seen, keys)
            traces += (Trace("text", text=each) for each in needles if isinstance(each, bytes))
        for term in self._linked:
            traces += self._by_linked_id(seen, term, has_owner) if term in needles else ()
        if traces:
            self._note(seen, tenant, traces)

    def ties(self, needle: Term | Key, page: Page, field: str) -> bool:
        """Whether a field is known to hold such values, by a foreign key or by its name."""
        target, mapped = page.foreign_keys.get(field), self._around.coverage.tables
        if isinstance(needle, Key):
            column = needle.column or Column("", "")
            if target and naming.is_generic(column.field):  # a declared key outranks the name
                return _is_same(target, column)
            return _is_same(target, column) or naming.holds_key(column, page.place, field)
        if self._fields and mapped and needle.type == self._around.identifier:
            owner = Column(mapped[0], self._fields.subject)
            if _is_same(target, owner) or naming.holds_key(owner, page.place, field):
                return True
        return naming.names_a(needle.type, page.place, field)

    def _excluded_owner(self, entry: Entry) -> str | None:
        """An owner that a layout leads to, and that an operator said is someone else."""
        stored = as_text(entry.owner)
        return (
            stored if stored and stored not in self.own and self.sought.excludes(stored) else None
        )

    def _goes_another_way(self, entry: Entry) -> bool:
        return any(t in (self.sought.tenant, None) and s in self.own for t, s in entry.also)

    def _has_owner(self, seen: Seen) -> bool:
        entry = seen.entry
        if seen.owner is None or naming.is_nobody(seen.owner):
            return False
        if not entry.place:
            return True
        # Among people who are known by UUIDs or addresses, a plainly named folder is nobody's.
        is_plain = self.own and all("name" not in shapes_of(each) for each in self.own)
        is_misread = entry.tenant and seen.is_misread(self.sought.tenant)
        return not (is_misread or (is_plain and self.sought.found and seen.owner.isalpha()))

    def _is_a_spelling(self, seen: Seen) -> bool:
        subject = seen.entry.subject
        if subject is None:
            return False
        # ["alice"], kept as text, is the subject's too.
        alone = (
            seen.owners[0].text if _ONE_IN_A_LIST.fullmatch(subject) and seen.owners else subject
        )
        if canonical(alone) in self._canonical:
            self.spellings.add(subject)
        return subject in self.spellings

    def _as_owner(self, seen: Seen, terms: list[Term], keys: list[Key]) -> Iterator[Trace]:
        entry = seen.entry
        if entry.owner is None or seen.page.is_child or (entry.name and entry.subject is None):
            return
        stored = as_text(entry.owner) or ", ".join(sorted(each.text for each in seen.owners))
        owner = (stored, entry.subject)
        for term in terms:
            is_taken = term.type == self._around.identifier
            is_named = self._fields and self.ties(term, seen.page, self._fields.subject)
            if self._is_weak(term) and not (is_taken or (is_named and term in self._linked)):
                continue
            # Under the layout {subject}:, the 7 of 3:7 is a chat of user 3.
            is_read = term.strength == Strength.NUMBER and (entry.subject or "").isdigit()
            for text in [entry.subject or ""] if is_read else (e.text for e in seen.owners):
                for match in term.matches(text, is_id=True):
                    # As in Alice <alice@example.org>.
                    if match.how not in ("prose", "quoted") or term.strength >= Strength.DISTINCT:
                        fits = is_taken and text == stored and not entry.name
                        layout = _layout(match) if fits else None
                        yield Trace("owner", None, owner, layout, joined=_joined(term, match))
        if any(is_strong(key) and _holds(stored, key) for key in keys):
            yield Trace("owner", None, owner)

    def _in_name(self, seen: Seen, terms: list[Term], has_owner: bool) -> Iterator[Trace]:
        entry, is_file = seen.entry, seen.page.noun in _NAMED
        name = entry.name or ""
        # What the layout has read is no trace, though the subject may have the tenant's name.
        read = [
            entry.subject if has_owner else None,
            entry.tenant == self.sought.tenant and entry.tenant,
        ]
        start = max((name.find(each) + len(each) for each in read if each), default=0)
        for term in terms if name else ():
            for match in term.matches(name, is_id=True, is_file_name=is_file):
                if len(match.before) < start or match.how == "prose":
                    continue
                # Below someone else's folder, only what is named after the subject alone.
                if has_owner and (match.affixes[0] or not re.match(r"\.|\Z", match.affixes[1])):
                    continue
                in_position = not entry.subject and name.endswith(str(entry.owner))
                in_position &= len(match.before) == len(name) - len(str(entry.owner))
                if self._is_weak(term) and not (in_position or self._is_labelled(term, match)):
                    continue
                # john.doe.md may be john's, but no layout is proposed that would delete it.
                is_sure = term.strength == Strength.UNIQUE or all(map(is_usual, match.affixes))
                layout = _layout(match, is_name=True) if is_sure and not has_owner else None
                joined = _joined(term, match._replace(after=without_extension(match.after)))
                kind: Kind = "value" if is_sure and not has_owner else "name"
                yield Trace(kind, None, None, layout, layout is not None, joined)

    def _by_value(self, seen: Seen, terms: list[Term]) -> Iterator[Trace]:
        for term, leaf, match in self._matches(seen, terms):
            if self._counts(seen, term, leaf, match):
                joined = _joined(term, match)
                layout = _layout(match)
                # Without a layout, a store on this field reaches a composite id by its alias.
                is_an_id = match.how in ("part", "joined") and self._is_tied(seen, term, leaf)
                is_plain = leaf.role == "value" and bool(match.how == "same" or layout or is_an_id)
                is_plain &= term.type == self._around.identifier
                yield Trace("value", leaf.field, None, layout, is_plain, joined)
                if match.how == "same" and term in self._given:
                    self._follow(seen, leaf)
            elif seen.entry.is_common:
                self.mentions += 1
                return

    def _follow(self, seen: Seen, leaf: Leaf) -> None:
        """A table of people that has one of the subject's ids may have others."""
        ids = ids_in(seen.place, seen.entry.values) if seen.page.noun in PLACES else None
        if ids and naming.type_of_id(seen.place, leaf.field):
            self.linked |= ids

    def _by_linked_id(self, seen: Seen, term: Term, has_owner: bool) -> Iterator[Trace]:
        """No mapping is given such an id, so each trace of it is a question about an owner."""
        for each in self._as_owner(seen, [term], []):
            yield each._replace(layout=None, is_linked=True)
        owner = (term.value, term.value)
        if has_owner:
            return
        for each in (*self._in_name(seen, [term], False), *self._by_value(seen, [term])):
            yield Trace("owner", each.field, owner, joined=each.joined, is_linked=True)

    def _counts(self, seen: Seen, term: Term, leaf: Leaf, match: Match) -> bool:
        is_tied = self._is_tied(seen, term, leaf)
        if is_tied and term.strength == Strength.NUMBER and self._counts_its_rows(seen, leaf):
            return False
        leads = match.how == "part" and not match.before and naming.is_conversations(leaf.field)
        if leads or self._is_labelled(term, match) or (is_tied and match.how != "prose"):
            return True
        if self._is_weak(term) or (match.how == "prose" and seen.entry.is_common):
            return False
        if term.strength >= Strength.DISTINCT:
            return True
        is_schema = naming.is_field_name(term.value) if leaf.role == "key" else False
        is_schema |= leaf.role != "key" and naming.is_label(leaf.field)
        is_schema |= seen.page.noun in PLACES and naming.is_label(seen.place)  # roles.name
        is_a_value = match.how != "prose" or match.label in ("name", "id", "login")
        return is_a_value and match.is_exact and not is_schema

    def _counts_its_rows(self, seen: Seen, leaf: Leaf) -> bool:
        """The id 7 in `users` is user 7. In `accounts` it may be the sales tax."""
        if not naming.is_own_id(leaf.field) or leaf.field in seen.page.foreign_keys:
            return False
        is_a_profile = naming.words(seen.place)[-1:] == ("profile",) and not seen.named_owners
        return not (is_a_profile or naming.lists_people(seen.place, seen.entry.values))

    def _in_anothers(self, seen: Seen, terms: list[Term]) -> Iterator[Trace]:
        """The mapping may read the owner from the wrong field, or from only one of two."""
        entry, is_mention = seen.entry, False
        roles = self._fields.by_role() if self._fields and not seen.page.is_child else {}
        is_unseen = not (self.sought.found or entry.place)
        taken = {roles.get(role) for role in ("id", "subject", "tenant")}
        for term, leaf, match in self._matches(seen, terms):
            # Where the kind fixes the owner's field, only a telling name casts doubt on it.
            is_suspect = (
                leaf.field != roles.get("text") if roles else self._is_tied(seen, term, leaf)
            )
            may_own = is_unseen and is_suspect and match.how != "prose"
            if leaf.field in taken or leaf.role == "key":
                continue
            is_whole = match.how == "same" and term.type == self._around.identifier
            label = match.label if entry.place else None
            if match.how != "prose" and naming.is_owners(leaf.field):
                if self._is_tied(seen, term, leaf):
                    is_plain = is_whole and leaf.role == "value"
                    yield Trace("field", leaf.field, None, None, is_plain, _joined(term, match))
            elif label and naming.is_owners(label) and self._is_labelled(term, match):
                yield Trace("field", leaf.field)
            elif may_own and self._counts(seen, term, leaf, match):
                yield Trace("field", leaf.field, None, None, False, _joined(term, match), True)
            is_mention |= not self._is_weak(term) or self._is_tied(seen, term, leaf)
        self.mentions += is_mention

    def _by_key(self, seen: Seen, keys: list[Key]) -> Iterator[Trace]:
        for key in keys:
            for leaf in seen.having(key):
                if not (is_strong(key) or self._is_tied(seen, key, leaf)):
                    continue
                # What the subject's record referred to may well be someone else's.
                if naming.is_generic(leaf.field) and self._names_another(seen):
                    continue
                is_plain = leaf.text == key.value and leaf.role == "value" and bool(key.column)
                yield Trace("key", leaf.field, None, None, is_plain, key=key)
        for key in filter(is_strong, keys) if seen.entry.name else ():
            if _holds(seen.entry.name or "", key):
                yield Trace("key", key=key)

    def _names_another(self, seen: Seen) -> bool:
        return not all(map(self._is_named_in, seen.named_owners))

    def _is_named_in_uncached(self, owner: str) -> bool:
        return any(any(term.matches(owner)) for term in self.terms)

    def _is_its_own(self, seen: Seen, key: Key) -> bool:
        places = (Column(seen.page.place, leaf.field) for leaf in seen.having(key))
        return any(_is_same(key.column, each) for each in places)

    def _has_key(self, seen: Seen, key: Key) -> bool:
        """Whether it is the record's own id, or is in the field that it came from. Else the record
        only refers to it."""
        if seen.owner is not None and self._is_its_own(seen, key):
            return True
        named = key.column.field if key.column and not naming.is_generic(key.column.field) else None
        for leaf in seen.having(key):
            if seen.owner is not None and (leaf.field, leaf.text) == (named, key.value):
                return True
            is_its_id = naming.is_own_id(leaf.field) or leaf.field == seen.page.id_field
            if is_its_id and (is_strong(key) or self.ties(key, seen.page, leaf.field)):
                is_anothers = self._has_owner(seen) and seen.entry.subject not in self.own
                if is_anothers or self._names_another(seen):
                    return True
        return False

    def _matches(self, seen: Seen, terms: list[Term]) -> Iterator[tuple[Term, Leaf, Match]]:
        for term in terms:
            for leaf in seen.leaves:
                for match in term.matches(leaf.text):
                    yield term, leaf, match

    def _is_weak(self, term: Term) -> bool:
        """It counts only where something says what it is."""
        is_foreign = term.type not in (SUBJECT, self._around.identifier)
        return term.strength < (Strength.DISTINCT if is_foreign else Strength.WORD)

    def _is_tied(self, seen: Seen, needle: Term | Key, leaf: Leaf) -> bool:
        is_count = leaf.role == "value" and naming.is_plural(leaf.field)
        return not is_count and self.ties(needle, seen.page, leaf.field)

    def _is_labelled(self, term: Term, match: Match) -> bool:
        is_apart = match.how != "joined" or not match.affixes[1]
        return is_apart and naming.names_a(term.type, "", match.label or "")

    def _note(self, seen: Seen, tenant: str | None, traces: list[Trace]) -> None:
        spot = seen.spot(self.sought.tenant, tenant)
        row = seen.digest if any(each.key for each in traces) else None
        self.wants_peers.update(e.field for e in traces if e.if_no_owner_field or e.joined)
        if len(self.sightings) >= MAX_SIGHTINGS:
            spot, traces, row = spot._replace(place=spot.page), [Trace("value")], None
        ordered = tuple(sorted(set(traces), key=_usefulness))
        self.sightings[Sighting(spot, ordered, row, self._names_another(seen))] += 1


def _terms(names: Iterable[str]) -> list[Term]:
    return list({(each.type, each.value): each for each in map(Term, names)}.values())


def _usefulness(trace: Trace) -> tuple[int, bool, bool, str]:
    """The order in which ways out are proposed: the one that reaches most comes first."""
    is_owners = trace.is_reachable and not trace.layout and naming.is_owners(trace.field or "")
    rank = ["owner", "field", "key", "value", "text", "name"].index(trace.kind)
    if trace.kind == "value" and is_owners:
        rank = 1
    elif trace.kind == "key" and not trace.is_reachable:
        rank = 4
    is_broad = naming.is_conversations(trace.field or "")
    return rank + 10 * trace.is_linked, not trace.is_reachable, not is_broad, repr(trace)


def _joined(term: Term, match: Match) -> tuple[str, tuple[str, str]] | None:
    return (term.value, match.affixes) if match.how == "joined" else None


def _layout(match: Match, *, is_name: bool = False) -> str | None:
    """The narrowest layout that reads the matched text as the subject's."""
    before, after = match.before, match.after
    if not match.is_exact or match.how not in ("same", "part", "joined") or "{" in before + after:
        return None
    if match.how == "joined" and re.search(r"\d", match.affixes[1]):
        return None  # {subject}-1 would reach too little, and {subject}- would reach john-doe-1
    ends = re.match(f"[^{SEPARATORS}]*[{SEPARATORS}]?", after)
    layout = f"{before}{{subject}}{ends[0] if ends else ''}"
    return layout if is_name or layout != "{subject}" else None


def _holds(text: str, key: Key) -> bool:
    return squeezed(key.value) in squeezed(text)


def _is_same(one: Column | None, other: Column) -> bool:
    def bare(column: Column) -> tuple[str, str]:
        return bare_table(column.table), column.field.lower()

    return one is not None and bare(one) == bare(other)


def bare_table(table: str) -> str:
    """A table may be spelt with its schema or without, in quotes or in another case."""
    return table.rpartition(".")[2].strip('"').lower()
