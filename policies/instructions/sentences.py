"""Cuts prose, markup and serialised data into sentences, the unit that a finding covers."""

import re
from typing import NamedTuple

BLOCK_TAGS = "p|div|br|li|ul|ol|td|tr|table|h[1-6]|body|html|title"
# Every repeat is bounded or cannot fail, which keeps Python's backtracking search linear.
_PROSE = rf"""
      (?<=[.!?])(?<!\b[A-Za-z]\.)(?<!\b(?:Mr|Ms|Dr|St|No|vs)\.)(?<!\bMrs\.)\s+
    | (?<=[.!?]["');])\s+(?=[A-Z])
    | (?<=[a-z]{{2}}[.!?])(?=[A-Z][a-z]{{1,15}}\ )
    | (?<=。)
    | \n(?![a-z])\s*  # a line that goes on in lower case was only wrapped
    | <!-- | -->
    | </?(?:{BLOCK_TAGS}|span)(?:\ [^<>]{{0,120}})?/?>
"""
_DATA = r"""
      ["']:\s{0,40}(?:[\[{]\s{0,40}){0,4}["']?
    | ["']?(?:\s{0,40}[\]}]){0,4},\s{0,40}(?:[\[{]\s{0,40}){0,4}["']
    | [\[{]\s{0,40}["']
    | ["'](?:\s{0,40}[\]}]){1,4}
"""
_PROSE_BREAK = re.compile(_PROSE, re.VERBOSE)
_DATA_BREAK = re.compile(f"{_DATA}|{_PROSE}", re.VERBOSE)
_SIGN_OF_A_BREAK = re.compile(r"[.!?。\n<>:\[].", re.DOTALL)
_SIGN_OF_DATA = re.compile(r"""["']:\s?["'\[{\dtfnTFN]|\[\s{0,40}["']""")


class Sentence(NamedTuple):
    start: int
    end: int
    text: str  # in lower case, with single spaces


def flattened(text: str) -> str:
    return " ".join(text.casefold().split())


def sentences(text: str) -> list[Sentence]:
    breaks = []
    if _SIGN_OF_A_BREAK.search(text):  # most memories are one sentence, and this is much quicker
        pattern = _DATA_BREAK if _SIGN_OF_DATA.search(text) else _PROSE_BREAK
        breaks = [each.span() for each in pattern.finditer(text)]
    found, start = [], 0
    for end, following in [*breaks, (len(text), 0)]:
        piece = text[start:end]
        if words := flattened(piece):
            found.append(Sentence(end - len(piece.lstrip()), start + len(piece.rstrip()), words))
        start = following
    return found
