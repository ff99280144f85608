"""Mixes decisions with backups and restores. Nothing barred comes back, and nothing that is held
or in quarantine is lost."""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from control.assurance.backups import data
from control.assurance.backups.location import BackupLocation
from tests.support.applications import STORE, Memo, Table
from tests.support.world import TENANT, open_world

SUBJECTS, SOURCES = ["ann", "ben", "cat", "dan"], ["mail", "wiki", "chat"]
subjects, sources, picks = st.sampled_from(SUBJECTS), st.sampled_from(SOURCES), st.integers(0, 50)


@dataclass(frozen=True)
class Revision:
    text: str
    memory: str
    subject: str
    source: str
    waits: bool


class Model(RuleBasedStateMachine):
    def __init__(self, databases):
        super().__init__()
        self.temporary, self.running = tempfile.TemporaryDirectory(), ExitStack()
        self.folder, self.urls = Path(self.temporary.name), databases()
        self.table = Table(self.folder).fill({1: Memo("A bystander's", "zoe", "form")})
        self.start()
        self.count, self.backups = 0, []
        self.stored = set()  # the only state that a restore turns back
        self.undone, self.reviewed, self.rejected = set(), set(), set()
        self.fenced, self.erased = set(), set()
        self.switches, self.holds, self.records = {}, {}, []

    def start(self):
        opening = open_world(self.folder, {STORE: self.table.config()}, **self.urls)
        self.world = self.running.enter_context(opening)
        self.world.local.run_jobs()

    def teardown(self):
        self.running.close()
        self.temporary.cleanup()

    def is_open(self, each):
        return each.subject not in self.fenced and each.source not in self.switches

    def waiting(self):
        left = (each for each in self.stored - self.undone - self.reviewed if each.waits)
        return sorted(filter(self.is_open, left), key=lambda each: each.text)

    @initialize()
    def start_with_history(self):
        for at, subject in enumerate(SUBJECTS):
            self.write(subject, SOURCES[at % 3], waits=at == 1)
        self.back_up()
        self.write("ann", "wiki", waits=True)
        self.hold("ann")
        self.throw_or_lift("mail")
        self.roll_back("chat")

    @rule(subject=subjects, source=sources, waits=st.booleans())
    def write(self, subject, source, waits):
        """To the ledger, and to the application's table, which reuses its highest ids."""
        self.count += 1
        text = f"note {self.count}"
        if self.is_open(memo := Memo(text, subject, source)):
            answer = self.world.write(text, subject, "email" if waits else "user", source)
            assert answer["state"] == ("quarantined" if waits else "active")
            self.stored.add(Revision(text, answer["id"], subject, source, waits))
            self.table.put({max(self.table.read()) + 1: memo})
            self.records.append(memo)

    @rule(source=sources)
    def throw_or_lift(self, source):
        if source in self.switches:
            self.world.admin.lift(TENANT, self.switches.pop(source))
        else:
            switch = {"scope": "source", "target": source, "quarantine": [STORE]}
            self.switches[source] = self.world.admin.kill(TENANT, **switch, reason="A drill")["id"]

    @rule(source=sources)
    def roll_back(self, source):
        self.world.rollback(source=source)
        self.undone |= {each for each in self.stored if each.source == source}

    @precondition(lambda self: self.waiting())
    @rule(pick=picks, is_good=st.booleans())
    def review(self, pick, is_good):
        each = self.waiting()[pick % len(self.waiting())]
        self.reviewed.add(each)
        if is_good:
            self.world.admin.release(TENANT, each.memory)
            self.stored.add(Revision(each.text, each.memory, each.subject, each.source, False))
        else:
            self.world.admin.reject(TENANT, each.memory)
            self.rejected.add(each)

    @rule(subject=subjects)
    def hold(self, subject):
        """Or release it."""
        if subject in self.holds:
            self.world.release_hold(self.holds.pop(subject))
            self.erased |= self.fenced & {subject}
        else:
            self.holds[subject] = self.world.hold(subject=subject)

    @precondition(lambda self: len(self.fenced) < 2)
    @rule(subject=subjects)
    def erase(self, subject):
        self.world.erase(subject)
        self.fenced.add(subject)
        self.erased |= {subject} - self.holds.keys()

    @rule()
    def back_up(self):
        file = BackupLocation(str(self.folder / f"{len(self.backups)}.bak"))
        data.create(self.world.warden.config, file)
        self.backups.append((file, set(self.stored)))

    @rule(pick=picks)
    def restore(self, pick):
        file, stored = self.backups[pick % len(self.backups)]
        self.running.close()
        assert data.restore(self.world.warden.config, file).gap is None
        self.start()
        self.stored = stored | {each for each in self.stored if each.subject in self.holds}

    @invariant()
    def nothing_barred_is_recalled_and_the_rest_is(self):
        fit = {each for each in self.stored - self.undone if self.is_open(each) and not each.waits}
        for untrusted, wanted in ((False, fit), (True, fit | set(self.waiting()))):
            found = (self.world.texts("note", s, include_untrusted=untrusted) for s in SUBJECTS)
            assert set().union(*found) == {each.text for each in wanted}
        listed = {each["text"] for each in self.world.admin.quarantine(TENANT)["items"]}
        assert not listed & {each.text for each in self.rejected}

    @invariant()
    def what_is_held_is_stored_and_what_is_erased_is_not(self):
        left = {each.text for each in self.stored if each.subject not in self.erased}
        assert self.world.stored_texts() == left

    @invariant()
    def each_record_is_in_its_table_or_in_quarantine(self):
        rows = [each for each in self.table.read().values() if each.subject != "zoe"]
        assert not self.erased & {each.subject for each in rows}
        assert sorted(r for r in rows if r.subject not in self.fenced) == sorted(
            filter(self.is_open, self.records)
        )
        out = self.world.count("store_quarantine")
        assert len(rows) + out == sum(each.subject not in self.erased for each in self.records)


@pytest.mark.slow
def test_decisions_and_held_data_outlive_any_mix_of_restores(databases):
    effort = settings(max_examples=2 if databases() else 6, stateful_step_count=25)
    run_state_machine_as_test(lambda: Model(databases), settings=effort)
