"""Guesses layouts from some of a store's keys or paths, for an operator to confirm."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from stores.identifiers import EMAIL_PATTERN

SAMPLE_SIZE = 20_000
_PEOPLE = re.compile("(user|subject|customer|member|owner|person|account)s?|people", re.IGNORECASE)
_FRAME = re.compile(r"[A-Za-z_]+=|[A-Za-z]+[-_]")  # as in user_alice or user_id=alice
_FILE = re.compile(r"(.+?)(\.(?:md|txt|jsonl?|ya?ml|csv|db|sqlite3?|pkl|parquet)(?:\.gz)?)")
# As in README.md, docstore.json and 2026-01-31.md.
_NOBODY = re.compile(
    r"\.|(all|readme|license|changelog|index|config|settings|memory|\w*store|\d{4}-\d\d(-\d\d)?)\Z",
    re.IGNORECASE,
)
Paths = list[list[str]]


def guess_layouts(keys: Iterable[str], separator: str, *, namespaces: bool = False) -> list[str]:
    """With `namespaces`, each first part is taken to name a separate use of the store."""
    groups: dict[str, Paths] = defaultdict(list)
    for path in (key.split(separator) for key in islice(keys, SAMPLE_SIZE)):
        if path[-1] and not path[0].startswith(".") and (path[1:] or not namespaces):
            groups[path[0] if namespaces else ""].append(path)
    guesses = (each for _, paths in sorted(groups.items()) for each in _layouts(paths, separator))
    return list(map(separator.join, guesses))


def _layouts(paths: Paths, separator: str) -> Iterator[list[str]]:
    parts = list(_parts([path[:-1] for path in paths if path[1:]]))
    people, heads = None, [parts[:depth] for depth in range(len(parts) + 1)]
    if parts and "{subject}" in parts[-1]:
        yield [*parts, ""]
        people, heads = {e[len(parts) - 1] for e in paths if e[len(parts) :]}, [parts[:-1]]
    # Names at one level with one ending, such as alice.md and bob.md.
    kinds: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for *folders, name in paths:
        file = _FILE.fullmatch(name) if separator == "/" else None
        stem, ending = file.groups() if file else (name, "")
        for head in (each for each in heads if _is_at(folders, each)):
            if (head or ending) and not _NOBODY.match(stem):
                kinds[*head, ending].add(stem)
    # Beside people's folders, a name counts only if it is one of theirs.
    fitting = [
        (len(stems), kind)
        for kind, stems in kinds.items()
        if (stems & people if people else len(stems) > 1 or _is_a_persons_key(kind))
    ]
    if fitting:
        *head, ending = kind = max(fitting)[1]
        yield [*head, (parts[-1] if people else _frame(kinds[kind]) + "{subject}") + ending]


def _is_a_persons_key(kind: tuple[str, ...]) -> bool:
    """Even where there is only one, as user:alice."""
    *head, ending = kind
    return not ending and bool(head and _PEOPLE.fullmatch(head[-1]))


def _is_at(folders: list[str], head: list[str]) -> bool:
    pairs = zip(folders, head, strict=False)
    return len(folders) == len(head) and all(f == h or "{tenant}" in h for f, h in pairs)


def _parts(paths: Paths) -> Iterator[str]:
    """A level with one name is fixed. Of two levels that vary, the wider is the subject's."""
    has_tenant = follows_people = False
    while names := {path[0] for path in paths if path}:
        people = [name for name in sorted(names) if _PEOPLE.fullmatch(name)]
        is_fixed = len(names) == 1 and not EMAIL_PATTERN.fullmatch(min(names))
        if not follows_people and (people or is_fixed):
            fixed = (people or [*names])[0]
            paths, follows_people = [path for path in paths if path[:1] == [fixed]], bool(people)
            yield fixed
        elif len(names) > 1 and not (follows_people or has_tenant) and _holds_people(paths, names):
            has_tenant = True
            yield _frame(names) + "{tenant}"
        else:
            yield _frame(names) + "{subject}"
            return
        paths = [path[1:] for path in paths if path]


def _holds_people(paths: Paths, names: set[str]) -> bool:
    below = {path[1] for path in paths if len(path) > 1 and not path[1].startswith(".")}
    mostly_deeper = 2 * sum(len(path) > 1 for path in paths) > len(paths)
    return mostly_deeper and (len(below) > len(names) or any(map(_PEOPLE.fullmatch, below)))


def _frame(names: set[str]) -> str:
    frames = {found[0] if (found := _FRAME.match(name)) else "" for name in names}
    return frames.pop() if len(frames) == 1 and len(names) > 1 else ""
