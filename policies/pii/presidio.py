"""Presidio's recognizers, set up to work offline. Importing this takes seconds.

They are called one by one on short candidates: its engine would run them all on the whole
text, and some of its patterns and its removal of duplicates take quadratic time.
"""

from presidio_analyzer.predefined_recognizers import (
    CreditCardRecognizer,
    EmailRecognizer,
    IbanRecognizer,
    IpRecognizer,
    UsSsnRecognizer,
)
from tldextract import TLDExtract

_PRIVATE_SUFFIXES = ("corp", "example", "home", "internal", "intranet", "lan", "local", "test")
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


def is_iban(candidate: str) -> bool:
    return bool(_iban.validate_result(candidate.upper()))


def is_ip(candidate: str) -> bool:
    return not _ip.invalidate_result(candidate)


def is_ssn(candidate: str) -> bool:
    return not _ssn.invalidate_result(candidate)
