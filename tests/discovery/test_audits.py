"""An audit notices the places that have appeared since `init`."""

import json

import pytest

from tests.discovery.test_init import NOTES
from tests.erase.crosscheck.conftest import sqlite_database


@pytest.fixture
def unmapped(run):
    def found():
        status, printed, _ = run("audit run --tenant acme --check stores --json")
        findings = [each for each in json.loads(printed)["items"] if each["severity"] != "advice"]
        assert status == bool(findings), printed
        assert "alice" not in printed
        return sorted(each["evidence"]["place"].rpartition("/")[2] for each in findings)

    return found


def test_a_new_table_with_owners_is_a_finding_until_it_is_mapped(db, init, unmapped):
    init(db.run(NOTES + "CREATE TABLE users(user_id text PRIMARY KEY, email text)").url)
    db.run("INSERT INTO users VALUES ('alice', 'a@example.org'); CREATE TABLE colours(name text)")
    assert unmapped() == []
    db.run(NOTES.replace("notes", "facts"))
    assert [each.split()[-1] for each in unmapped()] == ["facts"]
    init(db.url)
    assert unmapped() == []


def test_a_new_database_or_folder_in_the_application_is_a_finding(sqlite, tmp_path, init, unmapped):
    sqlite.run(NOTES)
    init(".")
    assert unmapped() == []
    sqlite_database(tmp_path / "alice.db").run(NOTES)
    (tmp_path / "users").mkdir()
    for name in ("alice", "bob"):
        (tmp_path / f"users/{name}.md").write_text("Some words")
    assert unmapped() == ["users {subject}.md", "{subject}.db notes"]
