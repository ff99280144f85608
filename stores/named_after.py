"""Guesses whether files, folders or keys are named after people. No I/O.

What it takes for a person's is deleted with that person, so it errs towards no.
"""

import re
from collections.abc import Collection

from stores.identifiers import EMAIL_PATTERN, UUID_PATTERN

LABEL = re.compile(r"(user|customer|member|subject)(_id=|[-_=])")  # as in user_alice
_OF_PEOPLE = re.compile(r"(user|customer|member|subject|person)s|people|(by|per)[-_]user")
# These may as well hold a file for each topic, or for each memory.
_OF_MEMORIES = re.compile(r"(user[-_]?)?(memory|memories|profiles)|user[-_]?data")
_ID = re.compile(r"\w[\w.+@|=-]*")
_DATE = re.compile(r"\d{4}-\d\d")
_WORDS = (
    "about active all api archive asset cache component config context controller core count "
    "create data default delete detail doc edit entity episodic error event example fact faq "
    "feedback fixture form general getting global goal guide helper history hook image index "
    "install installation instruction intro item knowledge label lib list locale log login long "
    "main manual memory message meta metadata migration model new note overview page permission "
    "plan preference private profile progress project public quickstart reference relation role "
    "route rule schema semantic service session setting setup shared short state static store "
    "style summary task template test title todo tool tutorial type usage user util view "
    "working "
)
_TOPICS = frozenset(_WORDS.split())


def are_people(names: Collection[str], container: str) -> bool:
    """`container` is the name of the folder or the object that has them."""
    if not names or not all(_ID.fullmatch(each) for each in names):
        return False
    if 2 * sum(map(_is_an_address, names)) > len(names):
        return True
    if any(_is_a_topic(LABEL.sub("", each, count=1)) for each in names):
        return False
    if _OF_PEOPLE.fullmatch(container.lower()):
        return True
    if _OF_MEMORIES.fullmatch(container.lower()):
        return not any(UUID_PATTERN.fullmatch(each) or each.isdigit() for each in names)
    return all(LABEL.match(each) and re.search(r"\d", each) for each in names)


def _is_an_address(name: str) -> bool:
    """Not logo@2x.dark, nor lodash@4.17.21."""
    return bool(EMAIL_PATTERN.fullmatch(name) and re.search(r"@[^\W\d].*\.[^\W\d]{2,}\Z", name))


def _is_a_topic(name: str) -> bool:
    words = re.split("[-_.]", name.lower())
    singular = {re.sub(r"ies\Z", "y", each).removesuffix("s") for each in words}
    is_known = not _TOPICS.isdisjoint({*words, *singular})
    return not _is_an_address(name) and (is_known or bool(_DATE.match(name)))
