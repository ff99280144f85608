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
from collections.abc import Collection, Iterator
from functools import cached_property

from erase.crosscheck import naming
from erase.crosscheck.hits import Kind
from erase.crosscheck.keys import is_strong
from erase.crosscheck.leaves import Leaf, leaves_of
from erase.crosscheck.sought import Key, Sighting, Sought, Spot, Surroundings, Trace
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


class Seen:
    """An entry that the sieve has picked, decoded once for all cases."""

    def __init__(self, page: Page, entry: Entry) -> None:
        self.page, self.entry = page, entry
        self.place = entry.place or page.place
        # A row whose owner does not fit the layout still has one.
        self.owner = entry.subject or (None if entry.place else as_text(entry.owner))

    @cached_property
    def leaves(self) -> list[Leaf]:
        return leaves_of(self.entry.values)

    @cached_property
    def owners(self) -> list[Leaf]:
        """More than one if the owner is a list."""
        return [each for each in leaves_of({"": self.entry.owner}) if each.role != "key"]


class Tally:
    def __init__(self, sought: Sought, around: Surroundings) -> None:
        self.sought, self._around, self._fields = sought, around, around.coverage.fields
        self.terms = list({(t.type, t.value): t for t in map(Term, sought.names)}.values())
        own = [value_of(each) for each in sought.names if type_of(each) == around.identifier]
        self.own, self._canonical = set(own), set(map(canonical, own))
        self.sightings = Counter[Sighting]()
        self.spellings: set[str] = set()
        self.live_keys: set[Key] = set()
        self.own_entries = self.mentions = 0
        self.wants_peers: set[str | None] = set()  # fields whose other values a trace depends on

    def see(self, seen: Seen, needles: Collection[Needle]) -> None:
        entry, page = seen.entry, seen.page
        terms = [each for each in needles if isinstance(each, Term)]
        keys = [each for each in needles if isinstance(each, Key)]
        tenant = self._other_tenant(seen)
        is_own = not tenant and entry.subject in self.own
        if seen.owner is not None and not (is_own and self.sought.dry_run):
            self.live_keys.update(key for key in keys if self._has_key(seen, key))
        if tenant and seen.owner is not None:
            return
        if is_own or (self.sought.dry_run and self._goes_another_way(entry)):
            self.own_entries += is_own
            return
        if not tenant and self._is_a_spelling(seen):
            return
        has_owner = self._has_owner(seen)
        traces = [*self._as_owner(seen, terms, keys), *self._in_name(seen, terms, has_owner)]
        if has_owner:
            traces += self._in_anothers(seen, terms)
            if page.is_child:
                traces += (t._replace(in_owned=True) for t in self._by_key(seen, keys))
        else:
            traces += self._by_value(seen, terms)
            traces += self._by_key(seen, keys)
            traces += (Trace("text", text=each) for each in needles if isinstance(each, bytes))
        if traces:
            self._note(seen, tenant, traces)

    def ties(self, needle: Term | Key, page: Page, field: str) -> bool:
        """Whether a field is known to hold such values, by a foreign key or by its name."""
        target, mapped = page.foreign_keys.get(field), self._around.coverage.tables
        if isinstance(needle, Key):
            column = needle.column or Column("", "")
            return _is_same(target, column) or naming.holds_key(column, page.place, field)
        if self._fields and mapped and needle.type == self._around.identifier:
            owner = Column(mapped[0], self._fields.subject)
            if _is_same(target, owner) or naming.holds_key(owner, page.place, field):
                return True
        return naming.names_a(needle.type, page.place, field)

    def _goes_another_way(self, entry: Entry) -> bool:
        return any(t in (self.sought.tenant, None) and s in self.own for t, s in entry.also)

    def _other_tenant(self, seen: Seen) -> str | None:
        entry, ours, known = seen.entry, self.sought.tenant, self._around.tenants
        if entry.tenant == ours:
            return None
        if entry.tenant and not (entry.place and self._is_misread(entry)):
            return entry.tenant
        if seen.page.is_mapped and seen.owner is not None and not entry.place:
            return None
        parts = set(re.split(f"[{SEPARATORS}]", entry.place or ""))
        said = {each.text for each in seen.leaves if self._says_tenant(each)}
        named = said | parts.intersection(known)
        return min(named) if named and ours not in said | parts else None

    def _is_misread(self, entry: Entry) -> bool:
        """In backup/acme/alice, the layout takes backup for the tenant and acme for the subject."""
        if entry.tenant in self._around.tenants:
            return False
        return entry.subject == self.sought.tenant or naming.is_nobody(entry.tenant or "")

    def _says_tenant(self, leaf: Leaf) -> bool:
        mapped = self._fields and self._fields.tenant
        if mapped and naming.last_words(leaf.field) == naming.last_words(mapped):
            return leaf.role == "value"
        return leaf.text in self._around.tenants and naming.is_tenants(leaf.field)

    def _has_owner(self, seen: Seen) -> bool:
        entry = seen.entry
        if seen.owner is None or naming.is_nobody(seen.owner):
            return False
        if not entry.place:
            return True
        # Among people who are known by UUIDs or addresses, a plainly named folder is nobody's.
        is_plain = self.own and all("name" not in shapes_of(each) for each in self.own)
        is_misread = entry.tenant and self._is_misread(entry)
        return not (is_misread or (is_plain and self.sought.found and seen.owner.isalpha()))

    def _is_a_spelling(self, seen: Seen) -> bool:
        subject = seen.entry.subject
        if subject is None:
            return False
        # ["alice"], kept as text, is the subject's too.
        alone = seen.owners[0].text if len(seen.owners) == 1 and subject[:1] == "[" else subject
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
            if term.type != self._around.identifier and term.strength < Strength.DISTINCT:
                continue
            # Under the layout {subject}:, the 7 of 3:7 is a chat of user 3.
            is_read = term.strength == Strength.NUMBER and (entry.subject or "").isdigit()
            for text in [entry.subject or ""] if is_read else (e.text for e in seen.owners):
                for match in term.matches(text, is_id=True):
                    if match.how not in ("prose", "quoted"):
                        layout = _layout(match) if text == stored and not entry.name else None
                        joined = _joined(term, match)
                        yield Trace("owner", None, owner, layout, joined=joined)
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
                layout = _layout(match, is_name=True) if is_sure else None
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
            elif seen.entry.is_common:
                self.mentions += 1
                return

    def _counts(self, seen: Seen, term: Term, leaf: Leaf, match: Match) -> bool:
        is_tied = self._is_tied(seen, term, leaf)
        if self._is_labelled(term, match) or (is_tied and match.how != "prose"):
            return True
        if self._is_weak(term) or (match.how == "prose" and seen.entry.is_common):
            return False
        if term.strength >= Strength.DISTINCT:
            return True
        is_schema = naming.is_field_name(term.value) if leaf.role == "key" else False
        is_schema |= leaf.role != "key" and naming.is_label(leaf.field)
        return match.how != "prose" and match.is_exact and not is_schema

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
                yield Trace("field", leaf.field, None, None, is_whole, _joined(term, match), True)
            is_mention |= not self._is_weak(term) or self._is_tied(seen, term, leaf)
        self.mentions += is_mention

    def _by_key(self, seen: Seen, keys: list[Key]) -> Iterator[Trace]:
        for key in keys:
            for leaf in seen.leaves:
                is_whole = canonical(leaf.text) == canonical(key.value)
                if is_strong(key) and not (is_whole or _holds(leaf.text, key)):
                    continue
                if not is_strong(key) and not (is_whole and self._is_tied(seen, key, leaf)):
                    continue
                # What the subject's record referred to may well be someone else's.
                if (is_anothers := self._names_another(seen)) and naming.is_generic(leaf.field):
                    continue
                is_plain = leaf.text == key.value and leaf.role == "value" and bool(key.column)
                yield Trace(
                    "key", leaf.field, None, None, is_plain, key=key, names_another=is_anothers
                )
        for key in filter(is_strong, keys) if seen.entry.name else ():
            if _holds(seen.entry.name or "", key):
                yield Trace("key", key=key)

    def _names_another(self, seen: Seen) -> bool:
        owners = [e.text for e in seen.leaves if e.role == "value" and naming.is_owners(e.field)]
        return any(not naming.is_nobody(e) and canonical(e) not in self._canonical for e in owners)

    def _has_key(self, seen: Seen, key: Key) -> bool:
        """Whether the record has it in the field that it came from. Else it only refers to it."""
        if key.column is None:
            return False
        is_its_table = _is_same(Column(seen.page.place, ""), Column(key.column.table, ""))
        has_it = any(e.field == key.column.field and e.text == key.value for e in seen.leaves)
        return has_it and (is_its_table or not naming.is_generic(key.column.field))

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
        page, entry = seen.page, seen.entry
        says_ours = (e for e in seen.leaves if e.text == self.sought.tenant)
        tenant_field = next((e.field for e in says_ours if naming.is_tenants(e.field)), None)
        if tenant and tenant != entry.tenant:
            return  # it says so itself
        where = (page.noun, seen.place, page.place, page.is_mapped, page.is_child, page.id_field)
        spot, row = Spot(*where, tenant_field, tenant), None
        if any(each.key for each in traces):
            row = self.sought.digest(ascii([entry.place, sorted(entry.values.items())]).encode())
        self.wants_peers.update(e.field for e in traces if e.if_no_owner_field or e.joined)
        if len(self.sightings) >= MAX_SIGHTINGS:
            spot, traces, row = spot._replace(place=page.place), [Trace("value")], None
        self.sightings[Sighting(spot, tuple(sorted(set(traces), key=_usefulness)), row)] += 1


def _usefulness(trace: Trace) -> tuple[int, bool, bool, str]:
    """The order in which ways out are proposed: the one that reaches most comes first."""
    is_owners = trace.is_reachable and not trace.layout and naming.is_owners(trace.field or "")
    rank = ["owner", "field", "key", "value", "text", "name"].index(trace.kind)
    if trace.kind == "value" and is_owners:
        rank = 1
    elif trace.kind == "key" and not trace.is_reachable:
        rank = 4
    is_broad = naming.refers_to("", trace.field or "") in naming.CONVERSATIONS
    return rank, not trace.is_reachable, not is_broad, repr(trace)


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
    return key.value.lower().replace("-", "") in text.lower().replace("-", "")


def _is_same(one: Column | None, other: Column) -> bool:
    """A table may be spelt with its schema or without, in quotes or in another case."""

    def bare(column: Column) -> tuple[str, str]:
        return column.table.rpartition(".")[2].strip('"').lower(), column.field.lower()

    return one is not None and bare(one) == bare(other)
