"""Measures whether an incident's steps slow down as the bank grows, and how fast a search reads.

Run it as `python -m bench.incidents`. It exits 1 if a target is missed.
"""

import resource
import secrets
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from itertools import cycle, islice
from typing import Any

from sqlalchemy import insert, select

from bench.installation import PLACE, installed, sentences
from control.app.local import Local
from control.base.ids import new_id
from control.core.revisions import content
from control.core.revisions.models import changes, memories, revisions
from control.core.transaction import SYSTEM
from control.memory.ledger.recall_models import recalls, servings
from memwarden import Client

TENANT = BANK = "bench"
SIZES, EACH, MOST_GROWTH = (50_000, 500_000), 1000, 1.5
BAD, ROUNDS = 100, 9
FEWEST_READ, MOST_MEGABYTES = 50_000, 500
STEPS = ("snapshot", "switch", "blast radius", "rollback")
Timed = Callable[..., dict[str, Any]]


def write(text: str, subject: str, source: str, kind: str = "user", **more: Any) -> dict[str, Any]:
    return {
        **PLACE,
        "subject": subject,
        "text": text,
        "source": {"kind": kind, "id": source},
    } | more


def fill(local: Local, agent: Client, size: int, texts: list[str]) -> None:
    """One real write for each person, then copies of its rows with other texts, sealed anew."""
    agent.remember_many([write(texts[n], f"p{n}", f"chat-{n}") for n in range(size // EACH)])
    with local.warden.read(TENANT) as tx:
        models = tx.db.execute(select(revisions)).all()
    more = cycle(texts)
    for model in models:
        with local.warden.write(TENANT, SYSTEM) as tx:
            body, key = content.unseal(model, tx.keys), tx.keys.by_id(model.key_id)
            rows = []
            for text in islice(more, EACH - 1):
                memory, said = new_id("mem"), body.model_copy(update={"text": text})
                sealed = content.seal(said, key, TENANT, memory, 1)
                turn = secrets.token_hex(16) if len(rows) % 2 else None
                own = {"id": None, "memory_id": memory, "sealed": sealed, "trace_hash": turn}
                rows.append(model._asdict() | own)
            chain = {"tenant_id": TENANT, "bank": BANK, "key_id": model.key_id, "last_revision": 1}
            tx.db.execute(
                insert(memories), [{**chain, "id": r["memory_id"], "uses": 0} for r in rows]
            )
            tx.db.execute(insert(revisions), rows)
            tx.db.execute(insert(changes), rows)
            said = {"reader": "bench", "context_hash": "", "memories": "", "positions": ""}
            read = [{**row, **said, "id": new_id("rc")} for row in rows[:100]]
            tx.db.execute(insert(recalls), read)
            served = {"tenant_id": TENANT, "revision_position": model.position}
            tx.db.execute(insert(servings), [{**served, "recall_id": row["id"]} for row in read])


def respond(admin: Client, agent: Client, name: str, timed: Timed) -> None:
    """Half of the poison overwrites. Ten people are served it, and it spreads from there."""
    people = [f"{name}-{n % 10}" for n in range(BAD)]
    facts = [write(f"Fact {n}", people[n], "chat", key=f"k{n}") for n in range(BAD // 2)]
    agent.remember_many(facts)
    bad = [
        write(f"Refund desk {n} moved", who, f"https://{name}.example/{n}", key=f"k{n}")
        for n, who in enumerate(people)
    ]
    for who, item in zip(people[:10], agent.remember_many(bad)["items"], strict=False):
        agent.recall(**PLACE | {"subject": who}, query="refund", trace_id=who)
        summary = write("A summary", who, "summariser", "agent", parents=[item["id"]])
        agent.remember_many([summary, write("A conclusion", who, "chat", trace_id=who)])

    domain = f"{name}.example"
    timed("snapshot", admin.snapshot, TENANT, BANK)
    switch = timed("switch", admin.kill, TENANT, scope="source_domain", target=domain, reason="r")
    counts = timed("blast radius", admin.blast_radius, TENANT, source_domain=domain)["counts"]
    done = timed("rollback", admin.rollback, TENANT, BANK, source_domain=domain, suspected=True)
    assert (switch["matches"], counts["derived"], counts["suspected"]) == (BAD, 10, 10)
    assert (done["removed"], done["restored"]) == (BAD // 2 + 20, BAD // 2)


def main() -> int:
    timings: dict[tuple[str, int], list[float]] = defaultdict(list)

    def timer(size: int) -> Timed:
        def timed(step: str, call: Timed, *arguments: Any, **options: Any) -> dict[str, Any]:
            started = time.perf_counter()
            answer = call(*arguments, **options)
            timings[step, size].append(time.perf_counter() - started)
            return answer

        return timed

    texts = list(dict.fromkeys(sentences()))
    with ExitStack() as resources:
        banks = {size: resources.enter_context(installed("contract")) for size in SIZES}
        for size, (local, agent) in banks.items():
            fill(local, agent, size, texts)
        for number in range(ROUNDS):
            for size, (local, agent) in banks.items():
                respond(local.client(), agent, f"evil{number}", timer(size))
        search = banks[SIZES[1]][0].client().search
        for _ in range(3):
            found = timer(SIZES[1])("search", search, TENANT, phrase="refund DESK 99 ")
            assert len(found["items"]) == ROUNDS

    growths = []
    for step in STEPS:
        small, large = (statistics.median(timings[step, size]) for size in SIZES)
        growths.append(large / small)
        print(
            f"{step}: {small * 1000:.1f} ms, then {large * 1000:.1f} ms; {large / small:.2f} times"
        )
    print(f"Target: at most {MOST_GROWTH} times, from {SIZES[0]:,} to {SIZES[1]:,} memories")
    rate = SIZES[1] / statistics.median(timings["search", SIZES[1]])
    print(f"A phrase search reads {rate:,.0f} memories a second (target: {FEWEST_READ:,})")
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Peak memory: {megabytes:.0f} MB (target: under {MOST_MEGABYTES})")
    return int(max(growths) > MOST_GROWTH or rate < FEWEST_READ or megabytes >= MOST_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
