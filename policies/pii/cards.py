"""Payment cards: a scheme's range and length, a usual grouping, and Presidio's Luhn check."""

import re
from collections.abc import Iterator
from functools import cache

from policies.pii import context, presidio
from policies.pii.candidates import EPOCH, Span

_RANGES = re.compile(
    r"4\d{12,18}|5[1-5]\d{14}"  # Visa, Mastercard
    r"|(?:22[2-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}|220\d{13,16}"  # Mastercard 2-series, Mir
    r"|3\d{13,18}|(?:2131|1\d{3})\d{11}"  # Amex, Diners, JCB, UATP
    r"|(?:5[06-9]|6\d)\d{10,17}"  # Maestro, Discover, UnionPay, RuPay, Elo, Verve
    r"|(?:8[12]\d\d|8600|9112|9704|9792|9860)\d{12,15}"  # UnionPay, RuPay, national schemes
)
_GAP = r"(?:[./_-]|\s{1,4}|\s-\s)"
# They look ahead, so that a card is also found among other groups of digits.
_GROUPINGS = [
    re.compile(rf"(?<!\d)(?=({_GAP.join(groups.split())})(?!\d))")
    for groups in (
        r"\d{12,19}",
        rf"(?<!\d{{4}}[\s-])\d{{4}} \d{{4}} \d{{4,7}}(?!{_GAP}\d{{4}})",
        r"\d{4} \d{4} \d{4} \d{1,7}",
        r"\d{4} \d{4} \d{4} \d{4} \d{1,3}",
        r"\d{4} \d{5,6} \d{4,6}",
        r"\d{4} \d{3} \d{3} \d{3}",
        r"\d{6} \d{13}",
        r"\d{8} \d{8}",
    )
]
_ANY_GROUPING = re.compile(rf"\d(?:{_GAP}?\d){{11,18}}")
_EXPIRY = re.compile(r"[_-]\d\d[/_-]\d\d")
# A magnetic stripe goes on with the holder's name, the expiry date and the card's check values.
_REST_OF_TRACK = re.compile(r"\^[^^\n\"]{0,26}\^\d*+|[=D]\d\d(?:0[1-9]|1[0-2])\d{3,}+(?![A-Za-z])")
_NOT_DIGIT = re.compile(r"\D")
_FEWEST_DIGITS = 12


def cards(text: str, start: int, end: int) -> Iterator[Span]:
    """Those in one run of digits and separators. They may overlap."""
    if end - start < _FEWEST_DIGITS:
        return
    labelled = context.CARD.precedes(text, start)
    spans = {match.span(1) for form in _GROUPINGS for match in form.finditer(text, start, end)}
    if labelled and _ANY_GROUPING.fullmatch(text, start, end):
        spans.add((start, end))
    passes_luhn = cache(presidio.is_card)  # for this run only, so that no number is kept
    covered = start
    for first, last in sorted(spans, key=lambda span: (span[0], -span[1])):
        digits = _NOT_DIGIT.sub("", text[first:last])
        named = labelled and first == start and not EPOCH.fullmatch(digits)
        if last <= covered or not (named or _RANGES.fullmatch(digits)) or not passes_luhn(digits):
            continue
        if track := _REST_OF_TRACK.match(text, last):
            yield first, track.end()
            covered = last
        elif named or first < covered or not _is_identifier(text, first, last):
            yield first, last
            covered = last


def _is_identifier(text: str, start: int, end: int) -> bool:
    value = text[start:end]
    if " " in value and len(value) > 15:  # as printed on a card
        if context.CARD_NEARBY.precedes(text, start):
            return False  # "use this card for my order: ..."
        return context.ORDER.precedes(text, start)
    if context.is_glued(text, start, end) and not _EXPIRY.match(text, end):
        return True
    if context.CARD_FOR.precedes(text, start) or context.CARD_OBJECT.precedes(text, start):
        return False
    return context.ORDER.precedes(text, start) or context.RECORD.precedes(text, start)
