"""Mixes writes, switches, rollbacks and erasures, and compares recall with a simple model."""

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

from memwarden import ApiError
from tests.support.world import BANK, TENANT, open_world

SUBJECTS, SOURCES, WRITERS = ["u1", "u10", None], ["a", "b", "c"], ["w1", "w2"]
people, sources = st.sampled_from(SUBJECTS[:2]), st.sampled_from(SOURCES)
picks = st.integers(0, 50)


@dataclass(eq=False)
class Written:
    text: str
    memory: str
    subject: str | None
    key: str | None
    source: str
    writer: str
    trusted: bool
    ancestors: set

    @property
    def line(self):
        return self.ancestors | {self}


class Model(RuleBasedStateMachine):
    def __init__(self, databases):
        super().__init__()
        self.resources = ExitStack()
        folder = Path(self.resources.enter_context(tempfile.TemporaryDirectory()))
        self.world = self.resources.enter_context(open_world(folder, **databases()))
        self.agents = {name: self.world.new_agent(name) for name in WRITERS}
        self.written, self.undone, self.fenced = [], set(), set()
        self.switches, self.snapshots, self.count = {}, [], 0

    def teardown(self):
        self.resources.close()

    def heads(self):
        current = {}
        for each in self.written:
            if each not in self.undone:
                active = [] if each.trusted else current.get(each.memory, [])
                current[each.memory] = [*(old for old in active if old.trusted), each]
        return current

    def killed(self, **targets):
        return any(targets.get(scope, 0) == target for scope, target in self.switches.values())

    def is_visible(self, each):
        return not any(
            link in self.undone
            or self.killed(source=link.source, writer=link.writer, memory=link.memory, bank=BANK)
            for link in each.line
        )

    @initialize()
    def start_the_bank(self):
        """Starts with history, since few short runs would build much of it by chance."""
        for subject in SUBJECTS:
            self.write(subject, "a", "w1", "k", "user", [])
        self.take_snapshot()
        self.write("u1", "b", "w1", "k", "email", [])
        self.write("u10", "b", "w2", "k", "user", [2])
        self.write(None, "c", "w2", None, "agent", [1])

    @rule(
        subject=st.sampled_from(SUBJECTS),
        source=sources,
        writer=st.sampled_from(WRITERS),
        key=st.sampled_from([None, "k"]),
        kind=st.sampled_from(["user", "user", "email", "agent", "agent"]),
        cited=st.lists(picks, max_size=2),
    )
    def write(self, subject, source, writer, key, kind, cited):
        self.count += 1
        text, heads = f"note {self.count}", self.heads()
        ids = [list(heads)[pick % len(heads)] for pick in cited if heads]
        parents = [head for memory in ids for head in heads[memory]]
        keyed = (w.memory for w in self.written if key and (w.subject, w.key) == (subject, key))
        memory = next(keyed, 0)
        should_refuse = (
            subject in self.fenced
            or self.killed(
                source=source, writer=writer, memory=memory, bank=BANK, tenant_writes=None
            )
            or not all(map(self.is_visible, parents))
        )
        try:
            answer = self.agents[writer].write(text, subject, kind, source, key=key, parents=ids)
        except ApiError as error:
            answer = {"status": error.status}
        assert answer["status"] == (403 if should_refuse else 201)
        if not should_refuse:
            trusted = (kind == "user" or (kind == "agent" and bool(parents))) and all(
                parent.trusted for parent in parents
            )
            assert memory in (0, answer["id"])
            ancestors = set().union(*(parent.line for parent in parents))
            self.written.append(
                Written(text, answer["id"], subject, key, source, writer, trusted, ancestors)
            )

    @rule(source=sources, key=st.sampled_from([None, "k"]), cited=st.lists(picks, max_size=2))
    def write_again(self, source, key, cited):
        """Makes trusted writes, and so chains of them, more frequent."""
        self.write(SUBJECTS[sum(cited) % 3], source, "w2", key, "user", cited)

    @precondition(lambda self: self.written and len(self.switches) < 2)
    @rule(
        scope=st.sampled_from(["source", "memory", "writer", "bank", "tenant_writes"]), pick=picks
    )
    def throw_switch(self, scope, pick):
        aim = self.written[pick % len(self.written)]
        target = {"bank": BANK, "tenant_writes": None}.get(scope, getattr(aim, scope, None))
        self.switches[self.world.kill(scope, target)["id"]] = (scope, target)

    @precondition(lambda self: self.switches)
    @rule()
    def lift_switch(self):
        self.world.admin.lift(TENANT, self.switches.popitem()[0])

    @rule()
    def take_snapshot(self):
        state = (set(self.written), set(self.undone), self.heads())
        self.snapshots.append((self.world.snapshot(), *state))

    @precondition(lambda self: self.snapshots)
    @rule(pick=picks)
    def roll_back_the_bank(self, pick):
        snapshot, written, undone, _ = self.snapshots[pick % len(self.snapshots)]
        self.world.rollback(to=snapshot)
        self.undone = undone | (set(self.written) - written)

    @rule(origin=st.sampled_from([*SOURCES, *WRITERS]), pick=st.none() | picks)
    def roll_back_an_origin(self, origin, pick):
        snapshot, spared = None, set()
        if pick is not None and self.snapshots:
            snapshot, spared, *_ = self.snapshots[pick % len(self.snapshots)]
        self.world.rollback(to=snapshot, **{"source" if origin in SOURCES else "writer": origin})
        bad = {each for each in self.written if origin in (each.source, each.writer)} - spared
        self.undone |= {each for each in self.written if each.line & bad}

    @rule(subject=people, reopen=st.booleans())
    def erase(self, subject, reopen):
        assert self.world.erase(subject)["status"] == "complete"
        self.written = [w for w in self.written if all(a.subject != subject for a in w.line)]
        self.fenced.add(subject)
        if reopen:
            self.world.admin.reopen(TENANT, subject)
            self.fenced.remove(subject)

    @invariant()
    def recall_matches_the_model(self):
        visible = [
            each for heads in self.heads().values() for each in heads if self.is_visible(each)
        ]
        for subject, untrusted in (("u1", False), ("u1", True), ("u10", True)):
            expected = {
                w.text for w in visible if w.subject in (subject, None) and (w.trusted or untrusted)
            }
            assert self.world.texts("note", subject, include_untrusted=untrusted) == expected

    @invariant()
    def diff_matches_the_model(self):
        for snapshot, _, _, then in self.snapshots[-1:]:
            now = self.heads()
            assert self.world.diff(snapshot) == {
                memory: "added" if memory not in then else "changed" if memory in now else "removed"
                for memory in {*then, *now}
                if then.get(memory) != now.get(memory)
            }


@pytest.mark.slow
def test_recall_follows_the_model_through_any_mix_of_operations(databases):
    examples = 3 if databases() else 10  # SQLite needs no settings, and is the quicker
    effort = settings(max_examples=examples, stateful_step_count=35)
    run_state_machine_as_test(lambda: Model(databases), settings=effort)
