"""Cards, SSNs and phone numbers, told apart from the many numbers that must stay."""

import re
from collections.abc import Iterator

from policies.pii import context, presidio
from policies.pii.candidates import NUMBER

Span = tuple[int, int]

_DAY, _MONTH, _YEAR = r"(?:[12]\d|3[01]|0?[1-9])", r"(?:1[0-2]|0?[1-9])", r"(?:19|20)\d\d"
_HARMLESS = re.compile(
    r"(?<![0-9a-f])[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # UUID
    rf"|(?<!\d)(?<!\d[./-])(?:{_YEAR}([./-]){_MONTH}\1{_DAY}|{_DAY}([./-]){_DAY}\2{_YEAR})"
    r"(?![./-]?\d)"
    r"|(?<!\d)[0-2]?\d:[0-5]\d(?::[0-5]\d(?:[.,]\d{1,9})?)?(?:[+-]\d\d:?\d\d)?(?!\d)"  # time
    r"|(?<!\d)9[2-5]\d\d(?: \d{4}){4} \d\d(?!\d)",  # a US postal tracking number
    re.IGNORECASE | re.ASCII,
)
_GLUED_BEFORE = re.compile(r"(?:[A-Za-z0-9$€£¥₹]|[A-Z]{2}[-_]|\d[._-])\Z")
_GLUED_AFTER = re.compile(r"[A-Za-z0-9]|\.(?!0\b)\d|[_-]\d| ?[€£%]")

_CARD_RANGE = re.compile(
    r"4\d{12,18}|5[1-5]\d{14}"  # Visa, Mastercard
    r"|(?:220\d|22[2-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}|220\d{14,16}"  # Mir, Mastercard 2-series
    r"|3\d{13,18}|(?:2131|1\d{3})\d{11}"  # Amex, Diners, JCB, UATP
    r"|(?:5[06-9]|6\d)\d{10,17}"  # Maestro, Discover, UnionPay, RuPay, Elo, Verve
    r"|(?:8[12]\d\d|8600|9112|9704|9792|9860|1946)\d{12,15}"  # UnionPay, RuPay, national schemes
)
_GAP = r"(?:[.-]|\s{1,2}|\s-\s)"
_CARD_LAYOUTS = [
    re.compile(rf"(?<!\d)(?=({_GAP.join(groups.split())})(?!\d))")
    for groups in (
        r"\d{12,19}",
        r"\d{4} \d{4} \d{4,7}",
        r"\d{4} \d{4} \d{4} \d{1,7}",
        r"\d{4} \d{4} \d{4} \d{4} \d{1,3}",
        r"\d{4} \d{5,6} \d{4,6}",
        r"\d{4} \d{3} \d{3} \d{3}",
        r"\d{6,8} \d{8,13}",
    )
]
_ANY_LAYOUT = re.compile(rf"\d(?:{_GAP}?\d){{11,18}}")
_EPOCH = re.compile(r"1\d{9}(?:\d{3}){0,3}")

_SSN = re.compile(r"(?<!\d)\d{3}([ .-]?)\d\d([ .-]?)\d{4}(?!\d)")

_EXTENSION = re.compile(r" ?(?:x|ext\.? ?)\d{1,6}\b", re.IGNORECASE)
_PHONE_FORMS = re.compile(
    r"(?<![\d+])(?:(?:(?:00)?1[ .-]?)?(?:\(\d{3}\)[ -]?\d{3}[ .-]?|[2-9]\d\d[ .-]\d{3}[ .-])\d{4}"
    r"|\(\d{2,5}\) ?\d{3,5}[ -]?\d{3,4}"  # an area code in brackets
    r"|0[1-9](?:[ .-]\d\d){4}"  # France
    r"|0[1-9]\d{0,3}(?:[ /-]\d{2,8}){1,3}(?<=[\d /-]{11})"  # a trunk prefix
    r"|00[1-9]\d{0,2}(?:[ -]\d{1,8}){2,5}(?<=[\d -]{13})"  # an exit code
    r"|[6-9]\d{4} \d{5}|1[3-9]\d[ -]\d{4}[ -]\d{4}"  # India, China
    r")(?!\d)"
)
_INTERNATIONAL = re.compile(r"\(?\+ ?[1-9](?:[ ()./-]{0,3}\d){6,15}(?!\d)")
_NAMED_PHONE = re.compile(r"\(?\+?\d(?:[ ()./-]{0,3}\d){6,14}(?!\d)")


