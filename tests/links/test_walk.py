"""The walk's rules, on tables in memory."""

import pytest

from erase.links import held
from erase.links.lookups import Lookups
from erase.links.trail import Trail
from erase.links.walk import walk
from stores.identifiers import name_of, type_of, value_of
from stores.links.settings import LinkSettings


class Rows:
    def __init__(self, source, target, rows):
        block = {"url": "sqlite:///a.db", "table": "t", "tenants": ["acme"]}
        columns = {"from": {source: "a"}, "to": {target: "b"}}
        self.settings = LinkSettings.model_validate(block | columns)
        self.rows = [dict(zip("ab", each.split(">"), strict=True)) for each in rows.split()]

    def pairs(self, tenant, by, to, values, most):
        return [(row[by], row[to]) for row in self.rows if row[by] in values]

    def doubt(self, *_):
        return None


def lookups(most=10, **tables):
    readers = {name: Rows(*name.split("_"), rows) for name, rows in tables.items()}
    return Lookups("acme", readers, most)


def walked(links, asked, excluded=""):
    given = asked if isinstance(asked, Trail) else trail_for(asked)
    return walk(links, given, lambda value: value in excluded.split(), lambda _: [])


def trail_for(asked):
    given = [name_of(*each.split("=")) for each in asked.split()]
    return Trail(given=given, named=[each for each in given if type_of(each) == "subject"])


def outcome(result):
    if result.trail.stops:
        return result.trail.stops[0].kind
    return " ".join(sorted(set(map(value_of, result.names))))


USERS = {"email_subject": "a@x.io>a a2@x.io>a b@x.io>b f@x.io>c f@x.io>d"}
CHATS = {**USERS, "subject_session": "a>s1 a>s2 b>s3 b>both c>both c>s4 d>s5"}
BACK = {
    "email_session": "a@x.io>s1 f@x.io>s4 f@x.io>s5",
    "session_subject": "s1>a s4>c s5>d s6>anonymous",
}


@pytest.mark.parametrize(
    ("tables", "asked", "excluded", "expected"),
    [
        (CHATS, "email=a@x.io", "", "a a@x.io s1 s2"),
        (CHATS, "subject=a@x.io", "", "a a@x.io s1 s2"),
        (CHATS, "subject=a", "", "a s1 s2"),
        (CHATS, "session=s1", "", "s1"),
        (CHATS, "email=f@x.io", "", "shared"),
        (CHATS, "email=f@x.io subject=d", "", "shared"),
        (CHATS, "subject=f@x.io", "c", "d s5"),
        (CHATS, "email=f@x.io", "c d", "shared"),
        (CHATS, "email=b@x.io", "", "shared"),
        (CHATS, "email=b@x.io", "c", "b b@x.io s3"),
        (CHATS, "email=b@x.io", "both", "b b@x.io s3"),
        (CHATS, "subject=b subject=c", "", "b both c s3 s4"),
        (CHATS, "session=both", "", "shared"),
        (CHATS, "subject=a session=s3", "", "shared"),
        (CHATS, "session=s3 email=a@x.io", "", "shared"),
        (USERS, "subject=a email=b@x.io", "", "shared"),
        (USERS, "email=a@x.io email=b@x.io", "", "shared"),
        (USERS, "email=a@x.io email=a2@x.io", "", "a a2@x.io a@x.io"),
        (BACK, "email=a@x.io", "", "a a@x.io s1"),
        (BACK, "email=f@x.io", "", "shared"),
        (BACK, "session=s6", "", "s6"),
        ({"email_subject": "b@x.io>c@x.io"}, "subject=b@x.io", "", "shared"),
        ({"subject_subject": "a>old old>a"}, "subject=a", "", "a old"),
        ({"subject_subject": "a>old b>old"}, "subject=a", "", "shared"),
        ({"subject_subject": "a>old b>old"}, "subject=a", "b", "shared"),
        (
            {"session_session": " ".join(f"s{n}>s{n + 1}" for n in range(20))},
            "session=s0",
            "",
            "size",
        ),
    ],
)
def test_whose_ids_a_walk_takes(tables, asked, excluded, expected):
    assert outcome(walked(lookups(**tables), asked, excluded)) == expected


def test_a_later_walk_keeps_what_it_knew_and_adds_no_subject():
    first = walked(lookups(**CHATS), "email=a@x.io").trail
    dropped = lookups(email_subject="", subject_session="a>s9")
    assert outcome(walked(dropped, first)) == "a a@x.io s1 s2 s9"
    assert outcome(walked(lookups(email_subject="a@x.io>new"), first)) == "shared"
    by_address = walked(lookups(**CHATS), "subject=a@x.io").trail
    assert outcome(walked(lookups(), by_address)) == "a a@x.io s1 s2"
    nobody = walked(lookups(**CHATS), "email=n@x.io").trail
    assert nobody.lacks == ["session", "subject"]
    assert outcome(walked(lookups(email_subject="n@x.io>new"), nobody)) == "shared"


def test_what_was_set_aside_stays_so_once_its_rows_are_gone():
    first = walked(lookups(**CHATS), "email=f@x.io", "c").trail
    assert outcome(walked(lookups(email_subject="", subject_session=""), first)) == "d s5"


def test_a_number_that_sqlite_gave_to_the_next_user_is_not_followed():
    first = walked(lookups(email_subject="a@x.io>7"), "email=a@x.io").trail
    assert outcome(walked(lookups(email_subject="b@x.io>7"), first)) == "reused"


@pytest.mark.parametrize(
    ("tables", "value", "expected"),
    [
        (CHATS, "a@x.io", "a a2@x.io s1 s2"),
        (CHATS, "c", "both f@x.io s4"),
        (BACK, "a", "s1"),
        ({**USERS, "email_session": "a@x.io>s1"}, "a", "a2@x.io a@x.io s1"),
        ({"session_subject": "7>3 12>7"}, "7", "12"),
    ],
)
def test_what_a_hold_covers(tables, value, expected):
    [names] = held.covered(lookups(**tables), {"hold": value}, {}).values()
    assert sorted(map(value_of, names)) == expected.split()
