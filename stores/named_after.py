"""Guesses whether files, folders or keys are named after people. No I/O.

What it takes for a person's is deleted with that person, so it errs towards no.
"""

import re
from collections.abc import Callable, Collection

from stores.identifiers import EMAIL_PATTERN, UUID_PATTERN

LABEL = re.compile(r"(user|customer|member|subject)(_id=|[-_=])")  # as in user_alice
_OF_PEOPLE = re.compile(r"(user|customer|member|subject|person)s|people|(by|per)[-_]user")
# These may as well hold a file for each topic, or for each memory.
_OF_MEMORIES = re.compile(r"(user[-_]?)?(memory|memories|profiles)|user[-_]?data")
_ID = re.compile(r"\+?\w[\w.+@|='-]*")
_NAME = re.compile(rf"{_ID.pattern}( {_ID.pattern}){{0,3}}")
_STAND_IN = re.compile(r"(default|test|example)([-_]?user)?[-_]?\d*", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d")
_WORDS = (
    "about active all api architecture archive asset billing cache component config context "
    "controller convention core count create data debugging decision default delete deployment "
    "detail dev development doc edit entity episodic error event example fact faq feedback "
    "fixture form general getting global goal guide helper history hook image index install "
    "installation instruction intro item knowledge label learning lib list locale log login long "
    "main manual memory message meta metadata migration model new note overview page pattern "
    "permission plan preference private prod production profile progress project public "
    "quickstart reference relation role route rule schema semantic service session setting setup "
    "shared short signup staging state static store style summary task template test testing "
    "title todo tool tutorial type usage user util view workflow working "
)
_TOPICS = frozenset(_WORDS.split())


def are_people(names: Collection[str], container: str) -> bool:
    """`container` is the name of the folder or the object that has them."""
    if are_addresses(names):
        return True
    # Among many people, one is called Page or Long, and some file is nobody's.
    if _OF_PEOPLE.fullmatch(container.lower()):
        real = [each for each in names if not _STAND_IN.fullmatch(each)]
        return _mostly(real, lambda name: _NAME.fullmatch(name) and not _is_a_topic(name))
    if _OF_MEMORIES.fullmatch(container.lower()):
        return bool(names) and all(
            _ID.fullmatch(each)
            and not (_is_a_topic(each) or UUID_PATTERN.fullmatch(each) or each.isdigit())
            for each in names
        )
    return _mostly(names, _is_labelled)


def are_addresses(names: Collection[str]) -> bool:
    return _mostly(names, _is_an_address)


def _mostly(names: Collection[str], test: Callable[[str], object]) -> bool:
    return 2 * sum(bool(test(each)) for each in names) > len(names)


def _is_labelled(name: str) -> bool:
    is_an_id = LABEL.match(name) and _ID.fullmatch(name) and re.search(r"\d", name)
    return bool(is_an_id) and not _is_a_topic(name)


def _is_an_address(name: str) -> bool:
    """Not logo@2x.dark, nor lodash@4.17.21."""
    is_plain = _ID.fullmatch(name) and re.search(r"@[^\W\d].*\.[^\W\d_]{2,}\Z", name)
    return bool(is_plain and EMAIL_PATTERN.fullmatch(name))


def _is_a_topic(name: str) -> bool:
    name = LABEL.sub("", name, count=1)
    words = re.split("[-_. ]", name.lower())
    singular = {re.sub(r"ies\Z", "y", each).removesuffix("s") for each in words}
    is_known = not _TOPICS.isdisjoint({*words, *singular})
    return not _is_an_address(name) and (is_known or bool(_DATE.match(name)))
