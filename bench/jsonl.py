"""Measures a whole erasure from a large JSON Lines file, against a plain parse of the same file.

Run it as `python -m bench.jsonl`, or name the parts: `python -m bench.jsonl uuids`. The variable
MEGABYTES sets another size. It exits 1 if a target is missed.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path

import tomli_w

from bench.attached import TENANT
from bench.erasure import run_parts
from bench.footprint import MEMWARDEN

MEGABYTES = int(os.environ.get("MEGABYTES", "1000"))
PEOPLE, MOST_COST, MOST_MEGABYTES = 2000, 3, 300
_COMMON = "Thanks, that helps!"
_WORDS = "the order of 7 was sent to a user in May and will come back by 12 if it is late"


def _uuid(number: int) -> str:
    return str(uuid.UUID(int=random.Random(number).getrandbits(128)))


def fill(path: Path, id_of: Callable[[int], object], *, with_ids: bool) -> int:
    """Chat messages of some 330 bytes. Gives how many each person has."""
    chance, words = random.Random(0), _WORDS.split()
    texts = [" ".join(chance.choices(words, k=chance.randrange(5, 75))) for _ in range(10_007)]
    people, rounds = [(id_of(n), _uuid(-n - PEOPLE)) for n in range(PEOPLE)], 0
    with path.open("w") as file:
        while file.tell() < MEGABYTES * 10**6:
            for user, session in people:
                number = chance.getrandbits(128)
                # As in a real log, some of what a person says, others say too.
                text = (
                    f"{texts[number % len(texts)]} ({number % 10**6})" if number % 10 else _COMMON
                )
                message: dict[str, object] = {"id": str(uuid.UUID(int=number))} if with_ids else {}
                message |= {"user_id": user, "session_id": session, "role": "user", "text": text}
                file.write(json.dumps({**message, "time": 1_800_000_000 + rounds}) + "\n")
            rounds += 1
    return rounds


def plain_parse(path: Path) -> float:
    started = time.perf_counter()
    with path.open(encoding="utf-8") as file:
        for line in file:
            json.loads(line)
    return time.perf_counter() - started


def erase(config: Path, subject: str) -> tuple[float, float, tuple[str, int]]:
    """Seconds and peak megabytes of the installed command, and the store's outcome."""
    options = ["--config", str(config), "--tenant", TENANT, "--subject", subject, "--yes", "--json"]
    started = time.perf_counter()
    line, quiet = [MEMWARDEN, "erase", *options], subprocess.DEVNULL
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=quiet) as command:
        assert command.stdout
        answer, usage = command.stdout.read(), os.wait4(command.pid, 0)[2]
    took = time.perf_counter() - started
    [store] = [each for each in json.loads(answer)["stores"] if each["name"] == "chat"]
    return took, usage.ru_maxrss / 1024, (store["state"], store["found"])


def speed(name: str, id_of: Callable[[int], object], *, with_ids: bool) -> bool:
    fields = {"subject": "user_id", "text": "text"} | ({"id": "id"} if with_ids else {})
    block = {"kind": "jsonl", "path": "chat.jsonl", "fields": fields, "tenants": [TENANT]}
    with tempfile.TemporaryDirectory() as scratch:
        path, config = Path(scratch, "chat.jsonl"), Path(scratch, "memwarden.toml")
        config.write_text(tomli_w.dumps({"stores": {"chat": block}}))
        subprocess.run([MEMWARDEN, "init", "--config", config], check=True, capture_output=True)
        own = fill(path, id_of, with_ids=with_ids)
        os.sync()
        plain = plain_parse(path)
        took, peak, outcome = erase(config, str(id_of(123)))
    assert outcome == ("purged", own), outcome
    print(
        f"{name}, {own:,} of {own * PEOPLE:,} lines in {MEGABYTES:,} MB: {took:.1f} s against a "
        f"plain parse's {plain:.1f} s, {took / plain:.2f} times (target: at most {MOST_COST}); "
        f"peak {peak:.0f} MB (target: under {MOST_MEGABYTES})"
    )
    return took <= MOST_COST * plain and peak < MOST_MEGABYTES


PARTS: dict[str, Callable[[], bool]] = {
    "names": partial(speed, "Names, lines without ids", "user-{}".format, with_ids=False),
    "uuids": partial(speed, "UUIDs, lines with ids", _uuid, with_ids=True),
    "numbers": partial(speed, "Numbers, lines with ids", int, with_ids=True),
}

if __name__ == "__main__":
    sys.exit(run_parts(PARTS))
