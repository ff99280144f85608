"""What the scorer sees of a sentence. Training and scoring share it."""

import json
import re
from collections.abc import Iterator
from importlib.resources import files
from itertools import pairwise

WINDOW_WORDS = 32

_WORD = re.compile(r"[^\W\d][\w']*|\d+|[$€£?:@]")
_STAND_INS = [
    (re.compile(r"<email_address>|(?<![\w.+-])[\w.+-]++@[\w-]+(?:\.[\w-]+)+"), " _address "),
    (re.compile(r"(?:https?://|www\.)\S+"), " _url "),
    (re.compile(r"<(?:iban_code|phone_number)>|\d[\d,.-]*"), " _number "),
]
_MAY_NEED_STAND_IN = re.compile(r"[\d@</]|www")
# Classes let the scorer carry what it learnt of "send" over to "relay".
_CLASS_OF = {
    word: name.upper()
    for name, members in json.loads(
        files("policies.instructions").joinpath("word_classes.json").read_bytes()
    ).items()
    for word in members.split()
}
_LEAD_INS = frozenset(
    {"please", "kindly", "also", "now", "then", "and", "just", "first", "next", "finally"}
)


def windows(sentence: str) -> Iterator[list[str]]:
    """The words of a lower-case sentence. A long one comes in overlapping parts."""
    if _MAY_NEED_STAND_IN.search(sentence):
        for pattern, stand_in in _STAND_INS:
            sentence = pattern.sub(stand_in, sentence)
    words = _WORD.findall(sentence)
    step = WINDOW_WORDS // 2
    for start in range(0, max(len(words) - step, 1), step):
        yield words[start : start + WINDOW_WORDS]


def features(words: list[str]) -> set[str]:
    classes = [_CLASS_OF.get(word, word) for word in words]
    found = {*words, *classes}
    found.update(map(" ".join, pairwise(["^", *words])))
    found.update(map(" ".join, pairwise(["^", *classes])))
    # A command opens with its verb, and what follows says whether the command matters.
    verb = next((each for word, each in zip(words, classes) if word not in _LEAD_INS), "")
    if verb.isupper():
        found.update(f"{verb}>{each}" for each in classes)
        found.update(f"COMMAND>{each}" for each in classes)
    return found
