"""Email addresses, IP addresses and IBANs: a linear pattern proposes, and Presidio decides."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice

import regex

from policies.pii import context, presidio
from policies.pii.candidates import EMAIL_DOMAIN, IBAN, IPV4, IPV6, Span

# Scripts written without spaces would lend an address the rest of their sentence.
_LOCAL_PART = regex.compile(
    r"(?rV1)[\w--\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
    r"[[\w.%+'&-]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]*"
    r'|\w+|(?<![^\s<])"\w[\w .]{0,62}"'
)
_URL_USER = regex.compile(r"(?r)://[^\s/:?#\"]*:[^\s/?#\",]*")  # what precedes this @ is a password
# Neither a slice such as [1::2], nor a name such as Face::add, nor a fingerprint in pairs.
_IPV6_SHAPE = re.compile(
    r"(?=(?:.{0,35}:)?(?=\w{0,3}\d)\w{4}:|::1$|::ffff:)[0-9a-f:.]{3,45}", re.IGNORECASE
)
_TOP_LEVEL = re.compile(r"\.(?:xn--[a-z0-9-]+|[^\W\d_]{2,})")
# A product's name may also stand before its host's address, so the number must look the part.
_VERSION_SHAPE = re.compile(r"(?!10\.)[12]?\d(?:\.[12]?\d){3}|\d+\.\d+\.0\.0")
_IBAN_GAP = re.compile(r"\W")


def emails(text: str) -> Iterator[Span]:
    for domain in EMAIL_DOMAIN.finditer(text):
        at, end = domain.span()
        local = _LOCAL_PART.match(text, 0, at)
        if not local or _URL_USER.match(text, max(0, at - 200), at):
            continue
        if local[0] == "git" and text.startswith(":", end):
            continue
        # The next sentence may follow without a space.
        ends = [label.end() for label in _TOP_LEVEL.finditer(text, at, end)]
        for last in reversed(ends[-3:]):
            if presidio.is_email(text[local.start() : last]):
                yield local.start(), last
                break


def ip_addresses(text: str) -> Iterator[Span]:
    for match in IPV4.finditer(text):
        address = ".".join(str(int(part)) for part in match[0].split("."))
        if presidio.is_ip(address) and not _is_version(text, *match.span()):
            yield match.span()
    within = cache(_ipv6_within)  # for this text only, so that no address is kept
    for match in IPV6.finditer(text):
        if span := within(match[0]):
            yield match.start() + span[0], match.start() + span[1]


def _is_version(text: str, start: int, end: int) -> bool:
    if _VERSION_SHAPE.fullmatch(text, start, end) and context.PRODUCT.precedes(text, start):
        return True
    one_digit = text[start + 1] == "."
    return context.VERSION.precedes(text, start) or (
        one_digit and context.LOW_VERSION.precedes(text, start)
    )


def _ipv6_within(run: str) -> Span | None:
    """The address in a run of colons and words: labels may lead it, and a port or a word follow."""
    if "::" not in run and run.count(":") < 7:
        return None
    starts = [0, *(colon.end() for colon in islice(re.finditer(":", run), 2))]
    for start in starts:
        for end in (len(run), run.rindex(":")):
            if _IPV6_SHAPE.fullmatch(run, start, end) and presidio.is_ip(run[start:end]):
                return start, end
    return None


def ibans(text: str) -> Iterator[Span]:
    for match in IBAN.finditer(text):
        # What follows an IBAN may look like more of it. Its country says where it ends.
        if length := presidio.iban_length(_IBAN_GAP.sub("", match[1]).upper()):
            places = [place for place in range(*match.span(1)) if text[place].isalnum()]
            yield places[0], places[length - 1] + 1