def numbers(text: str) -> Iterator[tuple[int, int, str]]:
    text = _HARMLESS.sub(lambda match: ";" * len(match[0]), text)
    for run in NUMBER.finditer(text):
        taken = [(*span, "CREDIT_CARD") for span in _cards(text, *run.span())]
        taken += [(*span, "US_SSN") for span in _ssns(text, *run.span())]
        yield from taken
        position = run.start()
        for start, end, _ in [*sorted(taken), (run.end(), run.end(), "")]:
            if position < start:
                yield from ((*span, "PHONE_NUMBER") for span in _phones(text, position, start))
            position = max(position, end)


def _is_glued(text: str, start: int, end: int) -> bool:
    """Part of a hash, a ticket number, a decimal or a price."""
    return bool(
        _GLUED_BEFORE.search(text, max(0, start - 3), start) or _GLUED_AFTER.match(text, end)
    )


def _is_identifier(text: str, start: int, end: int) -> bool:
    return _is_glued(text, start, end) or context.IDENTIFIER.precedes(text, start)


def _cards(text: str, start: int, end: int) -> Iterator[Span]:
    if end - start < 12:
        return
    start += text.startswith("(", start)
    named = context.CARD.precedes(text, start)
    spans = {match.span(1) for form in _CARD_LAYOUTS for match in form.finditer(text, start, end)}
    if named and (whole := _ANY_LAYOUT.fullmatch(text, start, end)):
        spans.add(whole.span())
    for first, last in spans:
        digits = re.sub(r"\D", "", text[first:last])
        labelled = named and first == start and not _EPOCH.fullmatch(digits)
        if not (labelled or _CARD_RANGE.fullmatch(digits)) or not presidio.is_card(digits):
            continue
        if labelled or not _is_identifier(text, first, last):
            yield first, last
        elif len(digits) < last - first and context.CARD_NEARBY.precedes(text, first):
            yield first, last  # "use this card for my order: ..."


def _ssns(text: str, start: int, end: int) -> Iterator[Span]:
    for match in _SSN.finditer(text, start, end):
        if context.SSN.precedes(text, match.start()):
            yield match.span()
        elif match[1] and match[1] == match[2] and not _is_identifier(text, *match.span()):
            dashed = match[1] == "-"  # even the well-known samples, which Presidio lets pass
            if dashed or (match.span() == (start, end) and presidio.is_ssn(match[0])):
                yield match.span()


def _phones(text: str, start: int, end: int) -> Iterator[Span]:
    named = _NAMED_PHONE.match(text, start, end)
    if named and context.PHONE.precedes(text, start) and not _is_epoch(named[0]):
        last = _with_extension(text, named.end())
        if not _GLUED_AFTER.match(text, last):
            yield start, last
    elif international := _INTERNATIONAL.match(text, start, end):
        last = _with_extension(text, international.end())
        if not _is_glued(text, start, last) and presidio.is_international_phone(international[0]):
            yield start, last
    for match in _PHONE_FORMS.finditer(text, start, end):
        last = _with_extension(text, match.end())
        if not _is_identifier(text, match.start(), last):
            yield match.start(), last


def _is_epoch(number: str) -> bool:
    return bool(_EPOCH.fullmatch(number))


def _with_extension(text: str, end: int) -> int:
    extension = _EXTENSION.match(text, end)
    return extension.end() if extension else end
