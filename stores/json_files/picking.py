"""Picks the lines that may have a value under a key, so that the others need not be parsed.

It errs only by picking too many: any value that is spelt in an unusual way is picked.
"""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import accumulate, repeat

import numpy
import re2
from ahocorasick_rs import BytesAhoCorasick, Implementation

from stores.json_files.ids import digest_in, digest_of
from stores.json_files.values import bare

MAX_NUMBERS = 5000  # in one regular expression
MAX_FAST_PATTERNS = 10_000  # the fastest automaton takes some 2 KB for each
_ENDING = 12  # so many bytes of a value tell it from most others
_PLAIN_KEY = re.compile(r"[\w @$#:-]+", re.ASCII)
_INTEGER = re.compile("-?[0-9]+")

# Gives an offset in each line that it picks of a block.
Picker = Callable[[bytes], Iterable[int]]


def every_line(block: bytes) -> Iterator[int]:
    return accumulate((len(each) + 1 for each in block.split(b"\n")[:-1]), initial=0)


def by_value(field: str, values: Collection[str], *, as_prefixes: bool = False) -> Picker:
    key, numbers = field.rpartition(".")[2], list(filter(_INTEGER.fullmatch, values))
    is_plain = all(each.isprintable() and each for each in values)
    if not values:
        return lambda _: ()
    if not is_plain or (numbers and (as_prefixes or not _PLAIN_KEY.fullmatch(key))):
        return every_line
    pickers = [_by_escape("".join(values))]
    if texts := {*values} - {*numbers}:
        pickers.append(_by_text(texts, as_prefixes=as_prefixes))
    if numbers:
        pickers += _by_number(key, numbers), _by_escape(key)
    return lambda block: sorted(offset for each in pickers for offset in each(block))


def _by_text(values: Collection[str], *, as_prefixes: bool) -> Picker:
    quoted = (json.dumps(each, ensure_ascii=False).encode() for each in values)
    patterns = {each[:-1] if as_prefixes else each[-_ENDING:] for each in quoted}
    is_few = len(patterns) <= MAX_FAST_PATTERNS
    search = BytesAhoCorasick(patterns, implementation=Implementation.DFA if is_few else None)
    return lambda block: (start for _, start, _ in search.find_matches_as_indexes(block))


def _by_escape(characters: str) -> Picker:
    """The lines in which one of these is escaped, though it need not be."""
    units = {each.encode("utf-16-be")[:2].hex() for each in characters}
    pattern = re.compile(rf"\\(?:u(?i:{'|'.join(units)}){'|/' * ('/' in characters)})".encode())
    return lambda block: (e.start() for e in pattern.finditer(block)) if b"\\" in block else ()


def _by_number(key: str, numbers: Collection[str]) -> Picker:
    """A short number is in most lines, so it counts only after its key. 4.2e1 is 42 too."""
    either = "|".join(numbers) if len(numbers) <= MAX_NUMBERS else r"-?\d+"
    options = re2.Options()
    options.encoding, options.never_capture = options.Encoding.LATIN1, True
    source = rf'{re.escape(key)}"[ \t\r]*:[ \t\r[]*("?({either})\D|-?\d+[.eE]|-0)'
    pattern = re2.compile(source.encode(), options)
    return lambda block: (each.start() for each in pattern.finditer(block))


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


def misshapen(block: bytes) -> list[bytes]:
    """The lines that do not run from one brace to another, as a record's mostly do."""
    data = numpy.frombuffer(block if block.endswith(b"\n") else block + b"\n", "u1")
    ends = numpy.flatnonzero(data == ord("\n"))
    starts = numpy.concatenate([[0], ends[:-1] + 1])
    lasts = ends - 1 - (data[ends - 1] == ord("\r"))
    is_odd = (data[starts] != ord("{")) | (data[lasts] != ord("}"))
    return [block[start:end] for start, end in zip(starts[is_odd], ends[is_odd], strict=True)]


def parted(block: bytes, field: str) -> tuple[list[bytes], list[bytes]]:
    """The lines that seem to be objects with this field, and the others."""
    key, odd = b'%s"' % field.rpartition(".")[2].encode(), {*misshapen(block)}
    lines = block.removesuffix(b"\n").split(b"\n")
    places = list(map(bytes.find, lines, repeat(key)))
    if not odd and -1 not in places:
        return lines, []
    odd |= {each for each, place in zip(lines, places, strict=True) if place < 0}
    return [each for each in lines if each not in odd], [each for each in lines if each in odd]
