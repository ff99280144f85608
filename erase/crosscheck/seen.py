"""An entry that the sieve has picked, decoded once for all cases. No I/O."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from erase.crosscheck import naming
from erase.crosscheck.keys import is_strong
from erase.crosscheck.leaves import Leaf, leaves_of
from erase.crosscheck.sought import Key, Spot, Surroundings
from erase.crosscheck.terms import SEPARATORS, shapes_of
from stores.identifiers import canonical
from stores.pages import Entry, Page
from stores.rows import as_text


class Seen:
    def __init__(self, page: Page, entry: Entry, around: Surroundings) -> None:
        self.page, self.entry, self._around = page, entry, around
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

    @cached_property
    def named_owners(self) -> list[str]:
        """Whose its own fields say that it is, whatever the mapping says."""
        values = [e for e in self.leaves if e.role == "value" and not naming.is_nobody(e.text)]
        writers = (e.text for e in values if naming.is_writers(e.field))
        owners = [e.text for e in values if naming.is_owners(e.field)]
        return owners or [each for each in writers if not naming.is_a_role(each)]

    @cached_property
    def digest(self) -> str:
        content = ascii([self.entry.place, sorted(self.entry.values.items())])
        return hashlib.sha256(content.encode()).hexdigest()[:32]

    def having(self, key: Key) -> list[Leaf]:
        """The leaves that are this key, or else hold it."""
        whole = self._by_text.get(canonical(key.value), [])
        if whole or not is_strong(key):
            return whole
        wanted = squeezed(key.value)
        return [leaf for leaf, text in self._squeezed if wanted in text]

    def other_tenant(self, ours: str) -> str | None:
        entry = self.entry
        if entry.tenant == ours:
            return None
        if entry.tenant and not (entry.place and self.is_misread(ours)):
            return entry.tenant
        if self.page.is_mapped and self.owner is not None and not entry.place:
            return None
        said = {each.text for each in self._tenant_leaves()}
        named = {*filter(self._around.knows, said), *self._parts.intersection(self._around.tenants)}
        # The very field that the mapping reads can name one that nothing else has shown.
        fields = self._around.coverage.fields
        mapped = as_text(entry.values.get(fields.tenant)) if fields and fields.tenant else None
        named |= {mapped} if mapped and shapes_of(mapped) == shapes_of(ours) else set()
        return min(named) if named and ours not in said | self._parts else None

    def is_misread(self, ours: str) -> bool:
        """In backup/acme/alice, the layout takes backup for the tenant and acme for the subject."""
        if self.entry.tenant in self._around.tenants:
            return False
        return self.entry.subject == ours or naming.is_nobody(self.entry.tenant or "")

    def spot(self, ours: str, other_tenant: str | None) -> Spot:
        page, fields = self.page, self._around.coverage.fields
        said = list(self._tenant_leaves())
        tenant_field = next((e.field for e in said if e.text == ours), None)
        is_mapped_to_us = self.entry.tenant == ours and not page.is_child
        names = (*self.entry.values, *(each.field for each in self.leaves))
        source = fields and fields.source and naming.last_words(fields.source)
        return Spot(
            page.noun,
            self.place,
            page.place,
            page.is_mapped,
            page.is_child,
            page.id_field,
            tenant_field,
            next((each for each in names if naming.last_words(each) == source), None),
            page.is_read_only,
            bool(tenant_field or is_mapped_to_us or ours in self._parts),
            other_tenant or (None if tenant_field else next((e.text for e in said), None)),
        )

    def _tenant_leaves(self) -> Iterator[Leaf]:
        fields = self._around.coverage.fields
        mapped = naming.refers_to("", fields.tenant) if fields and fields.tenant else None
        for leaf in self.leaves:
            is_like_the_mapped = mapped and naming.refers_to("", leaf.field) == mapped
            if leaf.role != "key" and (is_like_the_mapped or naming.is_tenants(leaf.field)):
                yield leaf

    @cached_property
    def _parts(self) -> set[str]:
        return set(re.split(f"[{SEPARATORS}]", self.entry.place or ""))

    @cached_property
    def _by_text(self) -> dict[str, list[Leaf]]:
        found = defaultdict(list)
        for leaf in self.leaves:
            found[canonical(leaf.text)].append(leaf)
        return found

    @cached_property
    def _squeezed(self) -> list[tuple[Leaf, str]]:
        return [(leaf, squeezed(leaf.text)) for leaf in self.leaves]


def squeezed(text: str) -> str:
    """A UUID is the same in either case, and without its hyphens."""
    return text.lower().replace("-", "")
