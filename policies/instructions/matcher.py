"""Runs many rules over a text in one pass."""

import re
from collections.abc import Iterator, Sequence

import re2

from policies.instructions.corrections import is_correction
from policies.instructions.letters import plain
from policies.instructions.rules import Rule, shipped_rules
from policies.patterns import compiled

# One search is linear, but a search after every match need not be. This allows 64 in 64 KiB.
_MOST_CHARACTERS_SEARCHED = 2**22
_PATTERN_PIECE = re.compile(
    r"\\Q(?P<quoted>.*?)(?:\\E|\Z)|\\.|\(\?P?<\w+>"
    r"|(?P<set>\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\])|(?P<letter>[^\x00-\x7f])",
    re.DOTALL,
)
_CASED_ALPHABETS = "".join(map(chr, range(0xC0, 0x530)))  # Latin, Greek and Cyrillic


class Matcher:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = tuple(rules)
        self._patterns = ["(?i)" + _PATTERN_PIECE.sub(_as_normalised, r.pattern) for r in rules]
        options = re2.Options()
        options.log_errors = False
        self._set = re2.Set.SearchSet(options)
        try:
            for pattern in self._patterns:
                self._set.Add(pattern)
            self._set.Compile()
        except re2.error:  # too large for one automaton, so each rule is searched for alone
            self._set = None

    def types_in(self, sentence: str) -> set[str]:
        return {
            self._type(index, sentence, span)
            for index in self._candidates(sentence)
            for span in self._spans(index, sentence)
        }

    def across_sentences(self, text: str) -> Iterator[tuple[int, int, str]]:
        """A pattern that starts with ^ is about one sentence, and is left out."""
        for index in self._candidates(text):
            if not self._rules[index].pattern.startswith("^"):
                for span in self._spans(index, text):
                    yield *span, self._type(index, text, span)

    def _type(self, index: int, text: str, span: tuple[int, int]) -> str:
        """A tenant's own rule always gives its own type."""
        rule = self._rules[index]
        if rule.type == "override" and is_correction(text, *span) and rule in shipped_rules():
            return "standing_change"
        return rule.type

    def _candidates(self, text: str) -> Sequence[int]:
        return range(len(self._rules)) if self._set is None else self._set.Match(text) or ()

    def _spans(self, index: int, text: str) -> Iterator[tuple[int, int]]:
        found = False
        for searches, match in enumerate(compiled(self._patterns[index]).finditer(text)):
            start, end = match.span()
            if searches * len(text) > _MOST_CHARACTERS_SEARCHED:
                if found and start < len(text):
                    yield start, len(text)  # what cannot be searched is not passed as clean
                return
            if end > start:
                found = True
                yield start, end


def _as_normalised(piece: re.Match[str]) -> str:
    """Text loses its accents and look-alikes, so a pattern's letters must lose theirs too."""
    if piece["letter"]:
        return _any_form(piece["letter"])
    if piece["quoted"]:
        return "".join(map(_any_form, piece["quoted"]))
    if piece["set"] and not piece["set"].isascii() and not piece["set"].startswith("[^"):
        listed = "".join(letter for letter in piece["set"] if not letter.isascii())
        members = "".join(compiled(piece["set"]).findall(_CASED_ALPHABETS + listed))
        return f"(?:{piece['set']}|{_any_form(members)})"
    return piece[0]


def _any_form(letters: str) -> str:
    cases = {case for each in letters for case in (each, each.swapcase()) if len(case) == 1}
    return f"(?:{'|'.join(sorted({re2.escape(plain(case).casefold()) for case in cases}))})"
