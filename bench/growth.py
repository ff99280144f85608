"""Measures whether a request slows down with what it has no need of.

Run it as `python -m bench.growth`, with the names of some cases or none for all. It exits 1 if a
target is missed. Each case has a small and a large installation on SQLite, which take turns. They
run in this process, so that the fixed cost of HTTP does not flatter the ratios.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from itertools import count, cycle
from statistics import median
from typing import Any

from bench.installation import PLACE, installed, sentences
from bench.served import SOURCE, timed
from control.base.db import in_batches
from memwarden import Client

MOST_GROWTH, ROUNDS, COLD_ROUNDS = 1.5, 100, 15
RARE = "quokka"  # in one memory alone
RECALL, WRITE = "a recall", "a write"
AFTER_WRITE, COLD = "a recall after a write", "the first recall after a switch"


@cache
def _sentences() -> list[str]:
    return list(dict.fromkeys(sentences()))


class Bank:
    def __init__(self, admin: Client, agent: Client) -> None:
        self.admin, self.agent, self.parents = admin, agent, list[str]()
        self._numbers = count()
        self._texts = (f"{text} ({n})" for n, text in enumerate(cycle(_sentences())))
        admin.record_consent("bench", subject=PLACE["subject"], purpose="bench", granted=True)

    def fill(self, places: list[dict[str, Any]]) -> list[str]:
        writes = [{**PLACE, "text": next(self._texts), "source": SOURCE, **at} for at in places]
        answers = (self.agent.remember_many(part) for part in in_batches(writes, 1000))
        items: list[Any] = [item for answer in answers for item in answer["items"]]
        assert {item["status"] for item in items} == {201}
        return [item["id"] for item in items]

    def write(self, text: str | None = None) -> str:
        said: Any = {**PLACE, "text": text or next(self._texts)}
        if self.parents:
            written = self.agent.write_summary(**said, parents=self.parents)
        else:
            written = self.agent.remember(**said, source=SOURCE)
        assert written["status"] == 201
        return written["id"]

    def recall(self) -> None:
        (found,) = self.agent.recall(**PLACE, query=RARE)["memories"]
        assert RARE in found["text"]

    def switch(self) -> None:
        self.admin.kill("bench", scope="source", target=f"s{next(self._numbers)}", reason="A drill")


def own(bank: Bank, size: int) -> None:
    bank.fill([{}] * size)


def shared(bank: Bank, size: int) -> None:
    bank.fill([{}] * 100 + [{"subject": None}] * size)


def chain(bank: Bank, size: int) -> None:
    """Each summary cites the one before. The match and the timed writes cite the last."""
    for _ in range(size):
        bank.parents = [bank.write()]


def switches(bank: Bank, size: int) -> None:
    """They name the sources, ids and banks of 1,000 other memories, or writers who have none."""
    own(bank, 100)
    sources = [f"https://site{n}.example/page" for n in range(1000)]
    ids = bank.fill(
        [{"bank": f"bank-{n}", "source": {**SOURCE, "id": url}} for n, url in enumerate(sources)]
    )
    for n in range(size):
        targets = {
            "source": sources[n],
            "source_domain": f"site{n}.example",
            "source_prefix": f"https://site{n}.example/",
            "memory": ids[n],
            "writer": f"writer-{n}",
            "bank": f"bank-{n}",
        }
        scope = list(targets)[n % len(targets)]
        bank.admin.kill("bench", scope=scope, target=targets[scope], reason="A drill")


Build = Callable[[Bank, int], None]
# How each case is built, what grows in it, its two sizes, and what has a target.
CASES: dict[str, tuple[Build, str, tuple[int, int], set[str]]] = {
    "own": (own, "The subject's memories", (1000, 10_000), {RECALL}),
    "shared": (shared, "The bank's shared memories", (1000, 10_000), {RECALL}),
    "chain": (chain, "The chain of summaries", (100, 1000), {RECALL, WRITE}),
    "switches": (switches, "Switches", (0, 1000), {RECALL, WRITE}),
}


def work(bank: Bank) -> Iterator[tuple[str, float]]:
    bank.write(f"Once saw a {RARE}")
    bank.recall()
    for _ in range(ROUNDS):
        yield RECALL, timed(bank.recall)[0]
    for _ in range(ROUNDS):
        yield WRITE, timed(bank.write)[0]
        yield AFTER_WRITE, timed(bank.recall)[0]
    for _ in range(COLD_ROUNDS):
        bank.switch()
        yield COLD, timed(bank.recall)[0]


def measure(build: Build, what: str, sizes: tuple[int, int], targets: set[str]) -> bool:
    timings: dict[str, list[tuple[float, float]]] = defaultdict(list)
    with ExitStack() as stack:
        banks = []
        for size in sizes:
            local, agent = stack.enter_context(installed("consent"))
            banks.append(Bank(local.client(), agent))
            build(banks[-1], size)
        for (name, small), (_, large) in zip(*map(work, banks), strict=True):
            timings[name].append((small, large))
    print(f"{what}, {sizes[1]:,} against {sizes[0]:,}:")
    met = True
    for name, pairs in timings.items():
        small, large = map(median, zip(*pairs, strict=True))
        line = f"  {name}: {large * 1000:.1f} against {small * 1000:.1f} ms: {large / small:.2f}"
        print(line, f"(target: at most {MOST_GROWTH})" if name in targets else "", flush=True)
        met &= name not in targets or large / small <= MOST_GROWTH
    return met


def main(names: list[str]) -> int:
    met = [measure(*CASES[name]) for name in names or CASES]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
