"""Finds the identifiers and proper names that link memories to each other. No model, no I/O.

What is found is part of the stored format: a change needs a migration that re-indexes.
"""

import re
from itertools import islice, pairwise

from control.memory.words.folding import without_accents
from control.memory.words.ordinary_words import COMMON_WORDS, FUNCTION_WORDS, MONTHS, OPENERS

MAX_ENTITIES = 32
MAX_QUERY_WORDS = 32
MAX_NAME_WORDS = 5
MAX_TOKEN_LENGTH = 254  # the longest e-mail address

# Scripts without case are left out, since they touch a Latin name with no space between.
_LETTER = r"[^\W\u0e00-\u0eff\u1100-\u11ff\u2e80-\ud7ff]"
_TOKEN = re.compile(
    rf"<[A-Z][A-Z0-9_]*+>|[#@$€£¥]?{_LETTER}++(?:(?:[-.@'+&]|(?<=\d)[,:](?=\d)){_LETTER}++)*+|\S|\n"
)
_TYPOGRAPHY = str.maketrans("\u2019\u2010\u2013", "'--")
_CONTRACTION = re.compile(r"(?:'(?:s|m|d|re|ve|ll)|(n't))$")
_DOMAIN = re.compile(r"(?:[\w-]++\.)+(?:[a-z]{2,}|[A-Z]{2,})")
_CODE = re.compile(r"#\w.*|@\w.*|.+@.+|[^\W\d].*\d.*|(?:\d\D*+){4,}")
_QUANTITY = re.compile(
    r"(?:19|20)\d\d(?:-\d\d(?:\d\d|-\d\d(?:t.*)?)?)?|\d\d?[-.]\d\d?[-.]\d{2,4}"  # years, dates
    r"|\d+[,:].*|\d+\.\d+|\d+(?:\.\d+)?-?[a-z]{1,5}|\d{1,3}-\d{1,3}|[a-z]\d"
)
_BEFORE_A_SENTENCE = frozenset('.!?:;\n"“«([{*-•>|#¿¡。')


def entities(text: str) -> set[str]:
    """Case-folded. Where there are too many, identifiers come first, then the earliest names."""
    identifiers: list[str] = []
    names: list[str] = []
    run: list[str] = []
    opening = True
    stands_out = False  # the run's capital is not explained by the start of a sentence
    for token in [*_tokens(text), "."]:
        if not run and token.islower() and token.isalpha():  # most words
            opening = False
            continue
        word, owner = "", False
        if not token.isalpha() and (found := _identifiers(token)):
            identifiers += found
        elif _is_capitalised(token):
            word, owner = _name_word(token)
            if opening and not owner and word in OPENERS:
                word = ""
        if word:
            if not run:
                stands_out = owner if word in MONTHS else not opening or (owner and word in OPENERS)
            run.append(word)
        if run and (owner or not word):
            names += _names(run, stands_out)
            run = []
        opening = token in _BEFORE_A_SENTENCE
    return set(islice(dict.fromkeys(identifiers + names), MAX_ENTITIES))


def query_entities(query: str) -> set[str]:
    """Also the first words and pairs of words, because people type names in lower case."""
    tokens = (token for token in _tokens(query) if token[0].isalnum())
    words = [_name_word(token)[0] for token in islice(tokens, MAX_QUERY_WORDS)]
    pairs = {" ".join(pair) for pair in pairwise(words) if all(pair)}
    return entities(query) | pairs | set(filter(None, words))


def _tokens(text: str) -> list[str]:
    if not text.isascii():
        text = without_accents(text).translate(_TYPOGRAPHY)
    return [token for token in _TOKEN.findall(text) if len(token) <= MAX_TOKEN_LENGTH]


def _identifiers(token: str) -> list[str]:
    if len(token) < 2 or token[0] in "<$€£¥":
        return []
    token = token.removesuffix("'s")
    folded = token.casefold()
    if _DOMAIN.fullmatch(token):
        return [folded.removeprefix("www.")]
    if not _CODE.fullmatch(folded) or _QUANTITY.fullmatch(folded):
        return []
    # "#4411" is also asked for as "ticket 4411".
    return [folded, *_identifiers(token[1:])] if token[0] == "#" else [folded]


def _is_capitalised(token: str) -> bool:
    """Anywhere in the word, as in "eBay" and "al-Farsi"."""
    return token != token.lower() and token[0].isalpha()


def _name_word(token: str) -> tuple[str, bool]:
    """The folded word, or "" if it cannot be part of a name, and whether it owns something."""
    word = token.casefold()
    owner = word.endswith("'s")
    if "'" in word and (ending := _CONTRACTION.search(word)):
        word = "" if ending[1] else word[: ending.start()]
    return ("", False) if len(word) < 2 or word in FUNCTION_WORDS else (word, owner)


def _names(run: list[str], stands_out: bool) -> list[str]:
    if len(run) == 1 and stands_out:
        return run
    # Each word counts too, so that "Maria Silva" links to "Maria".
    parts = [word for word in run if word not in COMMON_WORDS and word not in OPENERS]
    return [" ".join(run), *parts] if 1 < len(run) <= MAX_NAME_WORDS else parts
