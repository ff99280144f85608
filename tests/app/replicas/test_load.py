"""Three replicas under load. One test, as they are costly to start and to keep busy."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count, cycle, pairwise, product
from threading import Event

import pytest

from tests.app.replicas.bars import BARS, CLAIMS, GRANT, Victim
from tests.app.replicas.fleet import Fleet
from tests.support import oidc, postgresql
from tests.support.attached_postgresql import PostgresTable
from tests.support.processes import eventually
from tests.support.replicas import sql
from tests.support.stores import notes_of
from tests.support.wire import events_without_a_gap, post, times_recorded
from tests.support.world import BANK, PURPOSE, TENANT, body

pytestmark = pytest.mark.slow

TENANTS = [TENANT, "globex", "initech"]
CLIENTS, RECALLS_TO_A_WRITE = 16, 4
TIMES = {"own": 13, "derived": 13, "citing": 1}  # that each client asks, once a bar is in force
TICK_SECONDS = 15


def test_replicas_that_share_no_folder_act_as_one(tmp_path, postgresql_server, urls, vault):
    table = PostgresTable(postgresql.new_database(postgresql_server))
    table.fill(notes_of(*((tenant, "bob") for tenant in TENANTS)))
    stores = {"notes": table.config(purge=False, tenants=TENANTS)}
    settings = {"kms": vault.settings(), "audits": {"schedule": f"*/{TICK_SECONDS} * * * * *"}}
    data, keys = urls["database_url"], urls["key_store_url"]
    issuer = {"tenants": [TENANT], "claims": CLAIMS, "grants": [GRANT], "leeway_seconds": 0}
    with (
        oidc.issuer() as idp,
        Fleet(tmp_path, stores, oidc={"corp": idp.section(**issuer)}, **settings, **urls) as fleet,
    ):
        replicas = fleet.start(3)  # on empty databases
        assert sql(keys, "SELECT count(*) FROM signing_keys") == [(1,)]
        assert sql(data, "SELECT id FROM tenants ORDER BY id") == [(each,) for each in TENANTS]

        written = bar_each_under_load(replicas, idp)

        for tenant, replica in product(TENANTS, replicas):
            replica.admin.start_erasure(tenant, f"caller-{replica.port}")
        eventually(lambda: not sql(data, "SELECT id FROM erasures WHERE status = 'running'"))
        assert sql(data, "SELECT DISTINCT status FROM erasures") == [("complete",)]
        eventually(lambda: all(len(finished_runs(data, tenant)) >= 2 for tenant in TENANTS))
        checkpoints = [replicas[0].admin.audit_checkpoint(tenant) for tenant in TENANTS]
        # Before they stop, which might cut a run short.
        assert sql(data, "SELECT max(attempts) FROM audit_runs") == [(1,)]
        assert not [each for each in replicas if '"level": "error"' in each.log.read_text()]
    assert {path.suffix for each in replicas for path in each.folder.iterdir()} == {".lock"}
    recorded = Counter()
    for tenant, checkpoint in zip(TENANTS, checkpoints, strict=True):
        events = events_without_a_gap(partial(sql, data), tenant, checkpoint["checkpoint"])
        assert_each_tick_ran_once(finished_runs(data, tenant), events)
        recorded += times_recorded(events, "memory.written")
    assert {recorded[each] for each in written} == {1}


def bar_each_under_load(replicas, idp):
    """One bar at a time, since any change by an operator empties all of the tenant's caches, and
    would cover up for a bar that did not. Returns the ids of the clients' own writes."""
    replicas[0].admin.declare_purpose(TENANT, PURPOSE, basis="contract")
    pairs = cycle(pairwise([*replicas, replicas[0]]))
    clients = [Caller(f"client-{number}", *next(pairs)) for number in range(CLIENTS)]
    wrong, recalls = {}, 0
    for kind, replica in zip(BARS, cycle(replicas), strict=False):
        victim, steps = warmed(kind, replica, replicas, idp)
        barred, failed = Event(), Event()
        with ThreadPoolExecutor(CLIENTS) as pool:
            asking = [pool.submit(each.keep_asking, victim, barred, failed) for each in clients]
            try:
                time.sleep(0.1)  # so that the bar meets requests in every state
                can_be_undone = next(steps, False) is None
                barred.set()
            except BaseException:
                failed.set()
                raise
        for (question, answer), times in sum((each.result() for each in asking), Counter()).items():
            if answer != victim.after[question]:
                wrong[kind, question, answer] = times
            recalls += times * (question != "citing")
        if can_be_undone:
            next(steps, None)
            wrong |= {(kind, "undone", *each): 1 for each in unlike_before(victim, replicas)}
    assert not wrong, wrong
    assert recalls >= 10_000
    return [each for client in clients for each in client.written]


def warmed(kind, replica, replicas, idp):
    """Every replica has answered every question. A bar that fell due before that is set later."""
    for seconds in (1.5, 6, 60):
        victim = Victim(f"{kind}-{seconds:.0f}".replace("_", "-"), replica, idp, seconds)
        next(steps := BARS[kind](victim))
        # Twice, since the first write to a bank may empty the caches.
        unlike = unlike_before(victim, replicas) + unlike_before(victim, replicas)
        if victim.due is None or time.time() < victim.due:
            break
    assert not unlike, kind
    return victim, steps


def unlike_before(victim, replicas):
    asked = product(victim.before, replicas)
    answers = ((question, victim.ask(replica, question)) for question, replica in asked)
    return [(question, answer) for question, answer in answers if answer != victim.before[question]]


class Caller:
    def __init__(self, subject, replica, other):
        self.subject, self.replica, self.other, self.written = subject, replica, other, []
        scope = {"banks": [BANK], "purposes": [PURPOSE], "subject": subject}
        self.token = other.admin.create_token(TENANT, name=subject, role="agent", **scope)["token"]
        self._asked = count(1)

    def keep_asking(self, victim, barred, failed):
        """Counts the answers to the questions that began after the bar was acknowledged."""
        answers, left = Counter(), {question: TIMES[question] for question in victim.after}
        while any(left.values()) and not failed.is_set():
            for question in [each for each in left if left[each]]:
                was_barred = barred.is_set()
                answer = victim.ask(self.replica, question)
                if was_barred:
                    left[question] -= 1
                    answers[question, answer] += 1
                if next(self._asked) % RECALLS_TO_A_WRITE == 0 and not victim.stops_the_tenant:
                    self.write_and_recall_elsewhere()
        return answers

    def write_and_recall_elsewhere(self):
        word = f"w{len(self.written)}x"
        _, written = post(self.replica.port, "/v1/memories", self.token, body(word, self.subject))
        assert written["status"] == 201, written
        self.written.append(written["id"])
        query = {"bank": BANK, "purpose": PURPOSE, "subject": self.subject, "query": word}
        _, recalled = post(self.other.port, "/v1/recall", self.token, query)
        assert [each["id"] for each in recalled["memories"]] == [written["id"]]


def finished_runs(url, tenant):
    columns = "id, extract(epoch FROM tick), extract(epoch FROM started_at)"
    theirs = "tenant_id = %s AND finished_at IS NOT NULL"
    return sql(url, f"SELECT {columns} FROM audit_runs WHERE {theirs} ORDER BY tick", tenant)


def assert_each_tick_ran_once(runs, events):
    assert times_recorded(events, "audit.finished") == {run: 1 for run, _, _ in runs}
    # A run that starts late stands in for the ticks that fell before it.
    for (_, _, started), (_, next_tick, _) in pairwise(runs):
        assert next_tick == (started // TICK_SECONDS + 1) * TICK_SECONDS
