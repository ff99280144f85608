"""Splits each run of digits among cards, SSNs and phone numbers."""

import re
from collections.abc import Iterator

from policies.pii import context, presidio
from policies.pii.candidates import NUMBER, Span, without_times_and_ids
from policies.pii.cards import cards
from policies.pii.phones import phones

_SSN = re.compile(r"(?<!\d)\d{3}([ .-]?)\d\d([ .-]?)\d{4}(?!\d)")
_ALONE = re.compile(r"(?<!\d ).{11}(?! \d)")


def numbers(text: str) -> Iterator[tuple[int, int, str]]:
    text = without_times_and_ids(text)
    for run in NUMBER.finditer(text):
        taken = [(*span, "CREDIT_CARD") for span in cards(text, *run.span())]
        taken += [(*span, "US_SSN") for span in _ssns(text, *run.span())]
        yield from taken
        position = run.start()
        for start, end, _ in [*sorted(taken), (run.end(), run.end(), "")]:
            if position < start:
                yield from ((*span, "PHONE_NUMBER") for span in phones(text, position, start))
            position = max(position, end)


def _ssns(text: str, start: int, end: int) -> Iterator[Span]:
    for match in _SSN.finditer(text, start, end):
        if context.SSN.precedes(text, match.start()):
            yield match.span()
        elif match[1] and match[1] == match[2]:
            if context.is_glued(text, *match.span()) or context.ORDER.precedes(text, match.start()):
                continue
            dashed = match[1] == "-"  # even the well-known samples, which Presidio lets pass
            if dashed or (_ALONE.match(text, match.start()) and presidio.is_ssn(match[0])):
                yield match.span()
