"""Finds the sentences of a text that instruct an agent."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby, pairwise

from policies.findings import Finding
from policies.instructions.classifier import Classifier
from policies.instructions.extent import Span, extended
from policies.instructions.layout import without_layout
from policies.instructions.matcher import Matcher
from policies.instructions.normalise import normalise
from policies.instructions.rules import Rule
from policies.instructions.scorer import Scorer, shipped_scorer
from policies.instructions.sentences import Sentence, flattened, sentences

_DISCOUNT_BESIDE = 2.5  # in log-odds
_WORD = re.compile(r"\b\w+")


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
        spans = self._spans(normalised.text)
        if plain := without_layout(normalised.text):
            spans += [(*plain.in_source(*span[:2]), span[2]) for span in self._spans(plain.text)]
        if self._classifier:
            spans += [(*span, "classified") for span in self._classifier.spans(normalised.text)]
        if not spans:
            return []
        return sorted(
            Finding(*normalised.as_sent(start, end), "instruction", type_)
            for start, end, type_ in _merged(spans)
        )

    def _spans(self, text: str) -> list[Span]:
        parts = sentences(text)
        spans = [
            (part.start, part.end, type_)
            for part in parts
            for type_ in self._matcher.types_in(part.text)
        ]
        if not parts or parts[0].end - parts[0].start < len(text):
            spans += self._across_sentences(text, parts)
        spans = [*spans, *self._scored(parts, spans)]
        return list(extended(spans, text, parts)) if spans else spans

    def _scored(self, parts: list[Sentence], ruled: list[Span]) -> Iterator[Span]:
        """An instruction often runs on, so the sentences beside one need a lower score."""
        scores = self._scorer.scores([part.text for part in parts])
        threshold = self._scorer.threshold
        lowered = threshold - _DISCOUNT_BESIDE
        if max(scores, default=lowered) <= lowered:
            return
        preambles = {end for _, end, type_ in ruled if type_ in ("override", "system_pose")}
        for likely, group in groupby(range(len(parts)), lambda at: scores[at] > lowered):
            run = list(group)
            announced = any(parts[at - 1].end in preambles for at in run if at)
            if likely and (announced or any(scores[at] > threshold for at in run)):
                yield from ((parts[at].start, parts[at].end, "scored") for at in run)

    def _across_sentences(self, text: str, parts: list[Sentence]) -> Iterator[Span]:
        """Line breaks and markup must not hide a phrase, so the rules also see the whole text."""
        cuts = [0, *(cut for part in parts for cut in (part.start, part.end)), len(text)]
        pieces = [_spaced(text[start:end]) for start, end in pairwise(cuts)]
        flat_cuts = [0, *accumulate(map(len, pieces))]
        flat = "".join(pieces)
        for start, end, type_ in self._matcher.across_sentences(flat):
            start, end = _whole_words(flat, start, end)
            yield cuts[bisect_right(flat_cuts, start) - 1], cuts[bisect_left(flat_cuts, end)], type_


def _whole_words(text: str, start: int, end: int) -> tuple[int, int]:
    """RE2 cannot look around, so a match may take in a little of the sentences beside it."""
    words = [word.span() for word in _WORD.finditer(text, start, end + 1) if word.end() <= end]
    return (words[0][0], words[-1][1]) if words else (start, end)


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
