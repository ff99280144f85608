"""Linear-time patterns for what could be personal data. Without a match, Presidio is not needed."""

import re

EMAIL_DOMAIN = re.compile(r"@[\w-]++(?:\.(?:[A-Za-z][A-Za-z0-9-]*+(?![\w-]*\.\w)|[\w-]++))++")
IPV4 = re.compile(r"(?<![A-Za-z0-9])(?<!\d\.)\d{1,3}(?:\.\d{1,3}){3}(?![A-Za-z0-9]|\.\d)")
IPV6 = re.compile(
    r"(?<![A-Za-z0-9])(?<![0-9a-fA-F:]:)[0-9a-fA-F]{0,4}(?::[0-9a-fA-F]{0,5}){2,9}+"
    r"(?:(?:\.\d{1,3}){3})?(?![A-Za-z0-9])|(?<=[g-zG-Z][a-fA-F]:|[vV]6:)[0-9a-fA-F]{4}"
    r"(?::[0-9a-fA-F]{0,4}){2,7}+(?![A-Za-z0-9])"
)
IBAN = re.compile(
    r"(?:(?<![A-Z0-9])|(?<=IBAN))"
    r"(?=([A-Z]{2} ?\d\d(?:(?:[-.]|\s{0,2})[A-Z0-9]){11,31}(?![A-Z0-9])))",
    re.IGNORECASE | re.ASCII,
)
# Seven digits or more, with what people put between them.
NUMBER = re.compile(r"(?:\(?\+ ?)?\(?[0-9](?:(?:\) ?|\s?\(|[./]|\s?-\s?|\s{1,2})?[0-9]){6,}+")

_DIGIT_OR_AT = re.compile(r"[0-9@]")


def has_candidate(text: str) -> bool:
    if not _DIGIT_OR_AT.search(text):
        return False
    return any(pattern.search(text) for pattern in (NUMBER, EMAIL_DOMAIN, IPV4, IPV6, IBAN))
