"""Presidio's recognizers, set up to work offline. Importing this takes seconds.

They are called one by one on short candidates: its engine would run them all on the whole
text, and some of its patterns and its removal of duplicates take quadratic time.
"""

import re

from presidio_analyzer.predefined_recognizers import (
    CreditCardRecognizer,
    EmailRecognizer,
    IbanRecognizer,
    IpRecognizer,
    UsSsnRecognizer,
)
from presidio_analyzer.predefined_recognizers.generic.iban_patterns import regex_per_country
from tldextract import TLDExtract

_IBAN_FORMS = {country: re.compile(form) for country, form in regex_per_country.items()}
# Countries that Presidio does not list.
_NEWER_IBAN_LENGTHS = dict(  # noqa: C408
    BI=27, DJ=27, FK=18, HN=28, MN=20, NI=28, OM=23, RU=33, SD=18, SO=23, ST=25, SV=28, YE=30
)
_PRIVATE_SUFFIXES = ("corp", "example", "home", "internal", "invalid", "lan", "local", "test")
_split_domain = TLDExtract(suffix_list_urls=(), cache_dir=None, extra_suffixes=_PRIVATE_SUFFIXES)


class _OfflineEmailRecognizer(EmailRecognizer):
    def validate_result(self, pattern_text: str) -> bool:
        """Presidio's own check would fetch the public suffix list."""
        return bool(_split_domain(pattern_text).suffix)


_card, _email, _iban = CreditCardRecognizer(), _OfflineEmailRecognizer(), IbanRecognizer()
_ip, _ssn = IpRecognizer(), UsSsnRecognizer()


def is_card(digits: str) -> bool:
    return bool(_card.validate_result(digits))


def is_email(candidate: str) -> bool:
    return _email.validate_result(candidate)


def iban_length(compact: str) -> int:
    """The length of the IBAN that this upper-case text begins with, or 0."""
    country = compact[:2]
    if country in _NEWER_IBAN_LENGTHS:
        length = _NEWER_IBAN_LENGTHS[country]
        rotated = (compact[4:length] + compact[:4]).translate(IbanRecognizer.LETTERS)
        return length if len(compact) >= length and int(rotated) % 97 == 1 else 0
    match = _IBAN_FORMS[country].match(compact) if country in _IBAN_FORMS else None
    return match.end() if match and _iban.validate_result(match[0]) else 0


def is_ip(candidate: str) -> bool:
    return not _ip.invalidate_result(candidate)


def is_ssn(candidate: str) -> bool:
    return not _ssn.invalidate_result(candidate)
