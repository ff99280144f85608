"""Finds keys, tokens and passwords."""

from collections.abc import Iterator

from policies.findings import Finding
from policies.redaction.reading import find_as_read
from policies.secrets.formats import known_formats
from policies.secrets.labelled import labelled_secrets


def find_secrets(text: str) -> list[Finding]:
    return find_as_read(text, _find)


def _find(text: str) -> Iterator[Finding]:
    known = {(start, end): name for start, end, name in known_formats(text)}
    labelled = {(start, end): name for start, end, name in labelled_secrets(text)}
    # A value that both find is named after its issuer.
    for (start, end), name in (labelled | known).items():
        yield Finding(start, end, "secret", name)
