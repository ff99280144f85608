"""`memwarden init --from` on a folder or a server, and the config that it writes."""

import json
import tomllib
from pathlib import Path

import pytest

from tests.erase.crosscheck.conftest import sqlite_database
from tests.support import postgresql

NOTES = """
    CREATE TABLE notes(id int PRIMARY KEY, user_id text, body text);
    INSERT INTO notes VALUES (1, 'alice', 'A knee operation'), (2, 'alice2', 'Green tea');
"""
SCOPED = """
    CREATE TABLE notes(id int PRIMARY KEY, app_name text, user_id text, body text);
    INSERT INTO notes VALUES (1, 'helpdesk', '42', 'A knee'), (2, 'helpdesk', '7', 'Green tea');
"""
OTHER_SCOPE = "INSERT INTO notes VALUES (3, 'bank', '42', 'A loan')"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def app(tmp_path):
    folder = tmp_path / "app"
    for name in ("users/alice/note.md", "users/alice2/note.md", "src/main.py", "export.csv"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("Some words")
    lines = [{"user_id": each, "text": f"Said {len(each)} things"} for each in ("alice", "alice2")]
    (folder / "events.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in lines))
    script = f"PRAGMA journal_mode = WAL; {NOTES} CREATE TABLE colours(name text)"
    sqlite_database(folder / "chat.db").run(script)
    return folder


def test_a_folder_is_attached_unchanged_and_then_erased_from(app, init, erase):
    before = contents(app)

    answer = init("app")

    assert contents(app) == before
    counts = {(each["kind"], each["records"], each["owners"]) for each in answer["found"]}
    assert counts == {("sql", 2, 2), ("jsonl", 2, 2), ("files", 2, 2)}
    left = {each["place"] or each["address"] for each in answer["skipped"]}
    assert left == {"colours", "app/export.csv"}
    assert any(b"A knee" in each for each in before.values())
    assert erase("--subject alice") == "complete"
    after = contents(app)
    assert not any(b"A knee" in each or b'"alice"' in each for each in after.values())
    assert before.keys() - after.keys() == {app / "users/alice/note.md"}
    assert b"alice2" in after[app / "events.jsonl"]
    assert b"Green tea" in after[app / "chat.db"]


def test_a_second_run_adds_only_what_is_new_and_keeps_the_operators_words(app, init):
    config = Path("memwarden.toml")
    init("app")
    first = "# Ours\n" + config.read_text().replace("[stores.notes]", "[stores.renamed]")
    config.write_text(first)

    again = init("app")
    assert (again["stores"], len(again["attached"]), config.read_text()) == ({}, 3, first)

    sqlite_database(app / "chat.db").run("CREATE TABLE facts(id int PRIMARY KEY, user_id text)")
    assert list(init("app")["stores"]) == ["facts"]
    assert config.read_text().startswith(first)


def test_a_retained_table_is_not_added_again(sqlite, init):
    sqlite.run(NOTES + "CREATE TABLE invoices(id int PRIMARY KEY, user_id text)")
    Path("memwarden.toml").write_text(
        '[stores.notes]\nkind = "sql"\nurl = "sqlite:///app.db"\ntable = "notes"\n'
        'tenants = ["acme"]\nfields = { id = "id", subject = "user_id" }\n'
        'retained = { invoices = "Tax law" }\n'
    )
    assert init(".")["stores"] == {}


def test_no_link_is_followed_out_of_the_folder(app, tmp_path, init):
    (tmp_path / "elsewhere").mkdir()
    sqlite_database(tmp_path / "elsewhere/other.db").run(NOTES)
    (app / "folder").symlink_to(tmp_path / "elsewhere")
    (app / "file.db").symlink_to(tmp_path / "elsewhere/other.db")
    (app / "same.db").symlink_to(app / "chat.db")

    answer = init("app")

    assert len(answer["stores"]) == 3
    out = {each["address"] for each in answer["skipped"] if "link out of" in each["reason"]}
    assert out == {"app/folder", "app/file.db"}


def test_a_damaged_database_is_named_and_stops_nothing(app, init):
    (app / "broken.db").write_bytes((app / "chat.db").read_bytes()[:100] + bytes(4000))
    answer = init("app")
    assert len(answer["stores"]) == 3
    assert "app/broken.db" in [each["address"] for each in answer["skipped"]]


def test_paths_start_at_the_config_wherever_the_command_runs(sqlite, tmp_path, run):
    sqlite.run(NOTES)
    (tmp_path / "ops").mkdir()
    assert run("init --tenant acme --from app.db --yes --config ops/c.toml")[0] == 0
    assert run("erase --tenant acme --subject alice --yes --config ops/c.toml")[0] == 0
    assert sqlite.column("SELECT user_id FROM notes") == ["alice2"]


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("--tenant acme --from app", 2, "Confirm with --yes"),
        ("--from app --yes", 2, "--tenant"),
        ("--tenant '*' --from app --yes", 2, "no wildcard"),
        ("--tenant acme --from nowhere --yes", 2, "neither a file"),
        ("--tenant acme --from app/src --yes", 1, "No store was recognised"),
        ("--tenant acme --from app postgresql://u:hunter2@127.0.0.1:1/db --yes", 3, "127.0.0.1:1"),
    ],
)
def test_nothing_is_made_where_init_cannot_go_on(app, tmp_path, run, line, status, said):
    done = run(f"init {line}")
    assert (done[0], said in done[1] + done[2]) == (status, True), done
    assert "hunter2" not in done[1] + done[2]
    assert list(tmp_path.iterdir()) == [app]


