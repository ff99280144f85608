"""Three replicas under load. One test, as they are costly to start and to keep busy."""

import json
from base64 import b64decode
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from http.client import HTTPConnection
from itertools import pairwise
from threading import Event

import pytest

from tests.app.replicas.fleet import Fleet
from tests.support import postgresql
from tests.support.attached_postgresql import PostgresTable
from tests.support.processes import eventually
from tests.support.replicas import sql
from tests.support.stores import notes_of
from tests.support.world import BANK, PURPOSE, body

pytestmark = pytest.mark.slow

TENANTS = ["acme", "globex", "initech"]
ROUNDS, RECALLS = 3, 93  # of each victim, at each replica, once she is barred
TICK_SECONDS = 15
STATUS_ONCE_BARRED = {"switch": 200, "withdrawal": 200, "revocation": 401, "erasure": 200}


@dataclass
class Victim:
    kind: str
    tenant: str
    subject: str
    token: dict
    barred: bool = False  # set once that has been acknowledged
    served_by: set = field(default_factory=set)

    @property
    def secret(self):
        return f"The locker code of {self.subject}"

    def bar(self, admin):
        tenant, subject = self.tenant, self.subject
        match self.kind:
            case "switch":
                admin.kill(tenant, scope="source", target=subject, reason="A drill")
            case "withdrawal":
                admin.record_consent(tenant, subject=subject, purpose=PURPOSE, granted=False)
            case "revocation":
                admin.revoke_token(tenant, self.token["id"])
            case "erasure":
                admin.start_erasure(tenant, subject)
        self.barred = True

    def recall(self, http):
        query = {"bank": BANK, "purpose": PURPOSE, "subject": self.subject, "query": "locker"}
        bearer = f"Bearer {self.token['token']}"
        headers = {"Authorization": bearer, "Content-Type": "application/json"}
        http.request("POST", "/v1/recall", json.dumps(query).encode(), headers)
        answer = http.getresponse()
        return answer.status, "served" if self.secret.encode() in answer.read() else "withheld"


def test_replicas_that_share_no_folder_act_as_one(tmp_path, postgresql_server, urls, vault):
    table = PostgresTable(postgresql.new_database(postgresql_server))
    table.fill(notes_of(*((tenant, "bob") for tenant in TENANTS)))
    stores = {"notes": table.config(purge=False, tenants=TENANTS)}
    settings = {"kms": vault.settings(), "audits": {"schedule": f"*/{TICK_SECONDS} * * * * *"}}
    data, keys = urls["database_url"], urls["key_store_url"]
    with Fleet(tmp_path, stores, **settings, **urls) as fleet:
        replicas = fleet.start(3)  # on empty databases
        assert sql(keys, "SELECT count(*) FROM signing_keys") == [(1,)]
        assert sql(data, "SELECT id FROM tenants ORDER BY id") == [(each,) for each in TENANTS]

        with ThreadPoolExecutor(len(TENANTS)) as tenants:
            answers, written = zip(*tenants.map(partial(load, replicas), TENANTS), strict=True)
        answers = sum(answers, Counter())
        each = len(TENANTS) * ROUNDS * RECALLS * len(replicas)
        expected = {(kind, status, "withheld"): each for kind, status in STATUS_ONCE_BARRED.items()}
        assert answers == expected
        assert answers.total() >= 10_000

        eventually(lambda: not sql(data, "SELECT id FROM erasures WHERE status = 'running'"))
        assert sql(data, "SELECT status FROM erasures") == [("complete",)] * ROUNDS * len(TENANTS)
        eventually(lambda: all(len(finished_runs(data, tenant)) >= 2 for tenant in TENANTS))
        checkpoints = [replicas[0].admin.audit_checkpoint(tenant) for tenant in TENANTS]
        # Before they stop, which might cut a run short.
        assert sql(data, "SELECT max(attempts) FROM audit_runs") == [(1,)]
        assert not [each for each in replicas if '"level": "error"' in each.log.read_text()]
    assert {path.suffix for each in replicas for path in each.folder.iterdir()} == {".lock"}
    for tenant, checkpoint, ids in zip(TENANTS, checkpoints, written, strict=True):
        events = events_without_a_gap(data, tenant, checkpoint["checkpoint"])
        assert_each_tick_ran_once(finished_runs(data, tenant), events)
        recorded = times_recorded(events, "memory.written")
        assert {recorded[each] for each in ids} == {1}


