"""Feeds one pass over a store to the tallies of all the cases that wait on it. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from erase import residue
from erase.crosscheck import naming
from erase.crosscheck.keys import is_strong
from erase.crosscheck.leaves import leaves_of
from erase.crosscheck.seen import Seen
from erase.crosscheck.sieve import Guard, Haystack, Sieve
from erase.crosscheck.sought import PLACES, Key, Sought, Surroundings
from erase.crosscheck.tally import Needle, Tally
from erase.crosscheck.terms import Strength, Term
from stores.identifiers import SUBJECT
from stores.pages import NAMES, Cells, Entry, Page, Unread, page_of
from stores.rows import as_text

# Owners are sampled: all of the first records, and then some of every so many.
FIRST_OWNERS, LATER_OWNERS, RECORDS_BETWEEN, MAX_OWNERS = 2000, 50, 50_000, 20_000
PEERS_PER_PAGE = 200
# An id that is picked more often is a common word. Its mentions are then no longer counted.
MAX_PICKS = 1000

Item = tuple[Tally, Needle]


@dataclass
class _Weak:
    """Values that turn up anywhere by chance, and count in the same fields."""

    example: tuple[Tally, Term | Key]
    labels: list[str] | None  # what text calls such a field. None for words, which need no label
    values: set[str] = field(default_factory=set)
    sieve: Sieve[Item] = field(default_factory=Sieve)

    def may_fill(self, page: Page, name: str) -> bool:
        """Whether a column's name says that such a value may be all of a cell, or lie in it."""
        tally, needle = self.example
        if isinstance(needle, Key):
            is_akin = bool(needle.column and needle.column.field == name and page.is_mapped)
        else:
            is_akin = not page.is_mapped and naming.is_conversations(name)
        is_labelled = not set(self.labels or ()).isdisjoint(naming.last_words(name)[-1:])
        return is_akin or is_labelled or tally.ties(needle, page, name)

    def sift_text(self, column: Haystack) -> Iterator[tuple[int, Item]]:
        """For a column whose name does not say that it holds them."""
        if self.labels and len(self.labels) == 1 and self.labels[0].encode() not in column.words:
            return
        if positions := self._guard.positions(column):
            some = Haystack(Cells.of([column.cells[at] for at in positions]))
            yield from ((positions[at], item) for at, item in self.sieve.sift(some))

    @cached_property
    def _guard(self) -> Guard:
        if self.labels is None:
            return Guard.outside_sentences(self.values)
        return Guard.after_a_label(self.labels, self.values)


