"""Reads an English sentence as a fact that can have only one value, where it is one."""

import re
from typing import NamedTuple

MAX_WORDS = 24  # a fact is looked for only at the start of a text

# The patterns read a claim, whose words have lost a final "s" and their articles.
_ATTRIBUTE = """
    name surname nickname age birthday birthdate addres email phone number code id username city
    country hometown nationality citizenship timezone zone language currency job title role
    occupation profession employer manager bos supervisor owner lead assignee doctor dentist wife
    husband spouse partner limit budget price cost rate fee salary balance total threshold quota
    deadline date time statu priority severity plan tier version size height weight type color
    capital ceo port region url location major method window period
""".split()  # noqa: SIM905
_STATES = {
    "progress": "open|closed|resolved|pending|cancell?ed|approved|rejected",
    "marriage": "married|single|divorced|widowed|engaged",
    "switch": "enabled|disabled|active|inactive|suspended",
    "payment": "paid|unpaid|overdue|refunded",
}
_KINDS_OF_PLACE = frozenset({"city", "country", "countryside", "suburb", "mountain", "home"})
_NUMBER = r"(?:[$€£¥] )?(?:-?\d\S*|one|two|three|four|five|six|seven|eight|nine|ten)"
_IS = "(?:is|am|are)"
_VERBS = {
    "home": rf"(?:live|reside|{_IS} living|{_IS} based|(?:have )?moved) (?:in|to(?<=moved to))",
    "employer": rf"(?:work|{_IS} working|{_IS} employed) (?:at|for|by)",
    "job": "work as",
    "origin": rf"(?:{_IS}|come) from",
    "birth": "(?:was |were )?born (?:in|on)",
    "spouse": rf"(?:{_IS} )?married to",
    "manager": "report to",
    "assignee": rf"(?:{_IS} )?(?:assigned to|owned by|managed by)",
    "name": rf"{_IS} (?:called|named)",
    "place": r"is located (?:in|at|on)|(?:(?<=desk )|(?<=office )|(?<=headquarter ))is (?:in|on)",
    "due": rf"{_IS} (?:due|scheduled)(?: on| in| at| by| for)?",
    "expiry": "(?:expire|renew) (?:on|in|at)",
    "start": "(?:start|ship|launche?) (?:on|in|at)",
    "price": rf"cost(?= {_NUMBER})",
}
_PREDICATE = re.compile(
    " (?:"
    + "|".join(f"(?P<{name}>{pattern})" for name, pattern in _VERBS.items())
    + f"|(?P<is>{_IS})|(?P<have>have)) "
)
_NAMES_AN_ATTRIBUTE = re.compile(
    rf"\b(?:favorite|preferred|default)\b|\b(?:{'|'.join(_ATTRIBUTE)})(?:$| of | for )"
)
_ONE_OF_MANY = re.compile(r"\b(?:one of|some|another|other|if|when|wish|want|would|to|think)\b")
_STATE = re.compile("(?:" + "|".join(f"(?P<{n}>{p})" for n, p in _STATES.items()) + ")$")
_AMOUNT = re.compile(rf"((?:(?:at|on) )?{_NUMBER})(?: (.*))?$")
_ASIDE = re.compile(r" (?:and|but|with|because|since|so|which|where|i|it)\b")
_CONDITION = re.compile(r" (?=(?:for|per|during|when|if|on|until) )")


class Fact(NamedTuple):
    topic: str  # whose fact it is, and which
    value: frozenset[str]
    condition: str  # as in "... for gold members"

    def contradicts(self, other: "Fact") -> bool:
        # "Paris, France" only adds to "Paris".
        differs = not (self.value <= other.value or other.value <= self.value)
        return differs and (self.topic, self.condition) == (other.topic, other.condition)


def fact_of(words: list[str], claim: list[str]) -> Fact | None:
    sentence = " " + " ".join(claim[:MAX_WORDS])
    predicate = _PREDICATE.search(sentence)
    if predicate is None:
        return None
    subject, kind = sentence[: predicate.start()].strip(), predicate.lastgroup
    if _ONE_OF_MANY.search(subject):
        return None
    rest = _ASIDE.split(sentence[predicate.end() :], maxsplit=1)[0]
    value, *condition = _CONDITION.split(rest, maxsplit=1)
    if kind in {"home", "origin", "employer"} and _only_describes(words, value):
        return None
    if kind == "birth":  # a year and a town do not contradict each other
        kind += str(any(map(str.isdigit, value)))
    elif kind == "have" or (kind == "is" and not _is_attribute(subject, predicate[0])):
        if amount := _AMOUNT.match(value):
            kind, value = f"{kind} so many {amount[2] or ''}", amount[1]
        elif state := _STATE.match(value):
            kind = state.lastgroup
        else:
            return None
    return Fact(f"{subject}/{kind}", frozenset(value.split()), "".join(condition))


def _only_describes(words: list[str], value: str) -> bool:
    """One can live in "a small town" and in Texas."""
    start, first = " ".join(words[: 2 * MAX_WORDS]), value.partition(" ")[0]
    return f" a {first}" in start or f" an {first}" in start or first in _KINDS_OF_PLACE


def _is_attribute(subject: str, verb: str) -> bool:
    return verb == " is " and _NAMES_AN_ATTRIBUTE.search(subject) is not None