def load(replicas, tenant):
    admin, done, answers = replicas[0].admin, Event(), Counter()
    admin.declare_purpose(tenant, PURPOSE, basis="consent")
    with ThreadPoolExecutor(1) as background:
        writing = background.submit(keep_writing, replicas, enrol(admin, tenant, "bob"), done)
        try:
            for number in range(ROUNDS):
                answers += bar_and_recall(replicas, tenant, number)
        finally:
            done.set()
    return answers, writing.result()


def enrol(admin, tenant, subject):
    admin.record_consent(tenant, subject=subject, purpose=PURPOSE, granted=True)
    scope = {"banks": [BANK], "purposes": [PURPOSE], "subject": subject}
    return admin.create_token(tenant, name=subject, role="agent", **scope)


def keep_writing(replicas, token, done):
    written = []
    with ExitStack() as stack:
        agents = [stack.enter_context(each.client(token["token"])) for each in replicas]
        while not done.wait(0.5):
            agent = agents[len(written) % len(agents)]
            written.append(agent.remember(**body(f"Note {len(written)}", "bob"))["id"])
    return written


def bar_and_recall(replicas, tenant, number):
    """Every replica is serving each victim, again and again, when one of them is told to stop."""
    replica, victims, failed = replicas[number % len(replicas)], [], Event()
    for kind in STATUS_ONCE_BARRED:
        subject = f"{kind}-{number}"
        token = enrol(replica.admin, tenant, subject)
        victims.append(victim := Victim(kind, tenant, subject, token))
        with replica.client(token["token"]) as agent:
            agent.remember(**body(victim.secret, subject, source=subject))
    with ThreadPoolExecutor(len(replicas)) as readers:
        reading = [readers.submit(keep_recalling, each, victims, failed) for each in replicas]
        try:
            eventually(lambda: all(len(each.served_by) == len(replicas) for each in victims))
            for victim in victims:
                victim.bar(replica.admin)
        except BaseException:
            failed.set()
            raise
    return sum((each.result() for each in reading), Counter())


def keep_recalling(replica, victims, failed):
    """Counts the answers to the recalls that began after the acknowledgement."""
    answers, left = Counter(), {victim.kind: RECALLS for victim in victims}
    with closing(HTTPConnection("127.0.0.1", replica.port, timeout=120)) as http:
        while any(left.values()) and not failed.is_set():
            for victim in (each for each in victims if left[each.kind]):
                was_barred = victim.barred
                status, outcome = victim.recall(http)
                if outcome == "served":
                    victim.served_by.add(replica)
                if was_barred:
                    left[victim.kind] -= 1
                    answers[victim.kind, status, outcome] += 1
    return answers


def events_without_a_gap(url, tenant, checkpoint):
    def root(leaves):  # RFC 9162
        if len(leaves) == 1:
            return sha256(b"\0" + leaves[0]).digest()
        half = 2 ** ((len(leaves) - 1).bit_length() - 1)
        return sha256(b"\1" + root(leaves[:half]) + root(leaves[half:])).digest()

    rows = sql(url, "SELECT entry FROM audit_events WHERE tenant_id = %s ORDER BY seq", tenant)
    leaves = [entry for (entry,) in rows]
    events = list(map(json.loads, leaves))
    assert [each["seq"] for each in events] == list(range(len(events)))
    _, size, signed_root = checkpoint.splitlines()[:3]
    assert b64decode(signed_root) == root(leaves[: int(size)])
    return events


def times_recorded(events, action):
    return Counter(each["facts"]["id"] for each in events if each["action"] == action)


def finished_runs(url, tenant):
    columns = "id, extract(epoch FROM tick), extract(epoch FROM started_at)"
    theirs = "tenant_id = %s AND finished_at IS NOT NULL"
    return sql(url, f"SELECT {columns} FROM audit_runs WHERE {theirs} ORDER BY tick", tenant)


def assert_each_tick_ran_once(runs, events):
    assert times_recorded(events, "audit.finished") == {run: 1 for run, _, _ in runs}
    # A run that starts late stands in for the ticks that fell before it.
    for (_, _, started), (_, next_tick, _) in pairwise(runs):
        assert next_tick == (started // TICK_SECONDS + 1) * TICK_SECONDS
