"""An installation is created on purpose, since a new one knows no hold and no store."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from control.core import subprocess_runner
from control.erasures.cases import runner
from tests.support import backups, postgresql
from tests.support.backups import DATA, KEYS
from tests.support.processes import memwarden
from tests.support.stores import SqliteTable, as_contents, notes_of
from tests.support.world import TENANT, write_config

site, small = backups.site, backups.small
ERASE = "erase --tenant acme --subject alice --yes"
HOLD = "holds create --tenant acme --subject alice --reason Lawsuit"


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.slow
def test_a_mistyped_data_folder_does_not_get_round_a_hold(tmp_path):
    notes = notes_of("alice", "bob")
    table = SqliteTable(tmp_path).fill(notes)
    write_config(tmp_path, {"notes": table.config()})
    for line in ("init", HOLD):
        assert memwarden(*line.split(), cwd=tmp_path).returncode == 0
    refusal = memwarden(*ERASE.split(), "--data-dir", "dta", cwd=tmp_path)
    assert (refusal.returncode, refusal.stdout) == (2, "")
    assert str(tmp_path / "dta") in refusal.stderr
    assert "`memwarden init`" in refusal.stderr
    assert not (tmp_path / "dta").exists()
    assert table.contents() == as_contents(notes)


@pytest.mark.parametrize(
    "line",
    [
        HOLD,
        "erase --tenant acme --subject alice --dry-run",
        "switches create --tenant acme --scope tenant_writes --reason Drill",
        "audit run --tenant acme",
        "backup create b.bak",
        "backup create-keys k.bak",
        "backup replay",
        "backup restore b.bak --yes",
        "keys create --tenant acme --provider local",
        "keys rotate-signing",
        "signing-key",
        "stores check",
        "stores detach notes --tenant acme",
        "erasures resume",
        "tenants list",
        "tenants offboard acme --confirm acme",
        "memories recall --bank b --purpose p --subject alice tea",
    ],
)
def test_a_command_refuses_a_missing_installation_and_leaves_nothing(run, tmp_path, line):
    write_config(tmp_path, {"notes": SqliteTable(tmp_path).fill(notes_of("alice")).config()})
    before = files_in(tmp_path)
    status, printed, errors = run(line)
    assert (status, printed, "`memwarden init`" in errors) == (2, "", True)
    assert files_in(tmp_path) == before


def anothers_database(file):
    with closing(sqlite3.connect(file)) as db:
        db.executescript("CREATE TABLE alembic_version (version_num); CREATE TABLE tenants (id)")


@pytest.mark.parametrize(
    ("names", "make"),
    [
        ([], None),
        (["notes.txt", "start.lock"], Path.touch),
        (["memwarden.db", "keys.db"], Path.touch),
        (["memwarden.db", "keys.db"], anothers_database),
    ],
)
def test_a_folder_is_no_installation_whatever_else_it_holds(run, tmp_path, names, make):
    (tmp_path / "memwarden-data").mkdir()
    for name in names:
        make(tmp_path / "memwarden-data" / name)
    before = files_in(tmp_path)
    status, _, errors = run("tenants list")
    assert (status, "no installation" in errors) == (2, True)
    assert files_in(tmp_path) == before


def test_a_damaged_database_is_not_called_missing(run, tmp_path):
    run("init")
    (tmp_path / "memwarden-data/memwarden.db").write_text("Not a database. " * 100)
    for line in ("tenants list", "init"):
        status, _, errors = run(line)
        assert (status, "cannot be opened" in errors) == (3, True)


def test_empty_postgresql_databases_are_no_installation(run, tmp_path, postgresql_server):
    urls = {key: postgresql.new_own_database(postgresql_server) for key in (DATA, KEYS)}
    secret = {key: f"{url.replace('@', ':hush@')}?password=hush" for key, url in urls.items()}
    write_config(tmp_path, **secret)
    status, _, errors = run("tenants list")
    assert (status, "`memwarden init`" in errors, "hush" in errors) == (2, True, False)
    assert not (tmp_path / "data").exists()
    for url in urls.values():
        assert url.rpartition("@")[2] in errors
        with psycopg.connect(url) as db:
            assert not db.execute("SELECT * FROM pg_stat_user_tables").fetchall()

    # As the chart does: a job migrates from a scratch folder, and each pod has its own.
    assert run("migrate --data-dir scratch")[0] == 0
    assert run("tenants list --data-dir replica")[0] == 0


@pytest.mark.parametrize(("lost", "remedy"), [(DATA, "restore`"), (KEYS, "restore-keys`")])
def test_half_an_installation_asks_for_a_restore(site, lost, remedy):
    with site.open() as world:
        world.write()
    site.lose(lost)
    before = files_in(site.folder)
    status, _, errors = site.command(ERASE)
    assert (status, f"`memwarden backup {remedy}" in errors, "init" in errors) == (2, True, False)
    assert files_in(site.folder) == before


def test_a_restore_that_is_refused_leaves_no_installation(small):
    with small.open():
        small.do("create-keys k.bak")
    assert "KMS" in small.refusal("restore-keys k.bak --yes --data-dir dta")
    assert small.command("tenants list --data-dir dta")[0] == 2


@pytest.mark.slow
def test_a_child_process_does_not_create_what_has_vanished(embedded, tmp_path):
    embedded.data_dir.rename(tmp_path / "unmounted")
    with pytest.raises(ChildProcessError):
        subprocess_runner.run(embedded.warden, runner.has_work)
    assert not embedded.data_dir.exists()


def test_init_says_whether_it_created_and_changes_nothing_the_second_time(run, tmp_path, databases):
    def init(options=""):
        status, printed, errors = run(f"init --json {options}")
        assert status == 0, errors
        return json.loads(printed)

    write_config(tmp_path, {"notes": SqliteTable(tmp_path).config()}, **databases())
    made = {"created": True, "data_dir": str(tmp_path / "data"), "tenants": [TENANT]}
    assert init() == made
    before = run("signing-key"), run("audit events --tenant acme --json")
    assert init() == init("--tenant acme") == made | {"created": False}
    assert (run("signing-key"), run("audit events --tenant acme --json")) == before
    assert init("--tenant globex")["tenants"] == [TENANT, "globex"]
    assert "globex" in run("tenants list")[1]
    assert "exists already" in run("init")[1]
    assert run("init --tenant a/b")[0] == 2


@pytest.mark.parametrize("line", ["init", "migrate", "tenants create acme"])
def test_these_create_an_installation(run, line):
    assert run("tenants list")[0] == 2
    assert run(line)[0] == run("tenants list")[0] == 0


def test_what_needs_no_installation_makes_none(run, tmp_path):
    url = SqliteTable(tmp_path).fill(notes_of("alice")).config()["url"]
    samples = Path(__file__).parents[1] / "formats"
    for line in (
        f"stores inspect --kind sql --address {url}",
        "policy export rego",
        f"verify {samples}/receipt-1.json --key {samples}/public-1.pem",
        f"audit verify {samples}/log-1.jsonl --key {samples}/public-1.pem",
    ):
        assert run(line)[0] == 0, line
    assert not (tmp_path / "memwarden-data").exists()
