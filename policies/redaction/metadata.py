"""Redacts a JSON value. Its keys and values are laid out as one text, so `find` runs once."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from policies.findings import Finding
from policies.redaction.text import redact

Leaf = tuple[str, str]  # the key that says what a value is, and the value as text
Find = Callable[[str], list[Finding]]

BETWEEN_LEAVES = "\n;\n"
LABEL_CHARACTERS = 32
_NEEDS_ESCAPING = re.compile(r'["\\\x00-\x1f]')


def redact_json(
    value: Any, find: Find, find_alone: Find | None = None
) -> tuple[Any, list[Finding]]:
    """A redacted copy, and the findings. Their offsets count within the key or value they lie in.

    A number with a finding becomes a string. Keys that come out alike are numbered.
    `find_alone` is given each key and value by itself, for patterns that are anchored.
    """
    leaves = list(_leaves(value))
    found = search_leaves(dict.fromkeys(leaves), find)
    for leaf in set(leaves):
        if find_alone and (more := find_alone(leaf[1])):
            found[leaf] = sorted([*found.get(leaf, ()), *more])
    redacted = {leaf: redact(leaf[1], findings) for leaf, findings in found.items()}
    root = [value]
    pending: list[tuple[Any, Any, str]] = [(root, 0, "")]
    while pending:  # a loop, since depth is the writer's choice
        parent, place, label = pending.pop()
        item = parent[place]
        if isinstance(item, dict):
            keys = _distinct(item, redacted)
            parent[place] = copy = dict(zip(keys, item.values(), strict=True))
            pending += zip([copy] * len(keys), keys, _labels(item, label), strict=True)
        elif isinstance(item, list):
            parent[place] = items = list(item)
            pending += [(items, index, label) for index in range(len(items))]
        else:
            parent[place] = redacted.get((label, str(item)), item) if _is_leaf(item) else item
    return root[0], [finding for leaf in leaves for finding in found.get(leaf, ())]


def _is_leaf(item: Any) -> bool:
    return item is not None and not isinstance(item, bool)


def _leaves(value: Any) -> Iterator[Leaf]:
    pending = [("", value)]
    while pending:
        label, item = pending.pop()
        if isinstance(item, dict):
            yield from (("", key) for key in item)
            pending += reversed(list(zip(_labels(item, label), item.values(), strict=True)))
        elif isinstance(item, list):
            pending += [(label, element) for element in reversed(item)]
        elif _is_leaf(item):
            yield label, str(item)


def _labels(entries: dict[str, Any], inherited: str) -> list[str]:
    """A "value" is what a "name" beside it, or else the key above it, says it is."""
    name = entries.get("name", entries.get("key"))
    vague = {key: f"{inherited} {key}" for key in ("number", "id")}
    vague["value"] = name if isinstance(name, str) else inherited
    return [vague.get(key, key)[-LABEL_CHARACTERS:] for key in entries]


def search_leaves(leaves: Iterable[Leaf], find: Find) -> dict[Leaf, list[Finding]]:
    lines: list[str] = []
    places: list[tuple[int, int, Leaf]] = []
    length = 0
    for leaf in leaves:
        label, text = (_NEEDS_ESCAPING.sub(";", part) for part in leaf)
        # Quoted after its key, a value cannot hold quotes. One that does also stands alone.
        forms = [(f'"{label}": "', text, '"')] if label else []
        if not label or text != leaf[1]:
            forms.append(("", leaf[1], ""))
        for before, shown, after in forms:
            places.append((length + len(before), length + len(before) + len(shown), leaf))
            lines.append(f"{before}{shown}{after}{BETWEEN_LEAVES}")
            length += len(lines[-1])

    found: dict[Leaf, set[Finding]] = defaultdict(set)
    for finding in find("".join(lines)) if lines else ():
        index = bisect_right(places, finding.start, key=lambda place: place[1])
        while index < len(places) and places[index][0] < finding.end:
            start, end, leaf = places[index]
            first, last = max(finding.start, start) - start, min(finding.end, end) - start
            if first < last:
                found[leaf].add(replace(finding, start=first, end=last))
            index += 1
    return {leaf: sorted(findings) for leaf, findings in found.items()}


def _distinct(entries: dict[str, Any], redacted: dict[Leaf, str]) -> list[str]:
    taken = {key for key in entries if ("", key) not in redacted}
    copies: Counter[str] = Counter()
    keys = []
    for key in entries:
        if ("", key) in redacted:
            key = stem = redacted["", key]
            while key in taken:
                copies[stem] += 1
                key = f"{stem} ({copies[stem] + 1})"
            taken.add(key)
        keys.append(key)
    return keys
