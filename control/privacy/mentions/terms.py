"""Finds a person's names and identifiers in a text, as whole words, however they are typed."""

from array import array
from collections.abc import Iterable
from functools import lru_cache
from itertools import repeat

import regex

from control.recovery.taint.scanning import fold
from control.rules.operator_text.service import REMOVED
from stores.identifiers import canonical

Span = tuple[int, int]
SHORTEST_BYTES = 3

# In the scripts that are left out, a name runs on into the next word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
_BETWEEN_DIGITS = r"[\s().\-/]{0,3}"
_fold_one = lru_cache(maxsize=4096)(fold)


class Terms:
    def __init__(self, terms: Iterable[str]) -> None:
        folded = {fold(term) for term in terms}
        usable = (term for term in folded if len(term.encode()) >= SHORTEST_BYTES)
        longest_first = sorted(usable, key=lambda term: (-len(term), term))
        self._pattern = regex.compile("|".join(map(_pattern, longest_first)) or "(?!)", regex.V1)

    def are_in(self, text: str) -> bool:
        return self._pattern.search(fold(text)) is not None

    def spans(self, text: str) -> list[Span]:
        """Counted in characters of the text as it is."""
        if not self.are_in(text):
            return []
        pieces = [" " if each.isspace() else _fold_one(each) for each in text]
        origins = array(
            "I", (at for at, piece in enumerate(pieces) for at in repeat(at, len(piece)))
        )
        return [
            (origins[match.start()], _past_marks(pieces, origins[match.end() - 1] + 1))
            for match in self._pattern.finditer("".join(pieces))
        ]


def telling_piece(term: str) -> str:
    """What every folded text that has the term must hold. A phone number has no such piece."""
    folded = fold(term)
    return "" if folded.startswith("+") else max(regex.split(r"[\s'\u2019]", folded), key=len)


def is_among(owner: str | None, names: Iterable[str]) -> bool:
    return owner is not None and any(canonical(owner) == canonical(each) for each in names)


def cut(text: str, spans: Iterable[Span]) -> str:
    at, kept = 0, []
    for start, end in spans:
        kept.append(text[at:start])
        at = end
    return REMOVED.join([*kept, text[at:]])


def _past_marks(pieces: list[str], end: int) -> int:
    while end < len(pieces) and not pieces[end]:
        end += 1
    return end


def _pattern(term: str) -> str:
    if phone := _phone(term):
        return phone
    starts, ends = (regex.match(_LETTER, term[at], regex.V1) for at in (0, -1))
    words = r"\s+".join(map(regex.escape, term.split()))
    words = regex.sub("['\u2019]", "['\u2019]", words)
    return (f"(?<!{_LETTER})" if starts else "") + words + (f"(?!{_LETTER})" if ends else "")


def _phone(term: str) -> str | None:
    """An international number is also found as it is dialled at home, in any grouping."""
    if not regex.fullmatch(r"\+[0-9]{8,15}", term):
        return None
    import phonenumbers

    try:
        number = phonenumbers.parse(term)
    except phonenumbers.NumberParseException:
        return None
    digits = _BETWEEN_DIGITS.join(phonenumbers.national_significant_number(number))
    country = rf"(?:\+|00)?{number.country_code}{_BETWEEN_DIGITS}"
    return rf"(?<!\d)(?:{country})?\(?(?:0{_BETWEEN_DIGITS})?{digits}(?!\d)"
