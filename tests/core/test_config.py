import sqlite3
from contextlib import closing

import pytest

from control.base.errors import SetupError
from control.core.settings.config import load_config
from tests.support.world import open_world, write_config
from tests.test_docs import blocks
from tools.draft_migration import draft

FILES = {"kind": "files", "path": "notes", "layout": "{tenant}/{subject}/", "tenants": ["acme"]}
FIELDS = {"id": "id", "subject": "user_id"}
SQL = {"kind": "sql", "url": "sqlite:///a.db", "table": "t", "fields": FIELDS, "tenants": ["acme"]}
IDENTITY = "".join(blocks("docs/identity.md", "toml"))


@pytest.mark.parametrize(
    ("store", "cause"),
    [
        ({**FILES, "purg": True}, "purg: unknown key"),
        ({**FILES, "kind": "floppy"}, "floppy"),
        ({**FILES, "tenants": []}, "tenants"),
        ({**FILES, "tenants": [" "]}, "must not be blank"),
        ({**FILES, "layout": "{tenant}/"}, "must hold {subject}"),
        ({**FILES, "layout": "{tenant}/{subject}_"}, "must end with /"),
        ({**FILES, "layout": "{tenant}{subject}/"}, "needs a separator"),
        ({**FILES, "layout": "../{subject}/"}, "must lead down"),
        ({**FILES, "layout": "/{subject}/"}, "must lead down"),
        ({**FILES, "layout": "{team}/{subject}/"}, "no placeholder but"),
        ({**FILES, "layout": "{subject}/", "tenants": ["a", "b"]}, "exactly one tenant"),
        ({**SQL, "tenants": ["a", "b"]}, "exactly one tenant"),
        ({**SQL, "fields": {"id": "id"}}, "fields.subject: Field required"),
        ({**SQL, "url": "mysql://root:hunter2@db/x"}, "url: must name a SQLite file or a"),
        ({**SQL, "url": "a.db"}, "url: must be a URL"),
    ],
)
def test_a_bad_store_is_refused_with_its_cause(tmp_path, store, cause):
    with pytest.raises(SetupError) as caught:
        load_config(write_config(tmp_path, {"notes": store}))
    assert cause in str(caught.value)
    assert "stores.notes" in str(caught.value)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"colour = 1", "colour: unknown key"),
        (b"\n[stores", "not valid TOML"),
        ("data_dir = 'é'".encode("utf-16"), "not UTF-8"),
        (b"database_url = 'sqlite:///a'\nkey_store_url = 'sqlite:///a'", "must differ"),
        (b"database_url = 'mysql://db/x'", "database_url"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "c.toml").write_bytes(content)
    with pytest.raises(SetupError, match=cause):
        load_config(tmp_path / "c.toml")


def test_a_file_typed_and_saved_on_windows_reads_the_same(tmp_path):
    file = write_config(tmp_path, {"notes": FILES})
    clean = load_config(file)
    file.write_text(
        file.read_text().replace("files", "Files"), encoding="utf-8-sig", newline="\r\n"
    )
    assert load_config(file) == clean
    assert clean.data_dir == tmp_path / "data"


