"""Seeded mixes of writes, erasures and responses, against a model that keeps whole copies."""

import itertools
import random

import pytest

from tests.recovery.store_snapshots.conftest import START
from tests.support.applications import EVIL, STORE, Memo
from tests.support.world import TENANT


def without(records, subject):
    return {n: m for n, m in records.items() if (m.subject, m.tenant) != (subject, TENANT)}


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_no_good_write_is_lost_and_no_erased_person_is_back(site, small_batches, seed):
    chance, app, numbers = random.Random(seed), site.app, itertools.count(10)
    model, snapshots, people = dict(START), {}, ["alice", "bob", "carol"]

    def write(source="chat"):
        number = chance.choice([*(model.keys() - {4}), next(numbers), next(numbers)])
        subject = model[number].subject if number in model else chance.choice(people)
        app.put(written := {number: Memo(f"Note {next(numbers)}", subject, source)})
        return written

    for _ in range(8):
        model |= write() | write()
        app.drop(dropped := chance.choice(sorted(model.keys() - {4})))
        del model[dropped]
        snapshots[site.snapshot()] = dict(model)
        poison = write(EVIL) | write(EVIL)
        later = {next(numbers): Memo("A good write", chance.choice(people))}
        app.put(later)
        model |= later
        switch = site.kill() if chance.random() < 0.5 else None
        if chance.random() < 0.4:
            gone = people.pop(chance.randrange(3))
            people.append(f"person-{next(numbers)}")
            assert site.world.erase(gone)["status"] == "complete"
            model, poison = without(model, gone), without(poison, gone)
            snapshots = {each: without(records, gone) for each, records in snapshots.items()}

        done = site.roll_back(source=EVIL)
        if switch:
            site.lift(switch)
        assert app.read() == model
        if chance.random() < 0.5:
            site.undo(done)
            assert app.read() == model | poison
        target = chance.choice(list(snapshots))
        site.roll_back(to=target)
        model = dict(snapshots[target])
        assert app.read() == model
        if chance.random() < 0.4:
            site.admin.delete_store_snapshot(TENANT, STORE, target)
            del snapshots[target]