class Matcher:
    def __init__(self, sought: Sequence[Sought], around: Surroundings) -> None:
        self.around = around
        self.tallies = [Tally(each, around) for each in sought]
        self.unread: list[Unread] = []
        self.records = 0
        self._sampled = self._sampled_at = 0
        self._picks = Counter[Needle]()  # of words and texts
        self._prepare()

    def read(self, page: Page | Unread) -> None:
        if isinstance(page, Unread):
            self.unread.append(page)
            return
        self.records += len(page)
        if page.noun in PLACES and page.place not in self.around.places[page.noun]:
            self.around.places[page.noun].add(page.place)
            if not page.is_mapped:  # an application may keep a table for each person
                named = [Entry({}, name=page.place)]
                self._search(page_of(page.noun, page.place, named, [b""]))
        if page.is_mapped and not page.is_child:
            self._sample_owners(page)
        self._search(page)

    def _search(self, page: Page) -> None:
        picked: dict[int, dict[Tally, set[Needle]]] = defaultdict(lambda: defaultdict(set))
        for name, cells in page.columns.items():
            for position, (tally, needle) in self._sift(page, name, Haystack(cells)):
                picked[position][tally].add(needle)
        positions = sorted(picked)
        for position, entry in zip(positions, page.entries(positions), strict=True):
            if entry.tenant and entry.subject and page.is_mapped and not entry.place:
                self.around.owners.setdefault(entry.tenant, {})  # the sample may have missed it
            seen = Seen(page, entry, self.around)
            for tally, needles in picked[position].items():
                tally.see(seen, needles)
                self._picks.update(self._counted & needles)
        if fields := {name for tally in self.tallies for name in tally.wants_peers}:
            self._sample_peers(page, fields)
        if any(count > MAX_PICKS and each in self._counted for each, count in self._picks.items()):
            self._prepare()

    def _prepare(self) -> None:
        # Texts are sought only where no owner is mapped: what an owned record says is its owner's.
        self._sieve, self._with_texts = Sieve[Item](), Sieve[Item]()
        self._in_binary, self._weak = Sieve[Item](), dict[object, _Weak]()
        self._counted = set[Needle]()
        for tally in self.tallies:
            for term in tally.terms:
                self._add_term(tally, term)
            for key in (*tally.sought.keys, *tally.sought.watched):
                if is_strong(key):
                    self._add_strong(Term(key.value), (tally, key))
                elif key.column:
                    labels = [*filter(None, [naming.thing_of(key.column)])]
                    self._add_weak(key.column, labels, Term(key.value), (tally, key))
            # A text that was found so often is either a copy or everyone's, and needs no more.
            texts = [each for each in tally.sought.texts if self._picks[each] <= MAX_PICKS]
            self._counted.update(texts)
            for text in texts:
                self._with_texts.add(residue.bare(text), (tally, text))

    def _add_term(self, tally: Tally, term: Term) -> None:
        fields = self.around.coverage.fields
        if term.strength == Strength.NUMBER:
            labels = naming.PEOPLE if term.type == SUBJECT else naming.words(term.type)[-1:]
            mapped = [fields.subject.rpartition(".")[2]] if fields else []
            self._add_weak(term.type, [*labels, *mapped], term, (tally, term))
        elif self._picks[term] > MAX_PICKS:
            self._add_weak(("words", term.type), None, term, (tally, term))
        else:
            self._add_strong(term, (tally, term))
            if term.strength == Strength.WORD and term.value.isascii() and term.value.isalnum():
                self._counted.add(term)

    def _add_strong(self, term: Term, item: Item) -> None:
        for sieve in (self._sieve, self._with_texts):
            sieve.add_term(term, item, is_identifier=item[1] is term)
        self._in_binary.add_binary_uuid(term, item)

    def _add_weak(
        self, kind: object, labels: list[str] | None, term: Term, item: tuple[Tally, Term | Key]
    ) -> None:
        weak = self._weak.get(kind) or self._weak.setdefault(kind, _Weak(item, labels))
        weak.values.add(term.value)
        weak.sieve.add_term(term, item, is_identifier=item[1] is term)

    def _sift(self, page: Page, name: str, column: Haystack) -> Iterator[tuple[int, Item]]:
        sieve = self._sieve if page.is_mapped and name else self._with_texts
        for position, (tally, needle) in sieve.sift(column):
            if not isinstance(needle, bytes) or residue.is_in(needle, column.cells[position]):
                yield position, (tally, needle)
        if not column.raw.isascii():
            yield from self._in_binary.sift(column)
        for weak in self._weak.values():
            is_tied = name == NAMES or self._is_owners(page, name) or weak.may_fill(page, name)
            yield from weak.sieve.sift(column) if is_tied else weak.sift_text(column)

    def _is_owners(self, page: Page, column: str) -> bool:
        fields = self.around.coverage.fields
        return page.is_mapped and fields is not None and fields.subject == column

    def _sample_owners(self, page: Page) -> None:
        is_due = self._sampled < FIRST_OWNERS or self.records >= self._sampled_at + RECORDS_BETWEEN
        if not is_due or sum(map(len, self.around.owners.values())) >= MAX_OWNERS:
            return
        wanted, self._sampled_at = max(FIRST_OWNERS - self._sampled, LATER_OWNERS), self.records
        for entry in _spread(page, wanted):
            if stored := as_text(entry.owner):
                self._sampled += 1
                if entry.subject or not entry.name:
                    self.around.owners[entry.tenant][stored] = entry.subject or stored

    def _sample_peers(self, page: Page, fields: set[str | None]) -> None:
        for tally in self.tallies:
            tally.wants_peers.clear()
        for entry in _spread(page, PEERS_PER_PAGE):
            named = [(None, entry.name)] if entry.name else []
            for name, text in [*named, *(each[:2] for each in leaves_of(entry.values))]:
                if name in fields and len(peers := self.around.peers[page.place, name]) < 2000:
                    peers.add(text[:256])


def _spread(page: Page, count: int) -> Iterator[Entry]:
    return iter(page.entries(range(0, len(page), max(len(page) // count, 1))))
