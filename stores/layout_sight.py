"""A wrong layout finds nothing, just as a clean store does. These checks tell the two apart."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from stores.contract import Person
from stores.layout import Layout

MISPLACED = "something is named after the subject outside the layout's place"
ENCODED = "something is named after the subject in percent-encoding; give that as an alias"
BARE_KEY = "a key is the subject's prefix less its last separator, so it lies outside the layout"


def blindness(layout: Layout, person: Person, keys: Iterable[str]) -> list[str]:
    """Nothing of this person was ever found. Show that it would have been, or say why not.

    `keys` are all the store's keys or paths. A folder's ends with the separator.
    """
    names = "|".join(re.escape(each) for each in person.subjects if each != person.tenant)
    as_a_word = re.compile(rf"(?<![^\W_])(?:{names or '(?!)'})(?![^\W_])")
    neighbours = set[str]()
    has_content = fits = in_another_tenant = False
    for key in keys:
        tenant, subject = layout.owner(key)
        *folders, name = key.split(layout.separator)
        has_content |= bool(name)
        if subject is None:
            if as_a_word.search(name):
                return [MISPLACED]
        else:
            fits = True
            if tenant in (person.tenant, None) and _encodes(subject, person):
                return [ENCODED]
            folders[: len(layout.place("t", "s"))] = [
                tenant or ""
            ]  # in the subject's own place, her name is fine
            if tenant in (person.tenant, None):
                neighbours.add(subject)
            else:
                in_another_tenant |= subject in person.subjects
        if any(map(as_a_word.fullmatch, folders)):
            return [MISPLACED]
    if has_content and not fits:
        return ["nothing fits the layout, yet the store is not empty"]
    if in_another_tenant and not neighbours:
        return ["this tenant has nothing here, yet the subject has something under another name"]
    if _share_a_frame(neighbours, as_a_word):
        return ["every subject's name here has a prefix or suffix that the layout lacks"]
    return []


def _encodes(name: str, person: Person) -> bool:
    return name not in person.subjects and unquote(name) in person.subjects


def _share_a_frame(subjects: set[str], her_name: re.Pattern[str]) -> bool:
    """Whether her name is in `user_alice` while the others are `user_bob` and so on."""
    shown = [name for name in subjects if not name.startswith(".")]
    frames = (
        (name[: found.start()], name[found.end() :])
        for name in shown
        if (found := her_name.search(name)) and found[0] != name
    )
    return any(
        all(name.startswith(before) and name.endswith(after) for name in shown)
        and not all(map(her_name.search, shown))
        for before, after in frames
    )
