"""A keyed hash matches one spelling alone. Where nothing else is kept, these are tried."""

import unicodedata

from stores.identifiers import UUID_PATTERN, canonical, name_of, type_of, value_of


def usual_spellings(name: str) -> list[str]:
    """The name, its canonical form, and the ways in which that is often written."""
    usual = canonical(name)
    value, guesses = value_of(usual), list[str]()
    if UUID_PATTERN.fullmatch(value):
        digits = value.replace("-", "")
        guesses += [value.upper(), digits, digits.upper()]
    elif "@" in value:
        user, _, domain = value.partition("@")
        guesses += [value.upper(), *(f"{user.title()}@{d}" for d in (domain, domain.capitalize()))]
    elif value.removeprefix("-").isdecimal():
        guesses.append(f"{value}.0")
    if not value.isascii():
        guesses.append(unicodedata.normalize("NFD", value))
    named = (name_of(type_of(name), each) for each in guesses)
    return list(dict.fromkeys([name, usual, *(n for n in named if canonical(n) == usual)]))
