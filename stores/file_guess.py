"""Recognises a folder that has a file or a folder for each person, or a FAISS index."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from stores.named_after import LABEL, are_addresses, are_people

SAMPLE_SIZE = 200
_FIRST_FOLDERS, _START_BYTES = 20, 64 << 10
_DATA = re.compile(r"(.+?)(\.(?:md|txt|jsonl?|ndjson|ya?ml|csv|log|pkl|pickle|parquet)(?:\.gz)?)")
_CODE = re.compile(
    r"\.(pyi?|pyc|ipynb|[cm]?[jt]sx?|vue|svelte|go|rs|java|kt|swift|rb|erb|php|cs|c|cpp|h|sh|sql"
    r"|s?css|html?|j2|jinja2?|mdx|rst|adoc|tf|proto|graphql)\Z"
    r"|\A(package\.json|Makefile|Dockerfile|__pycache__)\Z"
)
_OF_PROGRAMS = re.compile(
    r"node_modules|(site|dist)-packages|vendor|src|docs?|documentation|content|templates|locales"
    r"|i18n|static|tests|fixtures|\.git|\.github"
)
_NOBODYS = re.compile(r"\..*|(readme|license|index)\.\w+", re.IGNORECASE)
_HELD = "(?:chat|history|memory|memories|messages|conversations?|notes|profile|preferences)"
_TAIL = re.compile(rf"[-_.]{_HELD}")
_FRAMED = re.compile(rf"((?:{_HELD}[-_])*)(.+?)((?:{_TAIL.pattern})*)")
_OWNER = re.compile(rb'"(?:user|customer)_?id"\s*:\s*"?([^",\s}]+)', re.IGNORECASE)


class _Name(NamedTuple):
    head: str
    stem: str
    tail: str


def has_a_faiss_index(folder: Path) -> bool:
    """As LangChain saves one: the vectors, and a pickle with their texts."""
    indexes = (Path(each.path) for each in _first(folder) if each.name.endswith(".faiss"))
    return any(each.with_suffix(".pkl").is_file() for each in indexes)


def layouts_in(folder: Path, base: Path) -> list[str]:
    """One for the people's folders, and one for each ending that their files have."""
    # Above `base` lies the application's own place, which may well be /usr/src/app.
    parts = folder.relative_to(base).parts if folder.is_relative_to(base) else folder.parts[-2:]
    if any(map(_OF_PROGRAMS.fullmatch, parts)) or "node_modules" in folder.parts:
        return []
    entries = [each for each in _first(folder) if not _NOBODYS.fullmatch(each.name)]
    split = [(each, pair) for each in entries if (pair := _split(each))]
    names = _framed([named for _, named in split])
    if 2 * len(names) <= len(entries):
        return []
    stems = [each.stem for each in names]
    if not are_people(stems, folder.name):
        if len(names) < 2 or not all(map(_names_its_owner, (e for e, _ in split), stems)):
            return []
    elif 2 * sum(bool(LABEL.match(each)) for each in stems) > len(stems):
        names = _labelled(names)
    if not are_addresses(stems) and _has_code(_first(folder)):
        return []
    frames = [each for each, _ in Counter((each.head, each.tail) for each in names).most_common()]
    # {subject}.json would take in alice_memory.json too, so it comes after.
    frames.sort(key=lambda frame: not (frame[0] or _TAIL.match(frame[1])))
    return [f"{head}{{subject}}{tail}" for head, tail in frames]


def _framed(split: list[tuple[str, str]]) -> list[_Name]:
    """Without what the application adds to each id, as in alice_memory.json or chat_alice.md."""
    found = [(_FRAMED.fullmatch(stem), stem, ending) for stem, ending in split]
    counts = Counter(each.group(1, 3) for each, _, _ in found if each)
    return [
        _Name(each[1], each[2], each[3] + ending)
        if each and (counts[each.group(1, 3)] > 1 or are_addresses([each[2]]))
        else _Name("", stem, ending)
        for each, stem, ending in found
    ]


def _labelled(names: list[_Name]) -> list[_Name]:
    """With the label in the frame, if there is just one, and without names that lack it."""
    labels = {found[0] for each in names if (found := LABEL.match(each.stem))}
    others = [each.stem for each in names if not LABEL.match(each.stem)]
    if len(labels) > 1 or are_people(others, "users"):
        return names
    label = labels.pop()
    return [e._replace(head=e.head + label) for e in names if e.stem.startswith(label)]


def _names_its_owner(entry: os.DirEntry[str], stem: str) -> bool:
    """As alice.json does, if it starts with {"user_id": "alice"} and has no other user."""
    if not (entry.name.endswith(".json") and entry.is_file(follow_symlinks=False)):
        return False
    with suppress(OSError), open(entry.path, "rb") as file:
        return set(_OWNER.findall(file.read(_START_BYTES))) == {os.fsencode(stem)}
    return False


def _first(folder: Path | str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return list(islice(entries, SAMPLE_SIZE))


def _split(entry: os.DirEntry[str]) -> tuple[str, str] | None:
    """Its name and its ending, if it may be a person's."""
    if entry.is_dir(follow_symlinks=False):
        return entry.name, "/"
    found = _DATA.fullmatch(entry.name) if entry.is_file(follow_symlinks=False) else None
    return (found[1], found[2]) if found else None


def _has_code(entries: list[os.DirEntry[str]]) -> bool:
    """A few people may have uploaded a page or a script."""

    def names(path: str) -> Iterator[str]:
        inner = _first(path)
        yield from (each.name for each in inner)
        for each in inner:
            if each.is_dir(follow_symlinks=False):
                yield from names(each.path)

    folders = [each.path for each in entries if each.is_dir(follow_symlinks=False)][:_FIRST_FOLDERS]
    coded = sum(any(map(_CODE.search, islice(names(each), SAMPLE_SIZE))) for each in folders)
    return any(_CODE.search(each.name) for each in entries) or 2 * coded >= max(len(folders), 1)
