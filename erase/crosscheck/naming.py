"""What the name of a field or a folder says about its values."""

import re
from collections.abc import Iterable
from functools import lru_cache

from stores.identifiers import SUBJECT
from stores.pages import Column


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_OWNERS = _set("user usr uid owner customer subject person")
_WRITERS = _set("author sender creator")
_PERSONS = _set("user customer person people patient employee student")  # a table of these
PEOPLE = (_OWNERS | _WRITERS | _PERSONS) | _set(
    "account member recipient client actor by buyer seller assignee follower friend reviewer"
    " participant player guest visitor profile avatar"
)
# What a conversation is made of. Such an id in a record is the key of something of its owner's.
CONVERSATIONS = _set("thread session conversation chat")
CONTAINERS = CONVERSATIONS | _set("run checkpoint message episode invocation memory trace")
_IDS = _set("id uuid key pk fk ref")
_LABELS = _set("role type kind status state level category color colour lang language month city")
_TEXTS = _set("name text content data value message title body metadata min max mean sum count")
_CONTACTS = _set("email mail username login handle phone")
_ROLES = _set("user human assistant ai agent bot model tool system")
_TENANTS = _set("tenant org organization organisation workspace app company")
# Under a layout such as {subject}/ every folder looks like a person's. These are nobody's.
_NOBODY = _set(
    "storage store stores data db database index indexes log logs backup backups archive archives"
    " cache tmp temp export exports upload uploads shared common public users sessions memories"
    " null none nil undefined unknown anonymous deleted default system"
)
_FIELD_NAMES = PEOPLE | CONTAINERS | _IDS | _LABELS | _TEXTS
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_RUN_TOGETHER = re.compile(f"({'|'.join(PEOPLE | CONTAINERS | _TENANTS)})(ids?|name)")


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """`meta.userIds` gives meta, user and id."""
    found = list[str]()
    for word in map(str.lower, _WORD.findall(name)):
        found += together.groups() if (together := _RUN_TOGETHER.fullmatch(word)) else [word]
    return tuple(map(singular, found))


def singular(word: str) -> str:
    return word if word.endswith(("ss", "us")) else re.sub("ies$", "y", word).removesuffix("s")


@lru_cache(maxsize=4096)
def last_words(field: str) -> tuple[str, ...]:
    return words(field.rpartition(".")[2])


@lru_cache(maxsize=4096)
def refers_to(table: str, field: str) -> str | None:
    """What a field holds the id of: `user` for orders.user_id, for user.id and for users.id."""
    said = words(field)
    if said and said[-1] in _IDS | {"name"}:
        said = said[:-1] or (words(table) if said[-1] != "name" else ())
    return said[-1] if said else None


def names_a(type_: str, table: str, field: str) -> bool:
    """Whether a field's name says that it holds identifiers of this type."""
    thing = refers_to(table, field)
    return thing in PEOPLE if type_ == SUBJECT else [thing] == [*words(type_)[-1:]]


def is_owners(field: str) -> bool:
    """`user_id` names the owner of its record. `target_user_id` and `sender` need not."""
    said = last_words(field)
    return bool(said) and said[0] in _OWNERS and _IDS.issuperset(said[1:])


def is_writers(field: str) -> bool:
    """`sender_id` and `created_by` say whose a record is, if nothing else does."""
    said = [each for each in last_words(field) if each not in _IDS]
    return said == ["created", "by"] or (len(said) == 1 and said[0] in _WRITERS)


def is_a_role(writer: str) -> bool:
    return writer.lower() in _ROLES or not {"agent", "bot", "assistant"}.isdisjoint(words(writer))


def lists_people(table: str, fields: Iterable[str]) -> bool:
    """Whether each row is a person. One of `accounts` is, if it has an email or the like."""
    thing = "".join(words(table)[-1:])
    return thing in _PERSONS or (thing in PEOPLE and any(map(_is_contact, fields)))


def type_of_id(table: str, field: str) -> str | None:
    """The type of identifier that a field of a table of people has for its row's person."""
    if _is_contact(field):
        return SUBJECT
    if words(field) in (("id",), ("uuid",), (*words(table)[-1:], "id")):
        return SUBJECT if words(table)[-1] == "user" else words(table)[-1]
    return None


def is_address(field: str) -> bool:
    return "." not in field and not {"email", "mail"}.isdisjoint(words(field))


def _is_contact(field: str) -> bool:
    return "".join(words(field)).removesuffix("address").removesuffix("number") in _CONTACTS


def is_key(field: str) -> bool:
    said = last_words(field)
    is_its_id = said in (("id",), ("uuid",)) and "." not in field
    return is_its_id or (len(said) == 2 and said[0] in CONTAINERS and said[1] in _IDS)


def is_generic(field: str) -> bool:
    return _IDS.issuperset(set(last_words(field)) - {"rowid"})


def is_own_id(field: str) -> bool:
    return is_generic(field) and "." not in field and bool(field)


def is_conversations(field: str) -> bool:
    return refers_to("", field) in CONVERSATIONS


def is_plural(field: str) -> bool:
    """`users = 7` is a count."""
    return field.endswith("s") and not field.lower().endswith("ids")


def holds_key(key: Column, table: str, field: str) -> bool:
    """Whether the names say that a field holds this key: `note_id` holds that of `notes.id`."""
    if not is_generic(key.field) and last_words(field) == last_words(key.field):
        return True
    if is_generic(key.field) and is_own_id(field):
        return False  # each table counts its own rows
    is_an_id = not _IDS.isdisjoint(last_words(field)[-1:])
    return is_an_id and refers_to(table, field) == thing_of(key)


def thing_of(key: Column) -> str | None:
    return refers_to(key.table, "id" if is_generic(key.field) else key.field)


def is_label(field: str) -> bool:
    """`role = "user"` is not the user named user."""
    return not _LABELS.isdisjoint(last_words(field)[-1:])


def is_field_name(word: str) -> bool:
    return word in _FIELD_NAMES


def is_tenants(field: str) -> bool:
    return refers_to("", field) in _TENANTS


def is_nobody(owner: str) -> bool:
    return not owner.strip() or owner.startswith(".") or owner.lower() in _NOBODY
