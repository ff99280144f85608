"""Linear-time patterns for what could be personal data. Without a match, Presidio is not needed."""

import re

Span = tuple[int, int]

# The last label is of one script, so that it ends where Chinese or Japanese text goes on.
EMAIL_DOMAIN = re.compile(r"@(?:[\w-]++\.(?=\w))++(?:xn--[a-z0-9-]++|[A-Za-z]++|[^\W\d_]++)?")
IPV4 = re.compile(r"(?<![A-Za-z0-9])(?<!\d\.)\d{1,3}(?:\.\d{1,3}){3}(?![A-Za-z0-9]|\.\d)")
# With the end of a label that may be joined to it, as in source:2001:db8::1.
IPV6 = re.compile(r"(?<![A-Za-z0-9:])[A-Za-z0-9]*+(?::[A-Za-z0-9]*+){2,}+(?:(?:\.\d{1,3}){3})?")
IBAN = re.compile(
    r"(?:(?<![A-Z0-9])|(?<=IBAN))"
    r"(?=([A-Z]{2} ?\d\d(?:(?:[-.]|\s{0,2})[A-Z0-9]){11,31}(?![A-Z0-9])))",
    re.IGNORECASE | re.ASCII,
)
# Seven digits or more, with what people put between them.
NUMBER = re.compile(
    r"(?:\(?\+ ?)?(?:\((?=\d{1,5}\)))?\d(?:(?:\)[ -]?|\s?\(|[./_]|\s?-\s?|\s{1,4})?\d){6,}+"
)
EPOCH = re.compile(r"1\d{9}(?:\d{3}){0,3}")

_DAY, _MONTH, _YEAR = r"(?:[12]\d|3[01]|0?[1-9])", r"(?:1[0-2]|0?[1-9])", r"(?:19|20)\d\d"
_TIMES_AND_IDS = re.compile(
    r"(?<![0-9a-f])[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # UUID
    rf"|(?<!\d)(?<!\d[./])(?:{_YEAR}([./-]){_MONTH}\1{_DAY}|(?<!\d-){_DAY}([./-]){_DAY}\2{_YEAR}"
    rf"|(?<=\d{{4}}-){_DAY}([./]){_DAY}\3{_YEAR})(?!\d)"
    r"|(?<!\d)[0-2]?\d:[0-5]\d(?::[0-5]\d(?:\.\d{1,9})?)?(?:[+-]\d\d:?\d\d)?(?!\d)"
    r"|(?<!\d)(?<!\d )9[2-5]\d\d(?: \d{4}){4} \d\d(?!\d)",  # a US postal tracking number
    re.IGNORECASE | re.ASCII,
)
_DIGIT_OR_AT = re.compile(r"[0-9@]")


def without_times_and_ids(text: str) -> str:
    """Blanks dates, times and UUIDs, whose digits would join those of the numbers beside them."""
    return _TIMES_AND_IDS.sub(lambda match: ";" * len(match[0]), text)


def has_candidate(text: str) -> bool:
    if not _DIGIT_OR_AT.search(text):
        return False
    if EMAIL_DOMAIN.search(text) or IPV4.search(text):
        return True
    if any("::" in run or run.count(":") >= 7 for run in IPV6.findall(text)):
        return True
    rest = without_times_and_ids(text)
    return bool(NUMBER.search(rest) or any(map(_is_iban_shaped, IBAN.findall(rest))))


def _is_iban_shaped(candidate: str) -> bool:
    """Every IBAN has more digits than a sentence such as "at 10 we walk the dogs"."""
    return sum(map(str.isdigit, candidate)) >= 7
