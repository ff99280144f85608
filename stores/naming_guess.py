"""Guesses how an application names what is one person's, from some of the names. No I/O."""

import re
from collections.abc import Iterable
from itertools import islice

from stores.identifiers import EMAIL_PATTERN
from stores.naming import SUBJECT

SAMPLE_SIZE = 1000
_FRAME = re.compile(
    r"(?:[^@]*?[-_:/.])??(?:u|user|customer|member|person|subject)s?[-_:/.](?=.)", re.IGNORECASE
)


def guess_template(names: Iterable[str]) -> str | None:
    """A bare name is never taken for a person's: what `support` holds of the subject would then
    count as someone else's. Nor is one of several templates chosen, as each may be a tenant's."""
    templates = set(filter(None, map(_template, islice(names, SAMPLE_SIZE))))
    return templates.pop() if len(templates) == 1 else None


def unnamed(key: str) -> str:
    """What to add where there is no guess."""
    example = f'{key} = "user-{SUBJECT}" or {key} = "{SUBJECT}"'
    return f"the names do not show whose each is; add a block with their form, such as {example}"


def _template(name: str) -> str | None:
    if framed := _FRAME.match(name):
        return framed[0] + SUBJECT
    return SUBJECT if EMAIL_PATTERN.fullmatch(name) else None
