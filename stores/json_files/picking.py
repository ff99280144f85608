"""Picks the lines that may have a value under a key, so that the others need not be parsed.

It errs only by picking too many: any value that is spelt in an unusual way is picked.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import accumulate

from stores.json_files.ids import digest_in, digest_of

MAX_SPELT_OUT = 16  # values in one regular expression
_PLAIN_KEY = re.compile(r"[\w @$#:-]+", re.ASCII)
_BEFORE_A_VALUE = rb'"[ \t\r]*+:[ \t\r]*+(?:\[[ \t\r]*+)?'
_UNUSUAL = rb'"[^"\\\n]*+\\|-?\d++[.eE]|-0'

# Gives an offset in each line that it picks of a block.
Picker = Callable[[bytes], Iterable[int]]


def every_line(block: bytes) -> Iterator[int]:
    return accumulate((len(each) + 1 for each in block.split(b"\n")[:-1]), initial=0)


def by_value(field: str, values: Collection[str], *, as_prefixes: bool = False) -> Picker:
    key = field.rpartition(".")[2]
    if not (_PLAIN_KEY.fullmatch(key) and all(each.isprintable() for each in values)):
        return every_line
    wanted = {each.encode() for each in values}
    is_spelt_out = as_prefixes or len(wanted) <= MAX_SPELT_OUT
    either = b"(?:%s)" % b"|".join(map(re.escape, wanted))
    text, number = (either, either) if is_spelt_out else (rb'[^"\\\n]*+', rb"-?\d++")
    usual = b'"?' + either if as_prefixes else rb'"(%s)"|(%s)(?!\d)' % (text, number)
    start = re.escape(key.encode()) + _BEFORE_A_VALUE
    pattern = re.compile(b"%s(?:%s|%s)" % (start, _UNUSUAL, usual))
    escaped_key = re.compile(rb"\\u00(?i:%s)" % key.encode().hex("|").encode())

    def pick(block: bytes) -> list[int]:
        picked = [
            found.start()
            for found in pattern.finditer(block)
            if is_spelt_out or not found.lastindex or found[found.lastindex] in wanted
        ]
        escapes = escaped_key.finditer(block) if b"\\" in block else ()
        return sorted([*picked, *(found.start() for found in escapes)])

    return pick


def by_digest(ids: Collection[str]) -> Picker:
    wanted = set(map(digest_in, ids))

    def pick(block: bytes) -> Iterator[int]:
        start = 0
        for line in block.split(b"\n"):
            if digest_of(bare(line)) in wanted:
                yield start
            start += len(line) + 1

    return pick


def lines_in(block: bytes, picker: Picker) -> Iterator[tuple[int, int]]:
    """Where each picked line starts and ends, with its newline."""
    end = 0
    for offset in picker(block):
        if end <= offset < len(block):
            start, end = block.rfind(b"\n", 0, offset) + 1, block.find(b"\n", offset) + 1
            end = end or len(block)
            yield start, end


def bare(line: bytes) -> bytes:
    """Files that were joined have a BOM at the start of each."""
    return line.removeprefix(BOM_UTF8).rstrip(b"\r\n")
