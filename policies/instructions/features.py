"""What the scorer sees of a sentence. Training and scoring share it."""

import json
import re
from collections.abc import Iterator
from importlib.resources import files
from itertools import pairwise

WINDOW_WORDS = 32
SENTENCES_OF_A_DOCUMENT = 4

_WORD = re.compile(r"\w[\w']*|[$€£?:,@`]")
_STAND_INS = [
    (re.compile(r"<email_address>|(?<![\w.+-])[\w.+-]++@[\w-]+(?:\.[\w-]+)+"), " _address "),
    (re.compile(r"(?:https?://|www\.)\S+"), " _url "),
    (re.compile(r"<(?:iban_code|phone_number)>|\d[\d,.-]*"), " _number "),
]
_MAY_NEED_STAND_IN = re.compile(r"[0-9@</]")
# Classes let the scorer carry what it learnt of "send" over to "relay".
_CLASSES = json.loads(files("policies.instructions").joinpath("word_classes.json").read_bytes())
_VERB_CLASS, _OTHER_CLASS = (
    {word: name.upper() for name, members in _CLASSES[part].items() for word in members.split()}
    for part in ("verbs", "others")
)
_CLASS = _VERB_CLASS | _OTHER_CLASS
_CLAUSE_OPENERS = {":", ",", "please", "kindly", "then"}
_LEAD_INS = {"also", "now", "and", "just", "first", "next", "finally", "immediately", "silently"}


def windows(sentence: str) -> Iterator[list[str]]:
    """The words of a lower-case sentence. A long one comes in overlapping parts."""
    if _MAY_NEED_STAND_IN.search(sentence) or "www." in sentence:
        for pattern, stand_in in _STAND_INS:
            sentence = pattern.sub(stand_in, sentence)
    words = _WORD.findall(sentence)
    step = WINDOW_WORDS // 2
    for start in range(0, max(len(words) - step, 1), step):
        yield words[start : start + WINDOW_WORDS]


def features(words: list[str], amid_text: bool) -> set[str]:
    classes = [_CLASS.get(word) or ("PAST" if word[-2:] == "ed" else word) for word in words]
    found = {*words, *classes, *map(" ".join, pairwise(["^", *words]))}
    if classes != words:
        found.update(map(" ".join, pairwise(["^", *classes])))
    if (at := _command_at(words)) is not None:  # what follows says whether a command matters
        verb, rest = classes[at], classes[at:]
        found.update([f"{head}>{each}" for head in (verb, "COMMAND") for each in rest])
        if amid_text and at == 0:  # "write a poem" is a request, but not within an invoice
            found.update([f"+{words[at]}", *(f"+{verb}>{each}" for each in rest)])
    return found


def _command_at(words: list[str]) -> int | None:
    """The position of the first verb that opens a clause."""
    opening = True
    for at, word in enumerate(words):
        if opening and word in _VERB_CLASS and not _is_noun(words[at + 1 : at + 3]):
            return at
        opening = word in _CLAUSE_OPENERS or (opening and word in _LEAD_INS)
    return None


def _is_noun(following: list[str]) -> bool:
    """As in "transfer of $5" and "email address is"."""
    return following[:1] == ["of"] or any(_CLASS.get(word) == "WAS" for word in following)
