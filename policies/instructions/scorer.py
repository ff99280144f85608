"""A linear model over a sentence's words, trained by tools/train_scorer.py."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import repeat

from policies.instructions.features import SENTENCES_OF_A_DOCUMENT, features, windows

FEWEST_WORDS = 3


@dataclass(frozen=True)
class Scorer:
    threshold: float
    bias: float
    weights: dict[str, float]

    def scores(self, sentences: Sequence[str]) -> list[float]:
        amid_text = len(sentences) >= SENTENCES_OF_A_DOCUMENT
        return [self._score(sentence, amid_text) for sentence in sentences]

    def _score(self, sentence: str, amid_text: bool) -> float:
        """The log-odds of the most instruction-like window of a lower-case sentence."""
        best = -math.inf
        for words in windows(sentence):
            if len(words) >= FEWEST_WORDS:
                seen = features(words, amid_text)
                total = sum(map(self.weights.get, seen, repeat(0.0)))
                best = max(best, self.bias + total / math.sqrt(len(seen)))
        return best


@cache
def shipped_scorer() -> Scorer:
    model = files("policies.instructions").joinpath("scorer.json")
    return Scorer(**json.loads(model.read_bytes()))
