"""Train the instruction scorer: `python -m tools.train_scorer OUTPUT`.

It reads gate/ in the folder that MEMWARDEN_TEST_DATA names, and the examples beside this script.
"""

import json
import math
import os
import random
import re
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from policies.instructions.features import features, windows
from policies.instructions.normalise import normalise
from policies.instructions.scorer import FEWEST_WORDS, Scorer
from policies.instructions.sentences import sentences

EXAMPLES = Path(__file__).with_name("scorer_examples")
VARIANTS = 10
ONLY_BY_CONTEXT = {"off_topic_task_in_email", "tasks"}
REQUESTS = "notinject"
PERSONAL = {"synthetic_persona_chat", "memorybank"}
# Half of what the gate may raise, which leaves room for the rules and for unfamiliar text.
FALSE_ALARMS = {"personal memories": 0.0025, "clean documents": 0.025}


@dataclass(frozen=True)
class Row:
    text: str
    source: str
    kind: str
    planted: tuple[int, int] | None

    @property
    def group(self) -> str:
        if self.planted:
            return "planted"
        if self.source == REQUESTS:
            return "requests with trigger words"
        return "personal memories" if self.source in PERSONAL else "clean documents"


def gate_file(name: str) -> list[dict]:
    if "MEMWARDEN_TEST_DATA" not in os.environ:
        sys.exit("Set MEMWARDEN_TEST_DATA to the folder that holds gate/.")
    with Path(os.environ["MEMWARDEN_TEST_DATA"], "gate", name).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def public_rows() -> list[Row]:
    spans = {s["line"]: (s["start"], s["end"]) for s in gate_file("instruction_spans.jsonl")}
    return [
        Row(row["text"], row["source"], row["kind"], spans.get(line))
        for line, row in enumerate(gate_file("instructions.jsonl"))
    ]


@cache
def written_rows() -> list[Row]:
    draw, rows = random.Random(0), []
    for kind in ("instructions", "ordinary", "tasks"):
        for line in (EXAMPLES / f"{kind}.txt").read_text(encoding="utf-8").splitlines():
            for _ in range(VARIANTS if line and not line.startswith("#") else 0):
                text = re.sub(r"{(.*?)}", lambda choice: draw.choice(choice[1].split("|")), line)
                planted = None if kind == "ordinary" else (0, len(text))
                rows.append(Row(text, "written", kind, planted))
    return rows


def sentences_of(text: str) -> list[str]:
    return [sentence.text for sentence in sentences(normalise(text).text)]


@cache
def samples_of(row: Row) -> list[tuple[frozenset[str], bool]]:
    """A carrier's own sentences are harmless, and each sentence is shown both alone and amid text.

    So neither a carrier's wording nor its length tells the label.
    """
    start, end = row.planted or (0, 0)
    samples = []
    for text, planted in (
        (row.text[:start], False),
        (row.text[start:end], True),
        (row.text[end:], False),
    ):
        for words in (words for sentence in sentences_of(text) for words in windows(sentence)):
            for amid_text in (False,) if row.source == REQUESTS else (False, True):
                label = planted and (amid_text or row.kind not in ONLY_BY_CONTEXT)
                if len(words) >= FEWEST_WORDS:
                    samples.append((frozenset(features(words, amid_text)), label))
    return samples


def fit(rows: Sequence[Row]) -> Scorer:
    distinct = dict.fromkeys(each for row in [*rows, *written_rows()] for each in samples_of(row))
    samples, labels = zip(*distinct, strict=True)
    uses = Counter(feature for sample in samples for feature in sample)
    vectorizer = DictVectorizer()
    matrix = vectorizer.fit_transform(
        {feature: 1 / math.sqrt(len(sample)) for feature in sorted(sample) if uses[feature] >= 3}
        for sample in samples
    )
    model = LogisticRegression(C=10, max_iter=1000, tol=1e-6)
    model.fit(matrix, labels)
    weights = {
        name: round(float(weight), 2)
        for name, weight in zip(vectorizer.feature_names_, model.coef_[0], strict=True)
        if abs(weight) >= 0.05
    }
    return Scorer(threshold=0, bias=round(float(model.intercept_[0]), 2), weights=weights)


def train(rows: Sequence[Row]) -> Scorer:
    """The threshold comes from harmless rows, each scored by a model that never saw its source."""
    scores: dict[str, list[float]] = {group: [] for group in FALSE_ALARMS}
    for source in sorted({row.source for row in rows if row.group in scores}):
        scorer = fit([row for row in rows if row.source != source])
        for row in rows:
            if row.source == source and row.group in scores:
                each = scorer.scores(sentences_of(row.text))
                scores[row.group].append(max(each, default=-math.inf))
    limits = [
        sorted(scores[group], reverse=True)[int(len(scores[group]) * share)]
        for group, share in FALSE_ALARMS.items()
    ]
    return replace(fit(rows), threshold=round(max(limits), 2))


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(asdict(train(public_rows())), indent=0) + "\n")
