"""The plain letter that a reader takes a character for."""

import json
import unicodedata
from functools import cache, lru_cache
from importlib.resources import files

import regex

_UNSEEN = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Mn}\p{Me}\p{Cf}\p{Cc}\p{Cs}]")
# Small capitals, barred letters and boxed letters have no decomposition, but their names tell.
_NAMED_LETTER = regex.compile(
    r"(?:NEGATIVE \w+ )?LATIN (?:\w+ LETTER|LETTER SMALL CAPITAL) (\w)(?: WITH .*)?"
)
_AS_READ = {"''": '"', "rn": "m"}  # Unicode spells these two shapes with two characters
_TAG_OFFSET = 0xE0000
_LONGEST_EXPANSION = 4


@lru_cache(maxsize=8192)
def plain(character: str) -> str:
    """Nothing for an invisible character, and several characters for a ligature. Keeps case."""
    if 0x20 <= (smuggled := ord(character) - _TAG_OFFSET) < 0x7F:
        return chr(smuggled)
    if character in "\n\r\x85\u2028\u2029":
        return "\n"
    if character in "\t\v\f\u2800":  # the last is the blank Braille cell
        return " "
    parts = _UNSEEN.sub("", unicodedata.normalize("NFKD", character))
    if len(parts) > _LONGEST_EXPANSION:
        return character
    return "".join(part if part.isascii() else _look_alike(part) for part in parts)


def _look_alike(character: str) -> str:
    if named := _NAMED_LETTER.fullmatch(unicodedata.name(character, "")):
        return named[1] if character.isupper() else named[1].lower()
    if character in "ßẞ":
        return "ss"
    known = _confusables()
    own, other_case = known.get(character), known.get(character.swapcase())
    if character.isupper():
        # Unicode files the shape of a capital I under l.
        return "I" if own == "l" else (own or other_case or character).upper()
    return own or (other_case or character).lower()


@cache
def _confusables() -> dict[str, str]:
    """Unicode's confusable characters (UTS #39), where they look like ASCII."""
    table = json.loads(
        files("confusable_homoglyphs").joinpath("confusables.json").read_bytes(),
        object_hook=lambda entry: entry["c"] if len(entry) == 2 else entry,  # names cost megabytes
    )
    pairs = (
        (character.strip("\u200e"), twin)  # right-to-left entries are padded
        for character, twins in table.items()
        for twin in twins
    )
    return {
        character: _AS_READ.get(twin, twin)
        for character, twin in pairs
        if twin.isascii() and len(character) == 1
    }
