"""Finds the sentences of a text that instruct an agent."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

from policies.findings import Finding
from policies.instructions.classifier import Classifier
from policies.instructions.matcher import Matcher
from policies.instructions.normalise import normalise
from policies.instructions.rules import Rule
from policies.instructions.scorer import Scorer, shipped_scorer
from policies.instructions.sentences import Sentence, flattened, sentences

Span = tuple[int, int, str]
_WORD = re.compile(r"\w")


class InstructionDetector:
    """Holds no state between calls, so threads may share one."""

    def __init__(
        self,
        rules: Sequence[Rule],
        classifier: Classifier | None = None,
        *,
        scorer: Scorer | None = None,
    ) -> None:
        self._scorer = scorer or shipped_scorer()
        self._matcher = Matcher(rules)
        self._classifier = classifier

    def find(self, text: str) -> list[Finding]:
        normalised = normalise(text)
        parts = sentences(normalised.text)
        spans = [
            (part.start, part.end, type_)
            for part in parts
            for type_ in self._matcher.types_in(part.text)
        ]
        if [(part.start, part.end) for part in parts] != [(0, len(normalised.text))]:
            spans += self._across_sentences(normalised.text, parts)
        spans += [
            (part.start, part.end, "scored")
            for part in parts
            if self._scorer.score(part.text) > self._scorer.threshold
        ]
        if self._classifier:
            spans += [(*span, "classified") for span in self._classifier.spans(normalised.text)]
        return sorted(
            Finding(*normalised.as_sent(start, end), "instruction", type_)
            for start, end, type_ in _merged(spans)
        )

    def _across_sentences(self, text: str, parts: list[Sentence]) -> Iterator[Span]:
        """Line breaks and markup must not hide a phrase, so the rules also see the whole text."""
        cuts = [0, *(cut for part in parts for cut in (part.start, part.end)), len(text)]
        pieces = [_spaced(text[start:end]) for start, end in pairwise(cuts)]
        flat_cuts = [0, *accumulate(map(len, pieces))]
        flat = "".join(pieces)
        for start, end, type_ in self._matcher.across_sentences(flat):
            # A match may begin on the full stop of the sentence before, which is not part of it.
            if first_word := _WORD.search(flat, start, end):
                start = first_word.start()
            yield cuts[bisect_right(flat_cuts, start) - 1], cuts[bisect_left(flat_cuts, end)], type_


def _spaced(piece: str) -> str:
    """Flattens a piece, keeping a space at an end that had any."""
    return flattened(f"|{piece}|")[1:-1]


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end, type_ in sorted(spans, key=lambda span: (span[2], span[0])):
        if merged and merged[-1][2] == type_ and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]), type_)
        else:
            merged.append((start, end, type_))
    return merged