def test_one_scope_is_the_tenant_and_a_later_one_is_left_alone(db, init, erase):
    init(db.run(SCOPED).url)
    db.run(OTHER_SCOPE)
    assert erase("--subject 42") == "complete"
    assert db.column("SELECT body FROM notes") == ["A loan", "Green tea"]
    assert init(db.url, tenant="globex", status=1)["stores"] == {}


def test_several_scopes_are_never_merged(sqlite, init, erase):
    sqlite.run(SCOPED + OTHER_SCOPE)
    [skipped] = init("app.db", status=1)["skipped"]
    assert "each of bank, helpdesk as --tenant" in skipped["reason"]
    init("app.db", tenant="bank")
    init("app.db", tenant="helpdesk")
    assert erase("--subject 42", tenant="helpdesk") == "complete"
    assert sqlite.column("SELECT body FROM notes") == ["A loan", "Green tea"]


def test_applications_with_a_database_each_are_not_merged_either(tmp_path, init):
    for name in ("helpdesk", "bank"):
        sqlite_database(tmp_path / f"{name}.db").run(SCOPED.replace("helpdesk", name))
    assert init(".", status=1)["stores"] == {}
    init("helpdesk.db")
    assert init(".")["stores"] == {}


def test_another_tenants_folder_is_left_out(tmp_path, init):
    for name in ("acme", "globex"):
        (tmp_path / name).mkdir()
        sqlite_database(tmp_path / name / "app.db").run(NOTES)
    assert [each["url"] for each in init(".")["stores"].values()] == ["sqlite:///acme/app.db"]
    assert init(".")["stores"] == {}
    assert init("acme", tenant="globex", status=1)["attached"] == []


def test_a_programs_settings_are_nobodys_records(tmp_path, init):
    panels = [{"id": number, "datasource": {"uid": "prometheus"}} for number in range(3)]
    (tmp_path / "dashboard.json").write_text(json.dumps({"panels": panels}))
    assert init(".", status=1)["stores"] == {}


@pytest.fixture
def postgresql_server():
    """The shared one has a database for each earlier test, all of which would be walked."""
    with postgresql.running() as server:
        yield server


@pytest.mark.slow
def test_a_server_is_walked_and_its_password_is_written_nowhere(postgres, run, monkeypatch):
    postgres.run(NOTES + "CREATE TABLE users(id text PRIMARY KEY, email text)")
    url = postgres.url.replace("postgres@", "postgres:hunter2@")
    server, _, database = url.rpartition("/")
    listed = json.loads(run(f"stores inspect {server} --json")[1])["stores"].values()
    assert any(each["url"].endswith(database) for each in listed)

    status, printed, errors = run(f"init --tenant acme --from {url} --yes")

    config = Path("memwarden.toml").read_text()
    assert (status, "hunter2" in config + printed + errors) == (0, False)
    assert tomllib.loads(config)["stores"]["notes"]["url"] == postgres.url
    assert "MEMWARDEN_STORES__NOTES__URL" in printed
    assert "MEMWARDEN_LINKS__USERS__URL" in printed
    monkeypatch.setenv("MEMWARDEN_STORES__NOTES__URL", url)
    assert run("erase --tenant acme --subject alice --yes")[0] == 0
