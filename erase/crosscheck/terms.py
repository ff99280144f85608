"""How an identifier stands in a piece of text: as the whole of it, as a part, or in prose."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from enum import IntEnum
from functools import cache, cached_property, lru_cache
from typing import Literal, NamedTuple
from urllib.parse import unquote

from erase.crosscheck import naming
from stores.identifiers import EMAIL_PATTERN, UUID_PATTERN, canonical, type_of, value_of

SEPARATORS = ":|/#"  # these always separate the parts of an id
JOINERS = "._-"  # these may as well be part of a name, as in john.doe
_AROUND_A_PART = SEPARATORS + "=&?,;"
_SEGMENT = re.compile(f"[^{re.escape(_AROUND_A_PART)}]+")
_LABEL = re.compile(r"""([A-Za-z][\w.]*?)[\\"']*\s*([:=/|#_-])[\s\\"'\[]*\Z""")
_OPENS, _CLOSES = re.compile(r"""([:\[{(,]\s*\\*["']|[>\t])\Z"""), re.compile(r"""\\*["'<\t]""")
_ENDS_A_VALUE = re.compile(r"""\Z|[\\"',;&}\])\r\n]""")
_RANDOM = re.compile(
    rf"{UUID_PATTERN.pattern}|(?=[a-f]*\d)[0-9a-f]{{8,}}"
    r"|(?<![a-z\d])(?=[a-z]*\d+[a-z]+\d)[a-z\d]{6,}|(?<=[a-z])\d+"
)
_A_COPY = re.compile(r"( \(\d+\)| copy)(/|\Z)")
_NUMBER = "\0"
_NEXT_PART = re.compile(f"[{SEPARATORS}]\\S")
_CONTEXT = 64
_USUAL = naming.PEOPLE | naming.CONTAINERS | {"u", "id", "history", "note", "data"}
_USUAL |= {"old", "backup", "bak", "copy", "archive", "deleted"}
_EXTENSION = re.compile(
    r"(\.(md|txt|log|jsonl?|ndjson|ya?ml|toml|xml|html?|[ct]sv|pdf|docx?|xlsx?|png|jpe?g|wav|mp[34]"
    r"|db|sqlite3?|pkl|pickle|parquet|faiss|index|bin|bak|tmp|zip|tar|t?gz|bz2|xz|zst))+\Z",
    re.IGNORECASE,
)


class Strength(IntEnum):
    """How unlikely a value is to turn up by chance."""

    NUMBER = 0  # a short one
    WORD = 1
    DISTINCT = 2  # it cannot be a word, so it counts in prose
    UNIQUE = 3  # nor can it be a piece of someone else's name


@lru_cache(maxsize=4096)
def strength_of(value: str) -> Strength:
    if UUID_PATTERN.fullmatch(value) or EMAIL_PATTERN.fullmatch(value):
        return Strength.UNIQUE
    if re.fullmatch(r"[+-]?\d+", value):
        return Strength.NUMBER if len(value) < 9 else Strength.DISTINCT
    is_mixed = re.search(r"\d", value) and re.search(r"[^\W\d_]", value) and " " not in value
    if is_mixed and re.search(r"(?=[A-Za-z]*\d+[A-Za-z]+\d)[A-Za-z\d]{16}", value):
        return Strength.UNIQUE
    is_joined = len(value) >= 8 and re.fullmatch(r"\w+[._][\w.]+", value)
    return Strength.DISTINCT if is_joined or (is_mixed and len(value) >= 6) else Strength.WORD


def shapes_of(owner: str) -> set[str]:
    """Of an owner and of its parts. An email is never found among owners that are all UUIDs."""
    patterns = {"UUID": UUID_PATTERN, "email": EMAIL_PATTERN, "number": re.compile(r"\d+(\.0)?")}
    return {
        next((shape for shape, pattern in patterns.items() if pattern.fullmatch(part)), "name")
        for part in _SEGMENT.findall(owner)
    }


class Match(NamedTuple):
    # same: the whole text, in any spelling. alike: the whole, but for case, spaces or encoding.
    # part: between separators. joined: between JOINERS. quoted: a value inside unparsed text.
    how: Literal["same", "alike", "part", "joined", "quoted", "prose"]
    before: str = ""
    after: str = ""
    is_exact: bool = True  # in letter case

    @property
    def label(self) -> str | None:
        """The name that it is given, as in user=7, users/7 or "user_id": 7."""
        found = _LABEL.search(self.before[-_CONTEXT:])
        is_a_path = found and found[2] == "/" and f"/{found[0]}" in self.before  # GET /users/7
        if found and self.how == "prose" and found[2] != "=" and not is_a_path:
            # In "User: will you help", the word is no value.
            return found[1] if found[2] == ":" and _ENDS_A_VALUE.match(self.after) else None
        return found[1] if found else None

    @property
    def affixes(self) -> tuple[str, str]:
        """What is joined to it, up to the nearest separators."""
        mark = f"[{re.escape(_AROUND_A_PART)}]"
        return re.split(mark, self.before)[-1], re.split(mark, self.after)[0]


class Term:
    def __init__(self, name: str) -> None:
        self.type, self.value = type_of(name), canonical(value_of(name))
        self.strength = strength_of(self.value)
        self.is_uuid = bool(UUID_PATTERN.fullmatch(self.value))

    def matches(
        self, text: str, *, is_id: bool = False, is_file_name: bool = False
    ) -> Iterator[Match]:
        """Text with a space in it is prose, unless it `is_id` or begins as one: alice:my chat."""
        text = unicodedata.normalize("NFC", text)
        decoded = unquote(text) if "%" in text and "%" not in self.value else text
        if not self._pattern.search(decoded):
            return
        if canonical(text) == self.value:
            yield Match("same")
            return
        if self._pattern.fullmatch(decoded.strip().removeprefix("@")):
            yield Match("alike", is_exact=False)
            return
        has_space = not is_id and bool(re.search(r"\s", decoded.replace(self.value, "")))
        for found in self._pattern.finditer(decoded):
            start, end = found.span()
            is_prose = has_space and bool(start or not _NEXT_PART.match(decoded, end))
            reach = _CONTEXT if is_prose else 1024
            before, after = decoded[max(start - reach, 0) : start], decoded[end : end + reach]
            in_last = is_file_name and "/" not in after  # a folder's name is as any other id
            if how := self._how(before, after, is_prose=is_prose, is_file_name=in_last):
                is_exact = decoded == text and canonical(found[0]) == self.value
                yield Match(how, before, after, is_exact)

    def masked(self, text: str) -> str:
        apart = rf"(?<![^\W_])(?:{self._pattern.pattern})(?![^\W_])"
        plain = unquote(unicodedata.normalize("NFC", text))
        if not self._pattern.search(plain):  # or thousands of patterns would be compiled anew
            return text
        masked, count = re.subn(apart, "{subject}", plain, flags=re.IGNORECASE)
        return masked if count else text

    def _how(
        self, before: str, after: str, *, is_prose: bool, is_file_name: bool
    ) -> Literal["part", "joined", "quoted", "prose"] | None:
        left, right = before[-1:], after[:1]
        if any(each.isascii() and each.isalnum() for each in (left, right)):
            return None
        if self.strength < Strength.DISTINCT and (left.isalnum() or right.isalnum()):
            return None
        if right == "@" or (left == "@" and before[-2:-1].isalnum()):
            return None  # a piece of an address
        joined_left = bool(left) and left in JOINERS + "+" and before[-2:-1].isalnum()
        joined_right = bool(right) and right in JOINERS and after[1:2].isalnum()
        if self.strength == Strength.NUMBER and re.match(r"\.\d", after):
            return None
        if joined_left or joined_right:
            # A longer address is another address, but nothing else has a UUID in it.
            longer = "@" in self.value and (joined_left or (right == "." and not is_file_name))
            if self.strength < Strength.UNIQUE or longer:
                is_in_a_path = left == "/" and not joined_left
                is_joined = is_in_a_path or not is_prose
                return "part" if is_file_name and not longer else "joined" if is_joined else None
        elif _OPENS.search(before) and _CLOSES.match(after):
            return "quoted"
        marks = _AROUND_A_PART + (
            JOINERS + " ()" if is_file_name or joined_left | joined_right else ""
        )
        ends = right in marks or _A_COPY.match(after)
        return "part" if not is_prose and left in marks and ends else "prose"

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        source = re.escape(self.value)
        return re.compile(source.replace(r"\-", "-?") if self.is_uuid else source, re.IGNORECASE)


def is_usual(affix: str) -> bool:
    """Nothing, or only words that programs join to an id, as in user_alice_chat1.json."""
    affix = without_extension(affix).strip("[]")
    said = [word for word in naming.words(affix) if not word.isdigit()]
    return _USUAL.issuperset(said) if said else not affix


def without_extension(name: str) -> str:
    return _EXTENSION.sub("", name)


class Scheme:
    """What other ids of the same place have joined to them."""

    def __init__(self, term: Term, ids: Collection[str]) -> None:
        others = (each for each in ids if not any(term.matches(each)))
        self._segments = [_generalised(part) for each in others for part in _SEGMENT.findall(each)]
        self._recurs = cache(self._recurs_uncached)

    def has(self, affixes: tuple[str, str]) -> bool:
        """Whether what is joined to an identifier belongs to a scheme, not to a longer name."""
        is_labelled = any(each and is_usual(each) for each in affixes)  # as in chat_anna_1
        return all(
            is_usual(affix) or self._recurs(_generalised(affix), leads, is_labelled)
            for affix, leads in zip(affixes, (True, False), strict=True)
        )

    def _recurs_uncached(self, affix: str, leads: bool, is_labelled: bool) -> bool:
        # No name goes on with a random string.
        if affix.strip(JOINERS) == "#" or (is_labelled and affix.strip(JOINERS) == _NUMBER):
            return True
        count = sum(s.startswith(affix) if leads else s.endswith(affix) for s in self._segments)
        # Two people may well share a surname, or both have a year in their name.
        is_common = "." in affix or _NUMBER in affix
        return count > (len(self._segments) // 2 if is_common else 0)


def _generalised(text: str) -> str:
    """`_chat1` is as `_chat2`, and one random suffix as another."""
    return re.sub(r"\d+", _NUMBER, _RANDOM.sub("#", text.lower()))
