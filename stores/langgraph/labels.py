"""What a label of a namespace says by its wording alone."""

import re
from enum import Enum, auto


class Word(Enum):
    PEOPLE = auto()  # a person's id follows
    SCOPE = auto()  # a tenant follows
    THING = auto()  # the id of something else follows
    PERSONAL = auto()  # what is kept about a person
    SHARED = auto()
    NAME = auto()  # no id, and no more is known


OF_AN_ID = (Word.PEOPLE, Word.SCOPE, Word.THING)
_AGENTS = ("agent", "assistant", "bot")
_WORDS = {
    Word.PEOPLE: "user customer member person people subject patient student employee",
    Word.SCOPE: "org organization organisation tenant workspace app company",
    Word.THING: f"{' '.join(_AGENTS)} graph project thread session conversation run team group"
    " channel order ticket invoice",
    Word.PERSONAL: "memory mem profile preference pref fact note instruction episode episodic"
    " semantic procedural triple todo reflection collection",
    Word.SHARED: "shared global public common system doc document knowledge kb faq policy"
    " handbook prompt catalog product",
    Word.NAME: "chat history message summary context example filesystem file data info setting"
    " config state task",
}
_KINDS = {word: kind for kind, words in _WORDS.items() for word in words.split()}


def word_of(label: str) -> Word | None:
    """None for what may be an id, as alice, user_42, test_user and acme_org are."""
    if not re.fullmatch(r"[A-Za-z_ -]+", label):
        return None
    parts = re.split("[_ -]", label.lower().removesuffix("_id"))
    first, last = _kind(parts[0]), _kind(parts[-1])
    if len(parts) == 1 or last is Word.SHARED:
        return last
    if last in (None, Word.PEOPLE, Word.SCOPE):
        return None
    if parts[-1] in _AGENTS:  # email_assistant is one agent's name, and no id of one follows
        return Word.NAME
    return first if first in (*OF_AN_ID, Word.SHARED) else last


def lead_of(label: str) -> Word | None:
    """What an id such as user_42 or org-7 says that it is the id of."""
    lead = re.match("[A-Za-z]+(?=[-_:=0-9])", label)
    kind = _kind(lead[0].lower()) if lead else None
    return kind if kind in OF_AN_ID else None


def _kind(word: str) -> Word | None:
    forms = (word, word.removesuffix("s"), re.sub(r"ies\Z", "y", word))
    return next(filter(None, map(_KINDS.get, forms)), None)
