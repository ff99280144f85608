"""Email addresses, IP addresses and IBANs: a linear pattern proposes, and Presidio decides."""

import re
from collections.abc import Iterator

import regex

from policies.pii import context, presidio
from policies.pii.candidates import EMAIL_DOMAIN, IBAN, IPV4, IPV6

Span = tuple[int, int]

# Scripts written without spaces would lend an address the rest of their sentence.
_LOCAL_PART = regex.compile(
    r"(?rV1)[\w--\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
    r"[[\w.%+'&-]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]*|\w+"
)
_URL_USER = regex.compile(r"(?r)://[^\s/:\"]*:[^\s/\",]*")
_SHORTEST_IBAN = 15


def emails(text: str) -> Iterator[Span]:
    for domain in EMAIL_DOMAIN.finditer(text):
        at, end = domain.span()
        local = _LOCAL_PART.match(text, 0, at)
        if not local or _URL_USER.match(text, max(0, at - 200), at):
            continue
        if local[0] == "git" and text.startswith(":", end):
            continue
        # The next sentence may follow without a space.
        for last in (end, text.rfind(".", at, end)):
            if "." in text[at:last] and presidio.is_email(text[local.start() : last]):
                yield local.start(), last
                break


def ip_addresses(text: str) -> Iterator[Span]:
    for match in IPV4.finditer(text):
        address = ".".join(str(int(part)) for part in match[0].split("."))
        if presidio.is_ip(address) and not context.VERSION.precedes(text, match.start()):
            yield match.span()
    for match in IPV6.finditer(text):
        # A label may lead it, and a colon or a port follow.
        start, end = match.span()
        for first in (start, text.index(":", start) + 1):
            lasts = (end, text.rindex(":", first - 1 if first > start else first, end))
            if last := next((last for last in lasts if _is_ipv6(text[first:last])), None):
                yield first, last
                break


def _is_ipv6(candidate: str) -> bool:
    """Valid, and not a slice such as [1::2] or a name such as Face::add."""
    plausible = re.search(r"(?=\w{0,3}\d)\w{4}:|^::(?:1$|ffff:)|:.*:.*:.*\d", candidate, re.I)
    return bool(plausible) and ":" in candidate and presidio.is_ip(candidate)


def ibans(text: str) -> Iterator[Span]:
    for match in IBAN.finditer(text):
        start, compact = match.start(), ""
        # What follows an IBAN may look like more of it, so each end of a group is tried.
        for group in re.finditer(r"\w+", match[1]):
            compact += group[0]
            if len(compact) >= _SHORTEST_IBAN and presidio.is_iban(compact):
                yield start, start + group.end()
                break
