"""Requests that share a commit, at a real server. What it kept is read with the driver alone."""

import os
import signal
import sqlite3
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from http.client import HTTPException
from itertools import count

import psycopg
import pytest

from memwarden import Client
from tests.faults import services
from tests.faults.load import ADMIN_TOKEN, PATIENCE
from tests.support import postgresql
from tests.support.backups import EVERY_TENANT
from tests.support.processes import eventually
from tests.support.wire import events_without_a_gap, post, times_recorded
from tests.support.world import BANK, PURPOSE, TENANT, body, write_config

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("group-commits")]
SUBJECTS, KILLS = [f"person-{number}" for number in range(16)], 2
CURSED = "cursed"  # a bank whose rows the database refuses


class Sqlite:
    busy = sqlite3.OperationalError
    lock = "BEGIN IMMEDIATE"
    curse = (
        "CREATE TRIGGER curse_{0} BEFORE INSERT ON {0} WHEN NEW.bank = '{1}' "
        "BEGIN SELECT RAISE(ABORT, 'no'); END"
    )

    def __init__(self, folder, _):
        self.settings, self._file = {}, folder / "data/memwarden.db"

    def connect(self, seconds):
        return sqlite3.connect(self._file, timeout=seconds)


class Postgresql:
    busy = psycopg.errors.LockNotAvailable
    lock = f"SELECT 1 FROM audit_heads WHERE tenant_id = '{TENANT}' FOR UPDATE"
    curse = "ALTER TABLE {0} ADD CHECK (bank <> '{1}')"

    def __init__(self, _, request):
        server = request.getfixturevalue("postgresql_server")
        names = "database_url", "key_store_url"
        self.settings = {name: postgresql.new_own_database(server) for name in names}

    def connect(self, seconds):
        options = f"{EVERY_TENANT} -c lock_timeout={seconds}s"
        return psycopg.connect(self.settings["database_url"], options=options)


class Site:
    def __init__(self, database, server, admin):
        self.database, self.server, self.admin = database, server, admin
        self.written, self.recalled, self._numbers = {}, [], count()
        admin.create_tenant(TENANT)
        admin.declare_purpose(TENANT, PURPOSE, basis="contract")
        scope = {"banks": ["*"], "purposes": [PURPOSE], "subject": "*"}
        self.token = admin.create_token(TENANT, name="bot", role="agent", **scope)["token"]

    def write(self, subject, headers=(), **more):
        write = body(f"Drank tea w{next(self._numbers)}x", subject, **more)
        status, answer = post(self.server.port, "/v1/memories", self.token, write, **dict(headers))
        if status == 201:
            self.written[answer["id"]] = write["text"]
        return status

    def recall(self, subject, **more):
        query = {"bank": BANK, "purpose": PURPOSE, "subject": subject, "query": "tea", **more}
        status, answer = post(self.server.port, "/v1/recall", self.token, query)
        if status == 200:
            self.recalled.append(answer["recall_id"])
        return status

    def rows(self, query):
        with closing(self.database.connect(PATIENCE)) as db:
            return db.execute(query).fetchall()

    @contextmanager
    def locked(self, seconds=PATIENCE):
        with closing(self.database.connect(seconds)) as db:
            db.execute(self.database.lock)
            yield

    def together(self, *requests):
        """The statuses of requests that all had to wait for the tenant's lock."""
        with ThreadPoolExecutor(len(requests)) as pool, self.locked():
            answers = [pool.submit(request) for request in requests]
            early = wait(answers, timeout=1).done
        assert not [each for each in early if each.result() < 300]
        return [each.result() for each in answers]

    def freeze_within_a_commit(self):
        """Whether the server now stands still with the tenant's lock in its hands."""
        os.kill(self.server.process.pid, signal.SIGSTOP)
        try:
            with self.locked(0.2):
                os.kill(self.server.process.pid, signal.SIGCONT)
        except self.database.busy:
            return True
        return False

    def check(self):
        """Each row has one event and each event its row, and none that was acknowledged is lost."""
        checkpoint = self.admin.audit_checkpoint(TENANT)["checkpoint"]
        events = events_without_a_gap(self.rows, TENANT, checkpoint)
        for action, query, acknowledged in (
            ("memory.written", "SELECT memory_id FROM revisions", self.written),
            ("memory.recalled", "SELECT id FROM recalls", self.recalled),
        ):
            stored = Counter(each for (each,) in self.rows(query))
            assert stored == times_recorded(events, action)
            assert {stored[each] for each in acknowledged} == {1}
        found = self.admin.every(self.admin.search, TENANT, phrase="Drank tea", limit=1000)
        texts = {each["id"]: each["text"] for each in found}
        assert self.written.items() <= texts.items()
        assert len(set(texts.values())) == len(texts)  # none was made twice
        return events


