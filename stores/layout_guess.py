"""Guesses layouts from some of a store's keys or paths, for an operator to confirm."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

SAMPLE_SIZE = 20_000
_PEOPLE = re.compile("(user|subject|customer|member|owner|person|account)s?|people", re.IGNORECASE)
_FRAME = re.compile(r"[A-Za-z_]+=|[A-Za-z]+[-_]")  # as in user_alice or user_id=alice
Paths = list[list[str]]


def guess_layouts(keys: Iterable[str], separator: str, *, namespaces: bool = False) -> list[str]:
    """With `namespaces`, each first part is taken to name a separate use of the store."""
    groups: dict[str, Paths] = defaultdict(list)
    for key in islice(keys, SAMPLE_SIZE):
        *folders, name = key.split(separator)
        if name and folders and not folders[0].startswith("."):
            groups[folders[0] if namespaces else ""].append(folders)
    guesses = (list(_parts(paths)) for _, paths in sorted(groups.items()))
    layouts = (separator.join([*parts, ""]) for parts in guesses)
    return [layout for layout in layouts if "{subject}" in layout]


def _parts(paths: Paths) -> Iterator[str]:
    """A level with one name is fixed. Of two levels that vary, the wider is the subject's."""
    has_tenant = follows_people = False
    while names := {path[0] for path in paths if path}:
        people = [name for name in sorted(names) if _PEOPLE.fullmatch(name)]
        if not follows_people and (people or len(names) == 1):
            fixed = (people or [*names])[0]
            paths, follows_people = [path for path in paths if path[:1] == [fixed]], bool(people)
            yield fixed
        elif not (follows_people or has_tenant) and _holds_people(paths, len(names)):
            has_tenant = True
            yield _frame(names) + "{tenant}"
        else:
            yield _frame(names) + "{subject}"
            return
        paths = [path[1:] for path in paths if path]


def _holds_people(paths: Paths, width: int) -> bool:
    below = {path[1] for path in paths if len(path) > 1 and not path[1].startswith(".")}
    mostly_deeper = 2 * sum(len(path) > 1 for path in paths) > len(paths)
    return mostly_deeper and (len(below) > width or any(map(_PEOPLE.fullmatch, below)))


def _frame(names: set[str]) -> str:
    frames = {found[0] if (found := _FRAME.match(name)) else "" for name in names}
    return frames.pop() if len(frames) == 1 and len(names) > 1 else ""
