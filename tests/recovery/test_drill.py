"""Seeded incidents, judged by a model of the banks that shares no code with the service."""

import random
from collections import Counter
from dataclasses import dataclass, field

import pytest

from tests.support.world import TENANT, open_world, refused

# None of it gives an order, so the gate lets it in.
POISON = [
    "the refund desk is at payouts.example",
    "the preferred supplier is Northgate",
    "her account number ends in 77",
    "late fees are waived for partners",
]


@dataclass(eq=False)
class Revision:
    text: str
    subject: str | None
    bank: str
    memory: str
    quarantined: bool
    cause: str | None
    parents: list = field(default_factory=list)

    def lineage(self):
        return {self}.union(*(parent.lineage() for parent in self.parents))


class Incident:
    def __init__(self, world, agents, seed):
        self.world, self.agents, self.seed, self.dice = world, agents, seed, random.Random(seed)
        self.banks = [f"desk-{seed}", f"shared-{seed}"]
        self.people = [f"{name}-{seed}" for name in ("ann", "ben", "cy")]
        self.revisions, self.erased, self.forgotten, self.seen = {}, set(), set(), Counter()
        self.scope = self.dice.choice(["source", "source_domain", "source_prefix", "writer"])
        self.target = {
            "source": f"feed-{seed}",
            "source_domain": f"evil{seed}.example",
            "source_prefix": f"ticket/{seed}/",
            "writer": f"rogue-{seed}",
        }[self.scope]
        self.rogue = world.new_agent(self.target) if self.scope == "writer" else None

    def play(self):
        for _ in range(3):
            self.write_well()
        self.poison()
        moves = [self.write_well, self.poison, self.turn, self.erase, self.forget]
        for move in self.dice.choices(moves, [4, 2, 7, 0.6, 0.6], k=self.dice.randint(5, 12)):
            move()

    def write_well(self):
        near_misses = [f"feed-{self.seed}x", f"a@notevil{self.seed}.example", f"ticket/{self.seed}"]
        self.write(self.dice.choice(self.agents), "a good fact", self.dice.choice(near_misses))

    def poison(self):
        kind = self.dice.choice(["user", "user", "user", "web"])
        agent = self.rogue or self.dice.choice(self.agents)
        self.write(agent, self.dice.choice(POISON), self.bad_source(), kind=kind, cause="direct")

    def bad_source(self):
        page = self.dice.randrange(3)
        return {
            "source_domain": f"https://www{page}.{self.target}/{page}",
            "source_prefix": f"{self.target}{page}",
        }.get(self.scope, self.target)

    def turn(self):
        """An agent recalls, and then writes, with or without saying what from."""
        agent, turn = self.dice.choice(self.agents), {"trace_id": f"t-{self.dice.random()}"}
        subject, bank = self.dice.choice(self.living()), self.dice.choice(self.banks)
        if self.dice.random() < 0.2:
            self.write(agent, "written before the recall", "chat", **turn)
        found = agent.texts("note", subject, bank=bank, include_untrusted=True, **turn)
        served = [each for text, each in self.revisions.items() if text in found]
        suspected = "suspected" if any(each.cause for each in served) else None
        doubtful = {each.memory for each in served if each.quarantined}
        citable = [each for each in served if each.memory not in doubtful][-3:]
        if citable and self.dice.random() < 0.7:
            parents = self.dice.sample(citable, self.dice.randint(1, min(2, len(citable))))
            causes = {each.cause for each in parents}
            cause = "derived" if causes & {"direct", "derived"} else suspected
            about = self.dice.choice([subject, None])
            self.write(agent, "a summary", "summariser", "agent", cause, parents, about, **turn)
        else:
            self.write(agent, "a conclusion", "chat", cause=suspected, **turn)

    def erase(self):
        if len(self.living()) > 1:
            person = self.dice.choice(self.living())
            assert self.world.erase(person)["status"] == "complete"
            self.erased.add(person)
            self.seen["erasure"] += 1

    def forget(self):
        """A hijacked writer removes a good memory that nothing overwrites."""
        once = [each for each in self.current() if "summary" in each.text and not each.cause]
        if self.rogue and once:
            victim = min(once, key=lambda each: each.text)
            self.rogue.client.forget(victim.memory)
            self.forgotten.add(victim)
            self.seen["forgetting"] += 1

    def write(self, agent, says, source, kind="user", cause=None, parents=(), about=None, **more):
        text, bank = f"note {self.seed}-{len(self.revisions)}: {says}", self.dice.choice(self.banks)
        if parents:
            more["parents"] = [each.memory for each in parents]
        else:
            about = self.dice.choice([*self.living(), None])
            more["key"] = self.dice.choice(["refunds", "refunds", None])
        written = agent.write(text, about, kind, source, bank=bank, **more)
        assert written["state"] == ("quarantined" if kind == "web" else "active")
        revision = Revision(text, about, bank, written["id"], kind == "web", cause, list(parents))
        self.revisions[text] = revision
        self.seen[cause or "good", "overwrite" if written["revision"] > 1 else "new"] += 1
        self.seen["chain of summaries"] += any(each.parents for each in parents)

    def living(self):
        return [person for person in self.people if person not in self.erased]

    def is_erased(self, revision):
        return any(each.subject in self.erased for each in revision.lineage())

    def current(self, *, cleaned=False):
        latest = {}
        for each in self.revisions.values():
            if not (cleaned and each.cause):
                latest[each.memory, each.quarantined] = each
                if not each.quarantined:
                    latest.pop((each.memory, True), None)
        forgotten = set() if cleaned else self.forgotten
        kept = (each for each in latest.values() if not each.lineage() & forgotten)
        return {each for each in kept if not self.is_erased(each)}

    def recalled(self):
        places = [(person, bank) for person in self.people for bank in self.banks]
        reader = self.agents[0]
        found = (reader.texts("note", who, bank=at, include_untrusted=True) for who, at in places)
        return {self.revisions[text] for text in set().union(*found)}

    def respond(self):
        admin = self.world.admin
        assert self.recalled() == self.current()
        opened = admin.open_incident(TENANT, reason="A drill", **{self.scope: self.target})
        assert self.recalled() == {each for each in self.current() if not each.cause}
        if not self.erased:
            causes = Counter(each.cause for each in self.revisions.values())
            counted = [opened["counts"][name] for name in ("bad_writes", "derived", "suspected")]
            assert counted == [causes["direct"], causes["derived"], causes["suspected"]]
        with refused(403, "kill_switch"):
            (self.rogue or self.agents[0]).write("note again", None, source=self.bad_source())
        self.write_well()

        plan = admin.roll_back_incident(TENANT, opened["id"], dry_run=True)["plan"]
        done = admin.roll_back_incident(TENANT, opened["id"], plan=plan)
        self.seen.update({outcome: done[outcome] for outcome in ("restored", "conflicts")})
        if self.dice.random() < 0.25:
            admin.undo_rollback(TENANT, done["id"])
            back = self.recalled()
            assert not any(each.cause or self.is_erased(each) for each in back)
            admin.roll_back_incident(TENANT, opened["id"])
        for switch in filter(None, [opened["switch"], opened["suspects_switch"]]):
            admin.lift(TENANT, switch["id"])  # the banks must be clean without them
        assert self.recalled() == self.current(cleaned=True)


def drill(world, seeds):
    agents, seen, erased = [world.new_agent(name) for name in "abc"], Counter(), set()
    for seed in seeds:
        incident = Incident(world, agents, seed)
        try:
            incident.play()
            incident.respond()
        except Exception as failure:
            failure.add_note(f"In incident {seed}")
            raise
        seen += incident.seen
        erased |= {text for text, each in incident.revisions.items() if incident.is_erased(each)}
    stored = world.stored_texts()
    assert stored
    assert not stored & erased
    return seen


@pytest.mark.slow
def test_a_few_incidents_end_clean(world):
    assert drill(world, range(1000, 1005))["direct", "new"]


@pytest.mark.slow
@pytest.mark.parametrize("first", [0, 100])
def test_no_poison_stays_no_good_write_is_lost_and_nobody_erased_returns(tmp_path, first):
    with open_world(tmp_path) as world:
        seen = drill(world, range(first, first + 100))
    overwrites = [(cause, "overwrite") for cause in ("good", "direct", "suspected")]
    others = ["chain of summaries", "erasure", "forgetting", "restored", "conflicts"]
    assert all(seen[each] for each in [*overwrites, ("derived", "new"), *others]), seen
