"""The detector of personal data. Presidio is imported when a text first needs it."""

import threading
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from policies.findings import Finding
from policies.pii.candidates import has_candidate
from policies.redaction.fields import find_in_fields
from policies.redaction.reading import find_as_read

if TYPE_CHECKING:
    from policies.pii.names import NameFinder

CONTACT_TYPES = frozenset({"EMAIL_ADDRESS", "PHONE_NUMBER"})

_WARM_UP = "a@example.org +44 20 7946 0958 GB82WEST12345698765432"
_loading = threading.RLock()  # threads that import spaCy together can deadlock


class PiiDetector:
    def __init__(self, spacy_model: str | None = None) -> None:
        """`spacy_model` is the name of an installed model, or its folder."""
        self._spacy_model = spacy_model
        self._names: NameFinder | None = None
        self._loaded = False

    def load(self) -> None:
        """Raises ValueError if the spaCy model cannot be used."""
        if self._loaded:
            return
        with _loading:
            if self._loaded:
                return
            list(_structured(_WARM_UP))
            if self._spacy_model is not None:
                from policies.pii.names import NameFinder

                self._names = NameFinder(self._spacy_model)
            self._loaded = True

    def find(self, text: str, *, names: bool = False) -> list[Finding]:
        if names and self._spacy_model is None:
            raise ValueError("finding names and places needs a spaCy model, and none is set")
        return find_as_read(text, lambda read: self._find(read, names))

    def _find(self, text: str, names: bool) -> list[Finding]:
        if not names and not has_candidate(text):
            return []
        self.load()
        found = _findings(_structured(text))
        found += find_in_fields(text, lambda fields: _findings(_structured(fields)))
        if names and self._names:
            found += _findings(self._names.find(text))
        return found


def _findings(spans: Iterable[tuple[int, int, str]]) -> list[Finding]:
    return [Finding(start, end, "pii", name) for start, end, name in spans]


def _structured(text: str) -> Iterator[tuple[int, int, str]]:
    from policies.pii import addresses, numbers

    yield from ((*span, "EMAIL_ADDRESS") for span in addresses.emails(text))
    # The digits of an IBAN or an IP address are not also a card or a phone number.
    rest = list(text)
    for name, find in (("IBAN_CODE", addresses.ibans), ("IP_ADDRESS", addresses.ip_addresses)):
        for start, end in find(text):
            rest[start:end] = ";" * (end - start)
            yield start, end, name
    yield from numbers.numbers("".join(rest))
