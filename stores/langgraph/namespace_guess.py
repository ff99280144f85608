"""Guesses the patterns of a store's namespaces from some of them. No I/O.

A label that is wrongly taken for a person's id would lose project 7 with user 7. So a namespace
stays unmapped unless its wording, or a person who is known from elsewhere, says whose it is.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from stores.identifiers import EMAIL_PATTERN
from stores.langgraph.labels import OF_AN_ID, Word, lead_of, word_of
from stores.langgraph.owners import Namespaces
from stores.settings import Skipped

Labels = tuple[str, ...]
MOST_SKIPPED = 20
_UNTOLD = (
    "its labels do not say whose it is; add it to namespaces, with {subject} for the label that"
    " is a person's id, or to shared_namespaces"
)
_NO_TENANT = "it names no tenant, as the other namespaces do; give it a block of its own"
_TWO_SCOPES = "two of its labels may set users apart; add it to namespaces, with {tenant} for one"


class Guess(NamedTuple):
    personal: list[str]
    shared: list[str]
    skipped: list[Skipped]
    people: set[str]


def guess_namespaces(
    prefixes: Iterable[str], people: Collection[str], tenants: Collection[str]
) -> Guess:
    """`people` and `tenants` are those that the threads name."""
    split = (tuple(each.split(".")) for each in prefixes if not re.search("[{}*]", each))
    every = list(filter(all, split))
    placed = _place(every, people, tenants)
    people = {*people, *(labels[at] for labels, at in placed.items())}
    placed = (_place(every, people, tenants) | placed) if people else _by_shape(every)
    patterns, skipped = _patterns(placed, tenants)
    # Where the people's namespaces start with a name, so do the others.
    starts_with_name = bool(patterns) and not any(each[0] in "{*" for each in patterns)
    rest = [each for each in every if each not in placed]
    mapping = Namespaces(patterns, [])
    shared = sorted(
        {*filter(None, map(_shared_head, rest))}
        | {e[0] for e in rest if starts_with_name and _is_plain(e) and _is_unknown(e, mapping)}
    )
    mapping = Namespaces(patterns, shared)
    for labels in (each for each in rest if _is_unknown(each, mapping)):
        shown = (
            e if word_of(e) or (starts_with_name and not n) else "*" for n, e in enumerate(labels)
        )
        skipped[".".join(shown)] = _UNTOLD
    unmapped = [Skipped(f"namespace {place}", why) for place, why in sorted(skipped.items())]
    return Guess(patterns, shared, unmapped[:MOST_SKIPPED], {e[at] for e, at in placed.items()})


def _place(
    every: list[Labels], people: Collection[str], tenants: Collection[str]
) -> dict[Labels, int]:
    """By namespace, the position of its subject."""
    found = ((labels, _subject_at(labels, people, tenants)) for labels in every)
    return {labels: at for labels, at in found if at is not None}


def _subject_at(labels: Labels, people: Collection[str], tenants: Collection[str]) -> int | None:
    ids = {at: _role(labels, at, tenants) for at, each in enumerate(labels) if not word_of(each)}
    # Any id may equal a user's number.
    known = [at for at, each in enumerate(labels) if each in people and not each.isdigit()]
    named = [at for at, role in ids.items() if role is Word.PEOPLE]
    if sure := known or named or [at for at in ids if EMAIL_PATTERN.fullmatch(labels[at])]:
        return sure[0]
    free = [at for at, role in ids.items() if role is None]
    words = list(map(word_of, labels))
    if not free or Word.PERSONAL not in words or Word.SHARED in words[: free[0]]:
        return None
    if len(free) > 1 and any(labels[at].isdigit() for at in free):
        return None  # in memories.7.12, the 7 may be an organisation
    # The id beside the word, as in memories.alice.food and acme.alice.memories.
    word = words.index(Word.PERSONAL)
    return max((at for at in free if at < word), default=free[0])


def _role(labels: Labels, at: int, tenants: Collection[str]) -> Word | None:
    """What the label at this position is the id of, where anything says so."""
    before = word_of(labels[at - 1]) if at else None
    if before in OF_AN_ID:
        return before
    is_tenant = labels[at] in tenants and not labels[at].isdigit()
    return lead_of(labels[at]) or (Word.SCOPE if is_tenant else None)


def _by_shape(every: list[Labels]) -> dict[Labels, int]:
    """Where no wording helps: the label that varies beside one that does not, as in
    alice.chitchat and bob.chitchat."""
    alike = defaultdict[tuple[int, Labels], list[Labels]](list)
    for labels in (each for each in every if len(each) <= 2 and not _shared_head(each)):
        for at, label in enumerate(labels):
            if not (word_of(label) or label.isdigit() or _role(labels, at, ())):
                alike[at, labels[:at] + labels[at + 1 :]].append(labels)
    widest = sorted(alike.items(), key=lambda each: (len(each[1]), -each[0][0]))
    return {labels: at for (at, _), group in widest if group[1:] for labels in group}


def _patterns(
    placed: dict[Labels, int], tenants: Collection[str]
) -> tuple[list[str], dict[str, str]]:
    """A single scope is spelt out, so that one that comes later is not merged with it."""
    scopes = {labels: _scopes(labels, at, tenants) for labels, at in placed.items()}
    values = defaultdict[int, set[str]](set)  # of the first scope, the second, and so on
    for labels, positions in scopes.items():
        for nth, at in enumerate(positions):
            values[nth].add(labels[at])
    varying = [nth for nth, found in values.items() if len(found) > 1]
    patterns, skipped = set[str](), dict[str, str]()
    for labels, subject in placed.items():
        apart = [at for nth, at in enumerate(scopes[labels]) if nth in varying]
        pattern = _pattern(labels, subject, scopes[labels], apart)
        if len(apart) > 1:
            skipped[pattern.replace("{tenant}", "*")] = _TWO_SCOPES
        elif varying and not apart:
            skipped[pattern] = _NO_TENANT
        else:
            patterns.add(pattern)
    return sorted(patterns), skipped


def _scopes(labels: Labels, subject: int, tenants: Collection[str]) -> list[int]:
    """An id of nothing that is known, above the subject, may be a tenant's too."""
    ids = (at for at, each in enumerate(labels) if at != subject and not word_of(each))
    roles = ((at, _role(labels, at, tenants)) for at in ids)
    return [at for at, role in roles if role is Word.SCOPE or (role is None and at < subject)]


def _pattern(labels: Labels, subject: int, scopes: list[int], apart: list[int]) -> str:
    end = max([subject, *scopes]) + 1
    parts = [each if word_of(each) or at in scopes else "*" for at, each in enumerate(labels)]
    for at in apart:
        parts[at] = "{tenant}"
    parts[subject] = "{subject}"
    # Placeholders alone would claim every namespace, so the next name is spelt out too.
    if not any(map(word_of, labels[:end])) and any(map(word_of, labels[end : end + 1])):
        end += 1
    return ".".join(parts[:end])


def _shared_head(labels: Labels) -> str | None:
    """The first labels of a namespace, if their wording says that it is nobody's."""
    head = []
    for at, label in enumerate(labels):
        if not ((word := word_of(label)) or _role(labels, at, ()) is Word.SCOPE):
            break
        head.append(label if word else "*")
        if word is Word.SHARED:
            return ".".join(head)
    return None


def _is_plain(labels: Labels) -> bool:
    """Neither like an id, nor named as anything of a person's is."""
    return all(re.fullmatch("[A-Za-z_ -]+", each) and not word_of(each) for each in labels)


def _is_unknown(labels: Labels, mapping: Namespaces) -> bool:
    return mapping.owners(".".join(labels)).is_unknown
