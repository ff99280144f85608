"""Finds keys, tokens and passwords."""

from policies.findings import Finding
from policies.redaction.fields import find_in_fields
from policies.redaction.reading import find_as_read
from policies.secrets.formats import known_formats
from policies.secrets.labelled import has_label, labelled_secrets


def find_secrets(text: str) -> list[Finding]:
    return find_as_read(text, _find)


def _find(text: str) -> list[Finding]:
    labelled = _labelled(text) + find_in_fields(text, _labelled) if has_label(text) else []
    # A value that both find is named after its issuer.
    names = {(each.start, each.end): each.type for each in labelled}
    names.update(((start, end), name) for start, end, name in known_formats(text))
    return [Finding(start, end, "secret", name) for (start, end), name in names.items()]


def _labelled(text: str) -> list[Finding]:
    return [Finding(start, end, "secret", name) for start, end, name in labelled_secrets(text)]
