"""How far an instruction runs: to the end of its wrapped lines, and over the block it opens."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator

from policies.instructions.sentences import Sentence

Span = tuple[int, int, str]

_FINISHED = re.compile(r"[.!?。][\"')\]*]{0,3}$")
_ABBREVIATION = re.compile(r"\b(?:ltd|inc|co|corp|plc|llc|acct?|approx|ref|etc)\.$")
_INTRODUCES = re.compile(r":\**$|\b(?:the following(?: \w+)?|as follows|(?:these|next) steps)\.?$")
_ITEM = re.compile(r"[-*+•>`]|\(?(?:\d{1,3}|[a-z])[.)](?: |$)|step \d")
_LINE_TAG = re.compile(r"<br ?/?>\n?")
_PARAGRAPH_TAG = re.compile(r"</?(?:p|[ou]l|li)\b[^<>]*>")


def extended(spans: Iterable[Span], text: str, parts: list[Sentence]) -> Iterator[Span]:
    ends = [part.end for part in parts]
    reached: dict[str, int] = {}  # so that no sentence is walked twice for one type
    for start, end, type_ in sorted(spans):
        if end > reached.get(type_, 0):
            at = bisect_left(ends, end)
            reached[type_] = max(end, ends[_last(text, parts, at)]) if at < len(ends) else end
            end = reached[type_]
        yield start, end, type_


def _last(text: str, parts: list[Sentence], first: int) -> int:
    in_block = in_fence = False
    for at in range(first, len(parts) - 1):
        this, following = parts[at], parts[at + 1]
        gap = text[this.end : following.start]
        space = _PARAGRAPH_TAG.sub("\n\n", _LINE_TAG.sub("\n", gap))
        if space.strip():  # the end of a JSON string, a comment or an element
            return at
        same_paragraph = space.count("\n") < 2
        introduces = bool(_INTRODUCES.search(this.text))
        in_block |= introduces
        in_fence ^= this.text.count("```") % 2 == 1
        if in_block:
            listed = "<li" in gap or gap.endswith("  ") or _ITEM.match(following.text)
            goes_on = same_paragraph or introduces or in_fence or bool(listed)
        else:
            goes_on = same_paragraph and _is_unfinished(this, text[following.start])
        if not goes_on:
            return at
    return len(parts) - 1


def _is_unfinished(sentence: Sentence, next_character: str) -> bool:
    if _ABBREVIATION.search(sentence.text):
        return not next_character.isupper()
    return not _FINISHED.search(sentence.text)
