"""Measures how many requests one busy tenant is served, beside mem0 behind a bare FastAPI route.

Run it as `python -m bench.load`. It exits 1 if a target is missed. All get the same requests from
the same generator, and take turns, so that a change in the machine's speed meets each.
"""

import argparse
import random
import socket
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from bench import traffic
from bench.installation import sentences
from bench.peer import start_mem0, vector
from bench.served import SOURCE, place, served
from tests.support import postgresql

SUBJECTS = [f"person-{n}" for n in range(16)]  # one for each client
OWN, RECALLS_TO_A_WRITE, TOP = 100, 4, 10
TURNS, WRITES_IN_A_TURN = 5, 5  # of each client
LEAST_RATIO = {"sqlite": 8, "postgresql": 5}


class Step(NamedTuple):
    """A write of the text, or a recall that must find the memory which has it."""

    writes: bool
    text: str


Turn = dict[str, list[Step]]  # by subject


@dataclass
class Side:
    port: int
    request: Callable[[str, Step], bytes]
    memories: Callable[[Any], list[Any]]  # those that an answer names
    ids: dict[str, dict[str, str]] = field(default_factory=dict)  # by subject and text

    def rate(self, turn: Turn) -> float:
        requests = [[self.request(who, step) for step in steps] for who, steps in turn.items()]
        seconds, answers = traffic.send(self.port, requests)
        for (subject, steps), own in zip(turn.items(), answers, strict=True):
            hers = self.ids.setdefault(subject, {})
            for step, answer in zip(steps, own, strict=True):
                named = {memory["id"] for memory in self.memories(answer)}
                if step.writes:
                    (hers[step.text],) = named - set(hers.values())
                assert hers[step.text] in named, (step, answer)
                assert named <= set(hers.values()), (step, answer)
        return sum(map(len, requests)) / seconds


@contextmanager
def mem0(folder: Path, texts: set[str]) -> Iterator[Side]:
    """Its socket is made here, outside its network namespace, so that no relay slows it."""

    def request(subject: str, step: Step) -> bytes:
        if step.writes:
            return traffic.post("/add", {"messages": step.text, "user_id": subject, "infer": False})
        search = {"query": step.text, "filters": {"user_id": subject}, "top_k": TOP}
        return traffic.post("/search", search)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = listener.getsockname()[1]
        process = start_mem0(folder, {text: vector(text) for text in texts}, listener.fileno())
    with process:
        yield Side(port, request, lambda answer: answer["results"])


@contextmanager
def memwarden(folder: Path, database: str) -> Iterator[Side]:
    def request(subject: str, step: Step) -> bytes:
        if step.writes:
            write = {**place(subject), "text": step.text, "source": SOURCE}
            return traffic.post("/v1/memories", write, tokens[subject])
        recall = {**place(subject), "query": step.text, "limit": TOP}
        return traffic.post("/v1/recall", recall, tokens[subject])

    with ExitStack() as stack:
        urls, workers = {}, 1
        if database == "postgresql":
            server, workers = stack.enter_context(postgresql.running("fsync=on")), 2
            for setting in ("database_url", "key_store_url"):
                urls[setting] = postgresql.new_own_database(server)
        ours = stack.enter_context(served(folder, "--workers", str(workers), **urls))
        ours.tenant("bench", SUBJECTS)
        tokens = {subject: ours.token("bench", subject, subject) for subject in SUBJECTS}
        yield Side(ours.port, request, lambda answer: answer.get("memories", [answer]))


def script(turns: int) -> list[Turn]:
    """The first turn fills the bank. In the others, the clients' writes are out of step."""
    texts, chance = iter(dict.fromkeys(sentences())), random.Random(0)
    known = {subject: [next(texts) for _ in range(OWN)] for subject in SUBJECTS}
    made = [{subject: [Step(True, text) for text in own] for subject, own in known.items()}]
    cycle = RECALLS_TO_A_WRITE + 1

    def step(subject: str, number: int) -> Step:
        if (number + SUBJECTS.index(subject)) % cycle:
            return Step(False, chance.choice(known[subject]))
        known[subject].append(next(texts))
        return Step(True, known[subject][-1])

    for writes in (1, *[WRITES_IN_A_TURN] * turns):
        made.append({who: [step(who, n) for n in range(writes * cycle)] for who in SUBJECTS})
    return made


def spread(figures: list[float], digits: int) -> str:
    return f"{median(figures):.{digits}f} ({min(figures):.{digits}f} to {max(figures):.{digits}f})"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=LEAST_RATIO, help="only this one")
    parser.add_argument("--alone", action="store_true", help="leave out mem0, and so the targets")
    parser.add_argument("--turns", type=int, default=TURNS)
    asked = parser.parse_args()
    databases = [asked.database] if asked.database else list(LEAST_RATIO)
    filling, warming, *turns = everything = script(asked.turns)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sides = {name: stack.enter_context(memwarden(folder / name, name)) for name in databases}
        if not asked.alone:
            texts = {step.text for turn in everything for steps in turn.values() for step in steps}
            sides["mem0"] = stack.enter_context(mem0(folder / "mem0", texts))
        for side in sides.values():
            side.rate(filling)
            side.rate(warming)
        rates: dict[str, list[float]] = {name: [] for name in sides}
        for turn in turns:
            for name, side in sides.items():
                rates[name].append(side.rate(turn))
    for name, own in rates.items():
        print(f"{name}: {spread(own, 0)} requests a second")
    met = True
    for name in [] if asked.alone else databases:
        ratios = [ours / theirs for ours, theirs in zip(rates[name], rates["mem0"], strict=True)]
        print(f"{name} against mem0: {spread(ratios, 1)} (target: at least {LEAST_RATIO[name]})")
        met &= median(ratios) >= LEAST_RATIO[name]
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
