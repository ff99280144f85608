"""Feeds one pass over a store to the tallies of all the cases that wait on it. No I/O."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from erase import residue
from erase.crosscheck import naming
from erase.crosscheck.keys import is_strong
from erase.crosscheck.leaves import leaves_of
from erase.crosscheck.sieve import Cells, Sieve
from erase.crosscheck.sought import Key, Sought, Surroundings
from erase.crosscheck.tally import Needle, Seen, Tally
from erase.crosscheck.terms import Strength, Term
from stores.identifiers import SUBJECT
from stores.pages import Entry, Page, Unread
from stores.rows import as_text

# Owners are sampled: all of the first records, and a few of each later page.
FIRST_OWNERS, OWNERS_PER_PAGE, MAX_OWNERS = 2000, 8, 20_000
PEERS_PER_PAGE = 200

Item = tuple[Tally, Needle]


@dataclass
class _Weak:
    """Values that turn up anywhere by chance, and count in the same fields."""

    example: tuple[Tally, Term | Key]
    clues: list[bytes]  # words without which no text can name such a field
    sieve: Sieve[Item] = field(default_factory=Sieve)


class Matcher:
    def __init__(self, sought: Sequence[Sought], around: Surroundings) -> None:
        self.around = around
        self.tallies = [Tally(each, around) for each in sought]
        self.unread: list[Unread] = []
        self.records = 0
        self.places: dict[str, set[str]] = defaultdict(set)  # by noun
        self._sampled = 0
        self._sieve, self._in_binary, self._texts = Sieve[Item](), Sieve[Item](), Sieve[Item]()
        self._weak: dict[object, _Weak] = {}
        for tally in self.tallies:
            self._add(tally)

    def read(self, page: Page | Unread) -> None:
        if isinstance(page, Unread):
            self.unread.append(page)
            return
        self.records += len(page)
        if page.noun in ("table", "collection"):
            self.places[page.noun].add(page.place)
        if page.is_mapped and not page.is_child:
            self._sample_owners(page)
        picked: dict[int, dict[Tally, set[Needle]]] = defaultdict(lambda: defaultdict(set))
        for name, column in page.columns.items():
            for position, (tally, needle) in self._sift(page, name, Cells(column)):
                picked[position][tally].add(needle)
        positions = sorted(picked)
        for position, entry in zip(positions, page.entries(positions), strict=True):
            seen = Seen(page, entry)
            for tally, needles in picked[position].items():
                tally.see(seen, needles)
        if fields := {name for tally in self.tallies for name in tally.wants_peers}:
            self._sample_peers(page, fields)

    def _add(self, tally: Tally) -> None:
        for term in tally.terms:
            if term.strength == Strength.NUMBER:
                words = naming.PEOPLE if term.type == SUBJECT else naming.words(term.type)[-1:]
                weak = self._weak_like((tally, term), term.type, [*words, self._owner_word()])
                weak.add_term(term, (tally, term))
            else:
                self._sieve.add_term(term, (tally, term))
                self._in_binary.add_binary_uuid(term, (tally, term))
        for key in tally.sought.keys:
            if is_strong(key):
                self._sieve.add_term(Term(key.value), (tally, key))
            elif key.column:
                weak = self._weak_like((tally, key), key.column, [naming.thing_of(key.column)])
                weak.add_term(Term(key.value), (tally, key))
        for text in tally.sought.texts:
            self._texts.add(residue.bare(text)[-32:], (tally, text))

    def _weak_like(
        self, example: tuple[Tally, Term | Key], kind: object, clues: Sequence[str | None]
    ) -> Sieve[Item]:
        if kind not in self._weak:
            self._weak[kind] = _Weak(example, [each.encode() for each in clues if each])
        return self._weak[kind].sieve

    def _owner_word(self) -> str | None:
        fields = self.around.coverage.fields
        return naming.refers_to("", fields.subject) if fields else None

    def _sift(self, page: Page, name: str, cells: Cells) -> Iterator[tuple[int, Item]]:
        yield from self._sieve.sift(cells)
        if not cells.is_ascii:
            yield from self._in_binary.sift(cells)
        for weak in self._weak.values():
            tally, example = weak.example
            if not name or self._is_owners(page, name) or tally.ties(example, page, name):
                yield from weak.sieve.sift(cells)
            elif clues := [each for each in weak.clues if each in cells.words]:
                for position, item in weak.sieve.sift(cells):
                    if any(each in cells[position].lower() for each in clues):
                        yield position, item
        # What a record with an owner says is that owner's. Those with none need the closer look.
        if not page.is_mapped or not name:
            for position, (tally, text) in self._texts.sift(cells):
                assert isinstance(text, bytes)
                if residue.is_in(text, cells[position]):
                    yield position, (tally, text)

    def _is_owners(self, page: Page, column: str) -> bool:
        fields = self.around.coverage.fields
        return page.is_mapped and fields is not None and fields.subject.split(".")[0] == column

    def _sample_owners(self, page: Page) -> None:
        if sum(map(len, self.around.owners.values())) >= MAX_OWNERS:
            return
        wanted = max(FIRST_OWNERS - self._sampled, OWNERS_PER_PAGE)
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
