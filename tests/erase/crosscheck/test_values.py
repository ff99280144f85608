"""The forms in which an identifier is a trace, and those in which it is not."""

import gzip
import json

import pytest

from erase.crosscheck.matcher import Matcher
from stores import pages
from tests.erase.crosscheck.test_tables import NOTES, UUID, sessions


def kinds_found(sqlite, operator, subject, place, cell):
    table, _, column = place.partition(".")
    sqlite.run(f"{NOTES.replace('alice', subject)} CREATE TABLE {table} AS SELECT {cell} {column}")
    operator.stores["store"] = sqlite.store("notes", purge=False)
    operator.erase(subject)
    return [hit["kind"] for hit in operator.hits]


@pytest.mark.parametrize(
    ("subject", "place", "cell"),
    [
        ("al+x@example.org", "t.x", r'{"email": "al\u002Bx@example.org"}'),
        ("alice", "t.x", "user%3Aalice"),
        ("alice", "t.x", "[users.alice]"),
        ("alice", "t.x", "- name: alice"),
        ("user_12345", "t.x", "https://example.org/?next=%2Fusers%2Fuser_12345"),
        ("user_12345", "t.x", json.dumps({"t": "name\tuser_12345"})),
        ("13800138000", "t.x", json.dumps({"t": "\u7535\u8bdd13800138000"})),
        ("4711", "t.x", "user%3D4711"),
        ("4711", "t.x", "GET /users/4711/profile 200"),
        ("4711", "t.x", '{"members": {"3": {"a": 1}, "4711": {"a": 1}}}'),
        ("4711", "t.session_id", "4711:chat1"),
        ("4711", "t.user_fk", "4711"),
        ("4711", "t.buyer_id", "4711"),
        ("4711", "user_profiles.id", "4711"),
    ],
)
def test_these_are_traces(sqlite, operator, subject, place, cell):
    assert kinds_found(sqlite, operator, subject, place, f"'{cell}'") == ["value"]


@pytest.mark.parametrize(
    ("subject", "place", "cell"),
    [
        ("max", "t.limits", '{"min": 1, "max": 5}'),
        ("admin", "roles.name", "admin"),
        ("7", "accounts.id", "7"),
        ("7", "t.session_id", "7"),
        ("7", "t.session_id", "3:7"),
        ("7", "t.x", '{"ratings": {"7": 12}}'),
    ],
)
def test_these_are_not(sqlite, operator, subject, place, cell):
    assert kinds_found(sqlite, operator, subject, place, f"'{cell}'") == []


def test_a_weak_key_is_found_in_a_document_that_its_column_names(sqlite, operator):
    assert kinds_found(sqlite, operator, "alice", "t.note", """'{"id": 1}'""") == ["key"]


@pytest.mark.parametrize(
    ("subject", "owner"),
    [
        ("al@example.org", "Al <al@example.org>"),
        (UUID, f"{{{UUID}}}"),
        ("alice", "alice_k3j9x2"),
        ("alice", "alice_old"),
        ("alice", "alice (1)"),
        ("alice", "user%3Aalice"),
    ],
)
def test_these_owners_are_asked_about(sqlite, operator, subject, owner):
    operator.stores["store"] = sessions(sqlite, subject, owner, "bob")
    assert (operator.state(subject), operator.found()) == (
        "unchecked",
        {("owner", owner, "unchecked")},
    )


@pytest.mark.parametrize("more", ["1 AS id", "17 AS org", """'{"org": "Red Cross"}' AS profile"""])
def test_only_a_known_tenants_name_makes_a_row_another_tenants(sqlite, operator, more):
    sqlite.run(f"""{NOTES} ALTER TABLE notes ADD meta DEFAULT '{{"org": {{"id": "acme"}}}}';
        CREATE TABLE facts AS SELECT 'alice' AS user_id, {more}""")
    operator.stores["store"] = sqlite.store("notes", fields={"tenant": "meta.org.id"})
    assert operator.state() == "remaining"


@pytest.mark.parametrize(("padding", "kind"), [(0, "value"), (2000, "unreadable")])
def test_a_compressed_value_is_read_to_its_end_or_is_unchecked(
    sqlite, operator, monkeypatch, padding, kind
):
    monkeypatch.setattr(pages, "MAX_INFLATED_BYTES", 1000)
    blob = gzip.compress(b"x\n" * padding) + gzip.compress(b'{"user_id": "alice"}')
    assert kinds_found(sqlite, operator, "alice", "t.x", f"x'{blob.hex()}'") == [kind]


def test_a_field_whose_name_is_no_text_is_reported(sqlite, operator):
    cell = r"""'{"org\ud800": "acme", "a\u0000": {"user_id": "alice"}}'"""
    assert kinds_found(sqlite, operator, "alice", "t.x", cell) == ["value"]
    assert "\0" not in operator.hits[0]["field"]


def test_a_pass_that_breaks_gives_a_verdict(sqlite, operator, monkeypatch):
    monkeypatch.setattr(Matcher, "read", lambda *_: int("alice"))
    operator.stores["store"] = sessions(sqlite, "alice", "bob")
    assert operator.state() == "unchecked"
    assert "alice" not in operator.verdicts["store"]["detail"]
