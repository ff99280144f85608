"""Look-ups in real databases."""

import time
import unicodedata
from uuid import UUID

import pytest

from stores.contract import StoreError
from stores.links.link import Link
from stores.links.preflight import checks
from stores.links.settings import LinkSettings
from tests.links.conftest import ADDRESS, App
from tests.support import postgresql
from tests.support.silence import Relay
from tests.support.world import TENANT

KEY = UUID("0a1b2c3d-0000-4000-8000-00000000beef")


def link(app, **changes):
    return Link(LinkSettings.model_validate(app.links["users"] | changes), app.folder)


def test_every_spelling_is_found_and_no_look_alike(any_app):
    decomposed = unicodedata.normalize("NFD", "zoë")
    stored = [" Éva@Example.org", KEY.hex.upper(), "42.0", decomposed, "Zed", "%", "o''x"]
    any_app.run(
        "".join(f"INSERT INTO users VALUES ('n{n}', '{e}');" for n, e in enumerate(stored)).replace(
            "users", "users (id, email)"
        )
    )
    asked = [ADDRESS, "éva@example.org", str(KEY), "42", "zoë", "zed", "_", "o'x", "' OR ''='"]
    found = link(any_app).pairs(TENANT, "email", "id", asked, 100)
    assert {each for _, each in found} == {"u-1", "n0", "n1", "n2", "n3", "n6"}


def test_typed_columns_views_and_tenants(any_app):
    is_sqlite = any_app.url.startswith("sqlite")
    kind, key = ("blob", f"x'{KEY.hex}'") if is_sqlite else ("uuid", f"'{KEY}'")
    any_app.run(
        f"CREATE TABLE t (n bigint, k {kind}, org text);"
        f"INSERT INTO t VALUES (7, {key}, '{TENANT}'), (8, {key}, 'other'), (9, NULL, '{TENANT}');"
        'CREATE VIEW "My View" AS SELECT * FROM t'
    )
    both = link(any_app, table="My View", tenant="org", tenants=[TENANT, "other"])
    assert both.pairs(TENANT, "k", "n", [KEY.hex.upper(), "x"], 9) == [(str(KEY), "7")]
    assert both.pairs(TENANT, "n", "k", ["7", "07", "8", "9", ADDRESS], 9) == [("7", str(KEY))]


def test_a_wrong_link_does_not_pass_for_one_that_finds_nobody(any_app):
    any_app.run("ALTER TABLE users ADD COLUMN unused text")
    for changes, said in (
        ({"table": "people"}, "does not exist"),
        ({"from": {"email": "mail"}}, "no column mail"),
        ({"from": {"email": "name"}}, "no email addresses"),
        ({"to": {"subject": "unused"}}, "has both"),
        ({"tenant": "name"}, f"no row of tenant {TENANT}"),
    ):
        [check] = checks(link(any_app, **changes))
        assert (check.outcome, said in check.detail) == ("failed", True), check
    assert [each.outcome for each in checks(link(any_app))] == ["ok"]
    misread = link(any_app, table="sessions", **{"from": {"subject": "title"}})
    assert misread.doubt(TENANT, "title", "id", ["u-1"]).is_elsewhere
    assert misread.doubt(TENANT, "user_id", "id", ["u-9"]) is None


def test_a_look_up_creates_and_changes_no_file(app):
    app.run("PRAGMA journal_mode = WAL")
    before = {each: each.read_bytes() for each in app.folder.iterdir()}
    assert link(app).pairs(TENANT, "email", "id", [ADDRESS], 9) == [(ADDRESS, "u-1")]
    with pytest.raises(StoreError, match="does not exist"):
        link(app, url="sqlite:///typo.db").pairs(TENANT, "email", "id", [ADDRESS], 9)
    assert {each: each.read_bytes() for each in app.folder.iterdir()} == before


def test_a_query_that_never_ends_is_given_up(any_app):
    any_app.run(
        "CREATE VIEW endless AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
        "SELECT i AS id, 'x' || i AS email FROM n"
    )
    with pytest.raises(StoreError, match="in time"):
        link(any_app, table="endless", timeout_seconds=0.1).pairs(TENANT, "email", "id", ["y"], 9)


@pytest.mark.slow
def test_a_silent_server_is_given_up(app, postgresql_server):
    with Relay(postgresql.new_database(postgresql_server)) as relay, relay.silent(b"to_regclass"):
        start = time.monotonic()
        [check] = checks(link(app, url=relay.url, timeout_seconds=0.5))
    assert "in time" in check.detail
    assert time.monotonic() - start < 10


def test_several_tenants_need_a_column(app):
    with pytest.raises(ValueError, match="exactly one tenant"):
        link(app, tenants=[TENANT, "other"])


@pytest.mark.slow
def test_a_role_needs_only_the_columns_and_row_security_hides_nobody(tmp_path, postgresql_server):
    app = App(tmp_path, postgresql.new_database(postgresql_server))
    app.run(
        "CREATE TABLE users (id text, email varchar, secret text);"
        f"INSERT INTO users VALUES ('u-1', '{ADDRESS}', 'x@example.org');"
        f"GRANT SELECT (id, email) ON users TO {postgresql.ROLE}"
    )
    reader = link(app, url=app.url.replace("postgres@", f"{postgresql.ROLE}@"))
    assert reader.pairs(TENANT, "email", "id", [ADDRESS], 9) == [(ADDRESS, "u-1")]
    assert reader.doubt(TENANT, "email", "id", ["x@example.org"]) is None
    app.run("ALTER TABLE users ENABLE ROW LEVEL SECURITY")
    with pytest.raises(StoreError, match="row security"):
        reader.pairs(TENANT, "email", "id", [ADDRESS], 9)