@pytest.fixture(scope="module", params=[Sqlite, Postgresql])
def site(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("groups")
    database = request.param(folder, request)
    config = write_config(folder, audits={"schedule": "off"}, **database.settings)
    with (
        services.memwarden(config, MEMWARDEN_ADMIN_TOKEN=ADMIN_TOKEN) as server,
        Client(server.url, ADMIN_TOKEN, timeout=PATIENCE) as admin,
    ):
        yield Site(database, server, admin)


def largest_commit(events):
    """The events of one transaction have one time."""
    return max(Counter(each["time"] for each in events).values())


def test_one_bad_request_in_a_group_fails_alone(site):
    with closing(site.database.connect(PATIENCE)) as db:
        for table in ("revisions", "recalls"):
            db.execute(site.database.curse.format(table, CURSED))
        db.commit()
    good = [lambda: site.write("alice"), lambda: site.recall("alice")] * 4
    assert site.write("alice", key="drink") == 201
    before = len(site.rows("SELECT id FROM revisions")), len(site.rows("SELECT id FROM recalls"))
    start = len(site.rows(f"SELECT seq FROM audit_events WHERE tenant_id = '{TENANT}'"))
    assert site.together(*good) == [201, 200] * 4
    assert largest_commit(site.check()[start:]) > 1

    bad = [
        (403, lambda: site.write("alice", parents=["mem_none"])),
        (412, lambda: site.write("alice", {"If-Match": '"7"'}, key="drink")),
        (500, lambda: site.write("alice", bank=CURSED)),
        (500, lambda: site.recall("alice", bank=CURSED)),
    ]
    for status, request in bad:
        assert (
            site.together(*good[:4], request, *good[4:])
            == [201, 200] * 2 + [status] + [201, 200] * 2
        )
    site.check()
    after = len(site.rows("SELECT id FROM revisions")), len(site.rows("SELECT id FROM recalls"))
    assert after == tuple(each + 4 * (1 + len(bad)) for each in before)


def test_a_kill_within_a_group_commit_loses_nothing_acknowledged_and_leaves_no_gap(site):
    def until_killed(subject):
        with suppress(OSError, HTTPException):
            while True:
                assert site.write(subject) == 201
                assert site.recall(subject) == 200

    def kill_under_load():
        enough = len(site.written) + 5 * len(SUBJECTS)
        with ThreadPoolExecutor(len(SUBJECTS)) as pool:
            clients = [pool.submit(until_killed, subject) for subject in SUBJECTS]
            try:
                eventually(lambda: len(site.written) > enough or any(map(Future.done, clients)))
                eventually(site.freeze_within_a_commit)
            finally:
                site.server.kill()
        for client in clients:
            client.result()

    start = len(site.rows(f"SELECT seq FROM audit_events WHERE tenant_id = '{TENANT}'"))
    for _ in range(KILLS):
        kill_under_load()
        site.server.__enter__()
    assert site.write("alice") == 201
    assert largest_commit(site.check()[start:]) > 1
