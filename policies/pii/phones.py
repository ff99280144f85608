"""Phone numbers: by a country code, by a well-known form, or by the words before them."""

import re
from collections.abc import Iterator

import phonenumbers

from policies.pii import context
from policies.pii.candidates import EPOCH, Span

_FORMS = re.compile(
    r"(?<![A-Za-z\d+])"
    r"(?:(?:(?:00)?1[ .-]?)?(?:\(\d{3}\)[ -]?\d{3}[ .-]?|[2-9]\d\d[ .-]\d{3}[ .-])\d{4}"
    r"|\d{3}-\d{3}-\d{4}"
    r"|\(\d{2,5}\) ?\d{3,5}[ -]?\d{3,4}"  # an area code in brackets
    r"|0[1-9](?:\.\d\d){4}"  # France
    r"|(?=0[1-9]\d{0,3}[ /-]\d\d)\d(?:[ /-]?\d){9,11}(?<=\d\d)"  # a trunk prefix
    r"|(?=00[1-9]\d{0,2} )\d(?:[ -]?\d){11,14}"  # an exit code
    r"|[6-9]\d{4} \d{5}|1[3-9]\d[ -]\d{4}[ -]\d{4}"  # India, China
    r")(?!\d)"
)
_INTERNATIONAL = re.compile(r"(?:\((?=\+[\d ]{1,5}\)))?\+ ?[1-9](?:[ ()./-]{0,3}\d){6,15}(?!\d)")
_ANY_FORM = re.compile(r"\d(?:[.-]?\d){9,14}(?!\d)|\(?\+?\d(?:[ ()./-]{0,3}\d){6,14}(?!\d)")
_EXTENSION = re.compile(r" ?(?:x|ext\.? ?)\d{1,6}(?![a-z0-9])", re.IGNORECASE)
_SIGNED_DECIMAL = re.compile(r"\+(?:[\d ]+\.\d{1,8}|[2-689]\.\d+)")
_IN_FOURS = re.compile(r"\d{4}(?:[ -]\d{4}){3}")


def phones(text: str, start: int, end: int) -> Iterator[Span]:
    """Those in one run of digits and separators."""
    if span := _international(text, start, end) or _labelled(text, start, end):
        yield span
        start = span[1]
    elif _IN_FOURS.match(text, start, end):
        return
    for match in _FORMS.finditer(text, start, end):
        first, last = match.start(), _with_extension(text, match.end())
        if not context.is_glued(text, first, last) and not context.ORDER.precedes(text, first):
            yield first, last


def _international(text: str, start: int, end: int) -> Span | None:
    match = _INTERNATIONAL.search(text, start, end)
    if not match or _SIGNED_DECIMAL.fullmatch(match[0]):
        return None
    # The last groups may be the next number. Presidio's recognizer wraps this same library,
    # but searches inside each candidate again, at many times the cost.
    for number in dict.fromkeys(match[0].rsplit(" ", dropped)[0] for dropped in range(3)):
        if phonenumbers.is_possible_number_string(number, phonenumbers.UNKNOWN_REGION):
            span = match.start(), _with_extension(text, match.start() + len(number))
            return None if context.is_glued(text, span[0] + 1, span[1]) else span
    return None


def _labelled(text: str, start: int, end: int) -> Span | None:
    match = _ANY_FORM.match(text, start, end)
    if not match or not context.PHONE.precedes(text, start):
        return None
    if EPOCH.fullmatch(match[0]) and not context.PHONE_FIELD.precedes(text, start):
        return None
    last = _with_extension(text, match.end())
    return None if context.GLUED_AFTER.match(text, last) else (start, last)


def _with_extension(text: str, end: int) -> int:
    extension = _EXTENSION.match(text, end)
    return extension.end() if extension else end