def test_variables_override_the_file(tmp_path, monkeypatch):
    for name, value in {
        "RECHECK_DAYS": "7",
        "STORES__MY_NOTES__TABLE": "2024",
        "STORES__MY_NOTES__PURGE": "true",
        "STORES__MY_NOTES__TENANTS": '["globex"]',
        "STORES__MY_NOTES__FIELDS__SUBJECT": "owner",
        "TOKEN": "not a setting",
    }.items():
        monkeypatch.setenv(f"MEMWARDEN_{name}", value)
    settings = load_config(write_config(tmp_path, {"my-notes": SQL})).settings
    store = settings.stores["my-notes"]
    assert (settings.recheck_days, store.table, store.purge) == (7, "2024", True)
    assert (store.tenants, store.fields.id, store.fields.subject) == (["globex"], "id", "owner")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"RS256"', '"HS256"', "oidc.corp.algorithms.0"),
        ('"RS256"', '"none"', "oidc.corp.algorithms.0"),
        ('["RS256"]', "[]", "oidc.corp.algorithms"),
        ('audience = "memwarden"', "", "audience: Field required"),
        ("https://login.example.com/keys", "http://login.example.com/keys", "must be https"),
        ("https://login.example.com/keys", "http://localhost.example.com/", "must be https"),
        ("jwks_url =", "jwks_file = 'k'\njwks_url =", "not both"),
        ("jwks_url =", "leeway_seconds = 3600\njwks_url =", "leeway_seconds"),
        ("oidc.corp", "oidc.proxy", "belongs to the proxy"),
        ('["acme"]', '["acme", "globex"]', "with several tenants"),
        ('role = "admin"', 'role = "admin"\ntenant = "globex"', "not among tenants"),
        ('role = "admin"', 'role = "admin"\nbanks = ["support"]', "only an agent"),
        ('group = "memory-admins"', "", "group: Field required"),
        ('groups = "groups"', "", "no claim or header is named for groups"),
        ('banks = ["support"]', "", "needs banks"),
        ('purposes = ["support"]', "", "needs purposes"),
        ('purposes = ["support"]', 'purposes = ["*"]', "listed by name"),
        ('purposes = ["support"]', "purposes = []", "purposes: .* at least 1 item"),
        ("10.0.4.7", "0.0.0.0/0", "must not cover every address"),
        ("10.0.4.7", "proxy.example.com", "proxy.addresses.0"),
        ('id = "X-Forwarded-User", ', "", "proxy.headers.id: Field required"),
        ("per_second = 2000", "per_second = 0", "rate_limit.per_second"),
        ("refusals = 100", "refusal = 100", "alerts.refusal: unknown key"),
    ],
)
def test_an_identity_setting_that_is_unsafe_or_unclear_is_refused(tmp_path, old, new, cause):
    (tmp_path / "c.toml").write_text(IDENTITY.replace(old, new))
    with pytest.raises(SetupError, match=cause):
        load_config(tmp_path / "c.toml")


def test_two_sections_cannot_claim_one_issuer(tmp_path):
    again = blocks("docs/identity.md", "toml")[0].replace("oidc.corp", "oidc.again")
    (tmp_path / "c.toml").write_text(IDENTITY + again)
    with pytest.raises(SetupError, match="same issuer"):
        load_config(tmp_path / "c.toml")


def test_variables_override_the_identity_settings(tmp_path, monkeypatch):
    for name, value in {
        "OIDC__CORP__AUDIENCE": "2024",
        "OIDC__CORP__CLAIMS__ID": "oid",
        "PROXY__ADDRESSES": '["10.1.0.0/16"]',
        "RATE_LIMIT__PER_SECOND": "5",
        "ALERTS__SUBJECTS": "7",
    }.items():
        monkeypatch.setenv(f"MEMWARDEN_{name}", value)
    (tmp_path / "c.toml").write_text(IDENTITY)
    settings = load_config(tmp_path / "c.toml").settings
    corp = settings.oidc["corp"]
    assert (corp.audience, corp.claims.id, corp.claims.groups) == ("2024", "oid", "groups")
    assert list(map(str, settings.proxy.addresses)) == ["10.1.0.0/16"]
    assert (settings.rate_limit.per_second, settings.alerts.subjects) == (5, 7)


@pytest.mark.parametrize("chain", ["data", "keys"])
def test_the_migrations_build_what_the_models_describe(chain):
    assert draft(chain) is None


def test_a_database_from_a_newer_release_is_refused(tmp_path):
    with open_world(tmp_path):
        pass
    with closing(sqlite3.connect(tmp_path / "data/memwarden.db")) as db, db:
        db.execute("UPDATE alembic_version SET version_num = 'data_9999'")
    with pytest.raises(SetupError, match="newer memwarden"), open_world(tmp_path):
        pass
