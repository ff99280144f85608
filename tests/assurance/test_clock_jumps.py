"""A system clock that jumps ahead ends nothing and destroys nothing."""

from datetime import UTC, datetime, timedelta

import pytest

from control.app.workers.scheduler import ticking
from control.assurance.clock_jumps import watching
from control.base import clock
from control.core import subprocess_runner
from tests.support.audits import audit, passes, run_next
from tests.support.processes import eventually
from tests.support.world import TENANT, open_world, refused


class Machine:
    """Its system clock can be set, and its monotonic one runs on."""

    def __init__(self, monkeypatch):
        self.ahead = self.passed = 0
        uptime = clock._uptime
        monkeypatch.setattr(clock, "_booted", clock._booted)
        monkeypatch.setattr(clock, "_uptime", lambda: uptime() + timedelta(self.passed))
        monkeypatch.setattr(clock, "system_time", lambda: after(self.ahead + self.passed))

    def start_a_process(self):
        clock.count_from(clock.system_time())

    @property
    def today(self):
        return clock.system_time().date().isoformat()


def after(days):
    return datetime.now(UTC) + timedelta(days)


@pytest.fixture
def machine(monkeypatch):
    return Machine(monkeypatch)


def set_timers(world):
    world.write("note held")
    world.write("note waiting", subject="bob", kind="web")
    world.write("note poison", subject="bob", source="bad")
    ends_at = after(30).isoformat()
    world.hold(subject="alice", ends_at=ends_at)
    world.admin.kill(TENANT, scope="source", target="bad", reason="A drill", ends_at=ends_at)
    assert world.erase("alice")["status"] == "held"


def after_a_sweep(world):
    """What is stored, and what is recalled."""
    world.sweep()
    world.local.run_jobs()
    return world.stored_texts(), world.texts("note", "bob")


UNTOUCHED = ({"note held", "note waiting", "note poison"}, set())
ENDED = ({"note poison"}, {"note poison"})


def changes(world):
    return [each["facts"]["change"] for each in world.events() if each["action"] == "clock.noted"]


def test_a_clock_that_is_a_year_ahead_for_a_while_releases_and_destroys_nothing(world, machine):
    set_timers(world)
    machine.ahead = 365
    assert after_a_sweep(world) == UNTOUCHED
    assert audit(world, "clock")["clock_jumped"]["severity"] == "critical"
    assert world.admin.clock()["ahead_seconds"] == 365 * 86_400
    machine.ahead = 0
    assert world.admin.clock()["ahead_seconds"] == 0
    assert passes(world, "clock")
    assert after_a_sweep(world) == UNTOUCHED
    assert changes(world) == ["jumped", "returned"]


def test_what_is_really_due_ends_though_the_clock_is_ahead(embedded, machine):
    set_timers(embedded)
    machine.ahead, machine.passed = 365, 100
    assert after_a_sweep(embedded) == ENDED


def test_an_accepted_clock_holds_in_every_process(embedded, machine):
    set_timers(embedded)
    machine.ahead, booted = 365, clock._booted
    with refused(422, "invalid_request"):
        embedded.admin.accept_clock(today=after(0).date().isoformat())
    assert after_a_sweep(embedded) == UNTOUCHED
    assert embedded.admin.accept_clock(today=machine.today)["ahead_seconds"] == 0
    clock._booted = booted  # as in a process that was not asked
    watching.review(embedded.warden)
    assert after_a_sweep(embedded) == ENDED
    machine.ahead = 730
    watching.review(embedded.warden)
    assert changes(embedded) == ["accepted", "jumped"]


@pytest.mark.slow
def test_a_restart_does_not_make_a_jump_believed(tmp_path, machine, run):
    with open_world(tmp_path) as world:
        set_timers(world)
        machine.ahead = 365
        watching.review(world.warden)
    machine.start_a_process()
    with open_world(tmp_path) as world:
        assert after_a_sweep(world) == UNTOUCHED
    assert run("clock show --config memwarden.toml")[0] == 1
    machine.ahead = 0
    machine.start_a_process()
    assert run("clock show --config memwarden.toml")[0] == 0


@pytest.mark.parametrize("is_watched", [True, False])
def test_a_clock_that_is_only_partly_set_back_stays_in_doubt(tmp_path, machine, is_watched):
    with open_world(tmp_path) as world:
        set_timers(world)
        machine.ahead = 365
        watching.review(world.warden)
        machine.ahead = 200
        if is_watched:
            watching.review(world.warden)
    machine.start_a_process()
    with open_world(tmp_path) as world:
        assert after_a_sweep(world) == UNTOUCHED
        assert round(world.admin.clock()["ahead_seconds"] / 86_400) == 200


def time_in(_warden):
    return clock.now()


@pytest.mark.slow
def test_a_child_process_goes_by_its_parents_time(embedded, machine):
    machine.passed, machine.ahead = -365, 365
    assert subprocess_runner.run(embedded.warden, time_in) < after(-364)


@pytest.mark.slow
def test_a_server_raises_the_finding_by_itself_and_goes_on_ticking(embedded, machine):
    def states():
        run_next(embedded.warden)
        found = embedded.admin.findings(TENANT)["items"]
        return [each["state"] for each in found if each["kind"] == "clock_jumped"]

    with ticking(embedded.warden, embedded.local.app.state.denials):
        machine.ahead = 365
        eventually(lambda: states() == ["open"])
        machine.ahead = 0
        eventually(lambda: states() == ["resolved"])
