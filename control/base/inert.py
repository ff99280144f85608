"""Spells text that an attacker may have written so that it acts on nothing where it is shown."""

import re
import unicodedata

_ACTIVE = {"Cc", "Cf", "Cs", "Zl", "Zp"}
# What could end a code span or a table's cell, or be taken for HTML by a lax renderer.
_IN_CODE = {ord(character): f"\\x{ord(character):02x}" for character in "`|<"}
_FORMULA = re.compile(r'(?:^|;)(?=[\s"]*+[=+\-@\uff1d\uff0b\uff0d\uff20])')


def in_terminal(value: object) -> str:
    """Control and formatting characters are spelt out."""
    if (text := str(value)).isprintable():
        return text
    return "".join(
        ascii(character)[1:-1] if unicodedata.category(character) in _ACTIVE else character
        for character in text
    )


def in_page(value: object) -> str:
    """As in a terminal, but lines and tabs stay. It has yet to be escaped as HTML."""
    return re.sub(r"[^\n\t]+", lambda run: in_terminal(run[0]), str(value))


def in_markdown(value: object) -> str:
    """As a code span, in which not even a bare address becomes a link."""
    return f"`{in_terminal(value).translate(_IN_CODE) or ' '}`"


def in_spreadsheet(value: object) -> str:
    """A cell of a CSV file. Some locales split cells at semicolons, whatever the quotes say."""
    return _FORMULA.sub(r"\g<0>'", in_terminal(value))


def sendable(text: str) -> str:
    """File names and binary keys need not be valid Unicode."""
    return text.encode(errors="backslashreplace").decode()
