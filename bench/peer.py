"""Measures writing, recalling and erasing beside mem0, in one run.

Run it as `python -m bench.peer`. It exits 1 if a target is missed. The two take turns, so that a
change in the machine's speed meets both.
"""

import json
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np

from bench.installation import sentences
from bench.served import SOURCE, Served, place, remember_all, served, timed
from control.base.db import in_batches
from memwarden import Client
from tests.support import layers

SUBJECTS, OWN, QUERIES, TOP, DIMENSIONS = ["alice", "bob"], 1000, 200, 10, 384
TURN = 25  # calls
BATCH_ROUNDS = 3
# What is compared with what of mem0's, and the most that the ratio of their times may be.
TARGETS = {
    "One write": ("add", 1.5),
    "One keyword recall": ("search", 0.15),
    "Erasing a subject, with receipt": ("delete_all", 0.1),
    "A write in a batch": ("add", 0.1),
    "One recall with the dense arm": ("search", 0.5),
    "An authenticated call that does nothing": ("add", None),
    "A durable commit of one row": ("add", None),
}

Peer = Callable[..., tuple[float, list[str]]]
Timings = dict[str, list[float]]


def vector(text: str) -> list[float]:
    """The sum of a random vector for each word, so that texts with a word in common are near."""
    seeds = (zlib.crc32(word.encode()) for word in text.lower().split())
    total = np.sum([np.random.default_rng(seed).normal(size=DIMENSIONS) for seed in seeds], axis=0)
    return list(np.round(total / np.linalg.norm(total), 6).tolist())


@contextmanager
def embedder(vectors: dict[str, list[float]]) -> Iterator[dict[str, Any]]:
    """Yields the settings for an endpoint that only looks its answers up."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self) -> None:
            texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            data = [{"embedding": vectors.get(text) or vector(text)} for text in texts]
            answer = json.dumps({"data": data}).encode()
            self.send_response_only(200)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield {"kind": "openai", "url": url, "model": "bench", "min_similarity": 0.1}
        finally:
            server.shutdown()


def start_mem0(
    folder: Path, vectors: dict[str, list[float]], *listeners: int
) -> "subprocess.Popen[str]":
    """It ends when its input is closed."""
    folder.mkdir()
    (folder / "vectors.json").write_text(json.dumps(vectors))
    script, pipe = Path(__file__).with_name("mem0_side.py"), subprocess.PIPE
    python = [*layers.ISOLATED, layers.python_of("mem0"), "-I"]
    return subprocess.Popen(
        [*python, script, folder, *map(str, listeners)],
        stdin=pipe,
        stdout=pipe,
        env=layers.environment("mem0", folder),
        pass_fds=listeners,
        text=True,
    )


@contextmanager
def mem0(folder: Path, vectors: dict[str, list[float]]) -> Iterator[Peer]:
    with start_mem0(folder, vectors) as process:

        def call(method: str, **arguments: object) -> tuple[float, list[str]]:
            assert process.stdout
            print(json.dumps([method, arguments]), file=process.stdin, flush=True)
            seconds, texts = json.loads(process.stdout.readline())
            return seconds, texts

        yield call


def write(peer: Peer, agent: Client, texts: dict[str, list[str]], timings: Timings) -> None:
    for subject, own in texts.items():
        for turn in in_batches(own, TURN):
            for text in turn:
                timings["add"].append(peer("add", messages=text, user_id=subject, infer=False)[0])
            for text in turn:
                seconds, written = timed(agent.remember, **place(subject), text=text, source=SOURCE)
                timings["One write"].append(seconds)
                assert written["status"] == 201


def recall(peer: Peer, agents: dict[str, Client], queries: list[str], timings: Timings) -> None:
    for subject, turn in zip(SUBJECTS * QUERIES, in_batches(queries, TURN), strict=False):
        for query in turn:
            seconds, found = peer("search", query=query, filters={"user_id": subject}, top_k=TOP)
            timings["search"].append(seconds)
        for name, agent in agents.items():
            for query in turn:
                seconds, answer = timed(agent.recall, **place(subject), query=query, limit=TOP)
                timings[name].append(seconds)
        assert found
        assert max(each["scores"].get("dense", 0) for each in answer["memories"]) > 0


def erase(admin: Client, subject: str) -> None:
    """As the SDK's `erase` does, but asking more often whether it has ended."""
    erasure = admin.start_erasure("bench", subject)
    while erasure["status"] == "running":
        time.sleep(0.02)
        erasure = admin.erasure("bench", erasure["id"])
    assert erasure["status"] == "complete"
    assert admin.receipt("bench", erasure["id"])["signatures"]


def write_batches(ours: Served, texts: dict[str, list[str]], timings: Timings) -> None:
    for round_ in range(BATCH_ROUNDS):
        agent = ours.agent(ours.tenant(f"batches-{round_}", SUBJECTS))
        for subject, own in texts.items():
            seconds, _ = timed(remember_all, agent, subject, own)
            timings["A write in a batch"].append(seconds / len(own))


def measure_floor(admin: Client, file: Path, timings: Timings) -> None:
    """What every write and every recall pays before it does any work."""
    with closing(sqlite3.connect(file, isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t(a)")
        for _ in range(OWN):
            seconds, _ = timed(db.execute, "INSERT INTO t VALUES (randomblob(500))")
            timings["A durable commit of one row"].append(seconds)
            timings["An authenticated call that does nothing"].append(timed(admin.me)[0])


def report(timings: Timings) -> bool:
    met = True
    for name, (theirs, most) in TARGETS.items():
        middle = mean if "batch" in name else median  # a rate counts the slow calls too
        ours, peers = middle(timings[name]), middle(timings[theirs])
        times = f"{ours * 1000:.2f} ms against {peers * 1000:.2f} ms for mem0's {theirs}"
        print(f"{name}: {times}: {ours / peers:.3f}", f"(target: at most {most})" if most else "")
        met &= most is None or ours / peers <= most
    return met


def main() -> int:
    everything = list(dict.fromkeys(sentences()))
    *parts, queries = in_batches(everything[: len(SUBJECTS) * OWN + QUERIES], OWN)
    texts = dict(zip(SUBJECTS, parts, strict=True))
    vectors = {text: vector(text) for part in (*parts, queries) for text in part}
    timings: Timings = defaultdict(list)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        peer = stack.enter_context(mem0(folder / "mem0", vectors))
        ours = stack.enter_context(served(folder / "plain"))
        model = stack.enter_context(embedder(vectors))
        with_vectors = stack.enter_context(served(folder / "dense", embedder=model))
        agent = ours.agent(ours.tenant("bench", SUBJECTS))
        dense = with_vectors.agent(with_vectors.tenant("bench", SUBJECTS))
        for subject, own in texts.items():
            remember_all(dense, subject, own)

        write(peer, agent, texts, timings)
        measure_floor(ours.admin, folder / "floor.db", timings)
        agents = {"One keyword recall": agent, "One recall with the dense arm": dense}
        recall(peer, agents, queries, timings)
        for subject in SUBJECTS:
            timings["delete_all"].append(peer("delete_all", user_id=subject)[0])
            assert not peer("get_all", filters={"user_id": subject})[1]
            timings["Erasing a subject, with receipt"].append(timed(erase, ours.admin, subject)[0])
        write_batches(ours, texts, timings)
    return int(not report(timings))


if __name__ == "__main__":
    sys.exit(main())
