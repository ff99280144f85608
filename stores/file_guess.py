"""Recognises a folder that has a file or a folder for each person, or a FAISS index."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from stores.named_after import LABEL, are_people

SAMPLE_SIZE = 200
_DATA = re.compile(r"(.+?)(\.(?:md|txt|jsonl?|ndjson|ya?ml|csv|pkl|pickle|parquet)(?:\.gz)?)")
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
    named = [_split(each) for each in _first(folder) if not _NOBODYS.fullmatch(each.name)]
    stems = [stem for stem, _ in filter(None, named)]
    if 2 * len(stems) <= len(named) or not are_people(stems, folder.name) or _has_code(folder):
        return []
    labels = {found[0] if (found := LABEL.match(each)) else "" for each in stems}
    label = labels.pop() if len(labels) == 1 else ""
    endings = Counter(ending for _, ending in filter(None, named))
    return [f"{label}{{subject}}{ending}" for ending, _ in endings.most_common()]


def _first(folder: Path | str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return list(islice(entries, SAMPLE_SIZE))


def _split(entry: os.DirEntry[str]) -> tuple[str, str] | None:
    """Its name and its ending, if it may be a person's."""
    if entry.is_dir(follow_symlinks=False):
        return entry.name, "/"
    found = _DATA.fullmatch(entry.name) if entry.is_file(follow_symlinks=False) else None
    return (found[1], found[2]) if found else None


def _has_code(folder: Path) -> bool:
    def names(path: Path | str) -> Iterator[str]:
        entries = _first(path)
        yield from (each.name for each in entries)
        for each in entries:
            if each.is_dir(follow_symlinks=False):
                yield from names(each.path)

    return any(map(_CODE.search, islice(names(folder), 5 * SAMPLE_SIZE)))
