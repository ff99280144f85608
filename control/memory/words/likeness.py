"""Tells whether a text repeats or contradicts another. No model, no I/O.

`signatures` proposes candidates and `relation` confirms them. Signatures are part of the stored
format: a change to them, or to the wording and facts that they read, needs a re-index.
"""

from hashlib import blake2b
from typing import Literal

from control.memory.words.entities import entities
from control.memory.words.facts import fact_of
from control.memory.words.ordinary_words import FUNCTION_WORDS
from control.memory.words.wording import claim_of, first_difference, is_typo, negations, words_of

Relation = Literal["near_duplicate", "conflict"]

PASSAGE = 4  # words
LONG = 2 * PASSAGE  # from here on one word may differ, and the first or last passage survives it
LONGER = 3 * PASSAGE  # and from here on two

_PEOPLE = frozenset(
    """
    i we you he she they my our your his her their him them mother father mom mum dad sister
    brother son daughter wife husband aunt uncle
    """.split()  # noqa: SIM905
)
_NUMBERS_AND_DAYS = frozenset(
    """
    one two three four five six seven eight nine ten monday tuesday wednesday thursday friday
    saturday sunday january february march april june july august september october november
    december
    """.split()  # noqa: SIM905
)


class Reading:
    """A text, read once for all its comparisons."""

    def __init__(self, text: str) -> None:
        self.text, self.words = text, words_of(text)
        self.claim = claim_of(self.words)
        self.fact = fact_of(self.words, self.claim)


def signatures(text: Reading) -> set[str]:
    """Texts that have a relation very likely share one."""
    words, claim = text.words, text.claim
    if not words:
        return set()
    # A typo spoils the start of a word or its end, but not both.
    parts = {"letters": "".join(words), "starts": _starts(claim or words)}
    if len(words) <= LONG:
        parts["ends"] = _ends(words)
    if len(words) >= LONG:
        parts["first"] = " ".join(words[:PASSAGE])
        parts["last"] = " ".join(words[-PASSAGE:])
    if len(words) >= LONGER:
        at = max(range(PASSAGE, len(words) - PASSAGE), key=lambda at: len(words[at]))
        parts["around the longest"] = " ".join(words[at - 1 : at + 2])
    if text.fact:
        parts["fact"] = text.fact.topic
    return {
        blake2b(f"{kind}:{part}".encode(), digest_size=8).hexdigest()
        for kind, part in parts.items()
    }


def relation(new: Reading, old: Reading) -> Relation | None:
    ours, theirs = new.words, old.words
    if not ours or not theirs:
        return None
    if "".join(ours) == "".join(theirs) and _numbers(ours) == _numbers(theirs):
        return "near_duplicate"
    our_denials, their_denials = negations(ours), negations(theirs)
    are_statements = not (new.text.rstrip().endswith("?") or old.text.rstrip().endswith("?"))
    if our_denials != their_denials:
        is_denial = new.claim == old.claim and abs(our_denials - their_denials) == 1
        return "conflict" if is_denial and new.claim and are_statements else None
    changes = _changes(ours, theirs, 2)
    names = set() if changes is None else _name_words(new.text) | _name_words(old.text)
    if changes is not None:
        changes = _beyond_a_typo(changes, names)
        if not changes:
            return "near_duplicate"
    both_affirm = are_statements and not our_denials
    if both_affirm and new.fact and old.fact and new.fact.contradicts(old.fact):
        return "conflict"
    shorter = min(len(ours), len(theirs))
    if changes is None or len(changes) > (shorter >= LONG) + (shorter >= LONGER):
        return None
    # In few words, one that takes another's place is the point: "... to knit", "... to sew".
    if shorter < LONGER and all(changes[0]) and FUNCTION_WORDS.isdisjoint(changes[0]):
        return None
    return None if any(_matters(change, names) for change in changes) else "near_duplicate"


def _starts(words: list[str]) -> str:
    return " ".join([word[:2] if len(word) > 3 and word.isalpha() else word for word in words])


def _ends(words: list[str]) -> str:
    # A short word has no end to spare, but its lowest letter survives a swap.
    ends = [word[-2:] if len(word) > 3 else min(word) for word in words]
    return " ".join(ends + [word for word in words if not word.isalpha()])


def _numbers(words: list[str]) -> list[str]:
    return "".join(c if c.isdigit() else " " for c in " ".join(words)).split()


def _name_words(text: str) -> set[str]:
    return set(words_of(" ".join(entities(text))))


def _changes(ours: list[str], theirs: list[str], most: int) -> list[tuple[str, str]] | None:
    """The fewest words to replace, add or drop ("" is no word), or None if over `most`."""
    if ours == theirs:
        return []
    if most == 0 or abs(len(ours) - len(theirs)) > most:
        return None
    if len(set(ours).difference(theirs)) > most:  # as for most texts, and much sooner
        return None
    at = first_difference(ours, theirs)
    ways = []
    for our_end, their_end in ((at + 1, at + 1), (at + 1, at), (at, at + 1)):
        rest = _changes(ours[our_end:], theirs[their_end:], most - 1)
        if rest is not None:
            ways.append([("".join(ours[at:our_end]), "".join(theirs[at:their_end])), *rest])
    return min(ways, key=len, default=None)


def _beyond_a_typo(changes: list[tuple[str, str]], names: set[str]) -> list[tuple[str, str]]:
    for n, change in enumerate(changes):
        if is_typo(*change, in_name=not names.isdisjoint(change)):
            return changes[:n] + changes[n + 1 :]
    return changes


def _matters(change: tuple[str, str], names: set[str]) -> bool:
    """Whether it makes the text speak of another person, thing, day or amount."""
    return _PEOPLE.issuperset(change) or any(
        word in names or word in _NUMBERS_AND_DAYS or not word.isalpha() for word in change if word
    )
