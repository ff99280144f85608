"""Reduces a text to the words that say something, and tells a typo from another word."""

import re
from collections.abc import Sequence

import regex

from control.memory.words.folding import without_accents

NEGATION = "not"
MIN_TYPO_LENGTH = 5  # among shorter words, one changed letter is usually another word

_THOUSANDS = re.compile(r",(?<=\d,)(?=\d{3}(?!\d))")
# A number keeps its sign and its point, and C++ its pluses.
_PATTERN = r"-(?<!\w-)\d+(?:[.,:]\d+)*|\d+(?:[.,:]\d+)+|\w+(?:'\w+)*[+#]*|[$€£¥%<>]"
_ASCII_WORD = re.compile(_PATTERN)
_WORD = regex.compile(_PATTERN + r"|\p{So}")  # slower, but its \w takes in combining marks
_SPELT_OUT = {
    **{
        spelling: [verb, NEGATION]
        for verb in "do does did is are was were has have had would should could must".split()  # noqa: SIM905
        for spelling in (f"{verb}n't", f"{verb}nt")
    },
    **{spelling: ["can", NEGATION] for spelling in ("can't", "cant", "cannot")},
    **{f"{who}'s": [who, "is"] for who in ("he", "she", "it", "that", "there")},
    **{f"{who}'re": [who, "are"] for who in ("we", "you", "they")},
    **{f"{who}'ve": [who, "have"] for who in ("i", "we", "you", "they")},
    "won't": ["will", NEGATION],
    "i'm": ["i", "am"],
    "im": ["i", "am"],
    "favourite": ["favorite"],
    "colour": ["color"],
}
_NEGATIONS = frozenset({NEGATION, "never", "no"})
_FILLERS = frozenset(
    "a an the any do does now currently still longer anymore always really actually".split()  # noqa: SIM905
)
_STEMS = {"has": "have", "goes": "go"} | {word: word for word in ("is", "his", "as", "was")}


def words_of(text: str) -> list[str]:
    """Without case, accents and punctuation, and with contractions spelt out."""
    pattern = _ASCII_WORD if text.isascii() else _WORD
    if pattern is _WORD:
        text = without_accents(text).replace("\u2019", "'")
    words: list[str] = []
    for word in pattern.findall(_THOUSANDS.sub("", text.casefold())):
        if word in _SPELT_OUT:
            words += _SPELT_OUT[word]
        else:
            words.append(word.replace("'", ""))
    return words


def claim_of(words: list[str]) -> list[str]:
    """What is affirmed or denied: the same for "likes tea" and "does not like tea"."""
    return [
        _STEMS.get(word, word[:-1] or word) if word[-1] == "s" else word
        for word in words
        if word not in _FILLERS and word not in _NEGATIONS
    ]


def negations(words: list[str]) -> int:
    # An opening "No, ..." answers a question and denies nothing that follows.
    answers = words[:1] == ["no"] and words[1:2] in (["i"], ["we"], ["it"], ["my"])
    return sum(map(_NEGATIONS.__contains__, words)) - answers


def first_difference(one: Sequence[str], other: Sequence[str]) -> int:
    shorter = min(len(one), len(other))
    return next((at for at in range(shorter) if one[at] != other[at]), shorter)


def is_typo(one: str, other: str, *, in_name: bool) -> bool:
    """In a name only swapped or doubled letters count, since Maria is not Mario."""
    short, long = sorted((one, other), key=len)
    if not (short + long).isalpha() or long == long.upper():  # a number, or no alphabet
        return False
    at = first_difference(short, long)
    if long == short[:at] + short[at : at + 2][::-1] + short[at + 2 :]:
        return len(long) > 2
    if len(long) < MIN_TYPO_LENGTH or at == 0:  # hiking is not biking
        return False
    if long[at + 1 :] == short[at:]:
        return not in_name or long[at] == long[at - 1]
    return not in_name and len(long) == len(short) and long[at + 1 :] == short[at + 1 :]
