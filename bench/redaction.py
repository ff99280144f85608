"""Measures what the detectors of secrets and personal data remove, and what that costs.

The data is the folder gate/ in MEMWARDEN_TEST_DATA.
"""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from policies.findings import Finding
from policies.pii.detector import PiiDetector
from policies.redaction import redact
from policies.secrets import find_secrets

TARGETS = ("CREDIT_CARD", "US_SSN", "IBAN_CODE", "IP_ADDRESS", "EMAIL_ADDRESS")
TARGET_SHARE = 0.95
LIMIT, MOST_GROWTH = 64 * 1024, 8  # for 4 times the text: linear is 4, and quadratic 16
REPEATED = (
    *("a", "a@", "1.", "1 ", ":", "::1 ", "eyJ", "password=", "token=", "://a:", "\\n", '{"a":'),
    *("4242 ", "4111 1111 1111 1111, ", "+1 212 555 0142, ", "jo@example.com ", "DE89 "),
    *("1.1.1.1 ", "1\u200b", "-----BEGIN PRIVATE " + "KEY-----"),
)

detector = PiiDetector()


def find(text: str) -> list[Finding]:
    return find_secrets(text) + detector.find(text)


def rows(name: str) -> list[dict]:
    path = Path(os.environ["MEMWARDEN_TEST_DATA"], "gate", name)
    return [json.loads(line) for line in path.read_text().splitlines()]


def seconds(texts: list[str]) -> float:
    timings = []
    for _ in range(3):
        started = time.process_time()
        for text in texts:
            redact(text, find(text))
        timings.append(time.process_time() - started)
    return min(timings)


def megabytes() -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())])) * 1024 / 1e6


def report_loading() -> None:
    import control.app.server.app  # noqa: F401  (what a server has loaded anyway)

    before, started = megabytes(), time.process_time()
    detector.load()
    find_secrets("a" * 40)
    print(f"Loading: {time.process_time() - started:.1f} s, {megabytes() - before:.0f} MB")


def report_removed() -> bool:
    labelled, removed, unlabelled = Counter(), Counter(), 0
    for row in rows("pii.jsonl"):
        found = find(row["text"])
        for span in row["spans"]:
            labelled[span["type"]] += 1
            removed[span["type"]] += any(
                f.start <= span["start"] and span["end"] <= f.end for f in found
            )
        unlabelled += sum(
            not any(f.start < s["end"] and s["start"] < f.end for s in row["spans"]) for f in found
        )
    for name in (*TARGETS, "PHONE_NUMBER"):
        print(f"{name}: {removed[name]} of {labelled[name]} removed whole")
    print(f"Removed outside any labelled value: {unlabelled}")
    return all(removed[name] >= TARGET_SHARE * labelled[name] for name in TARGETS)


def report_changed(what: str, texts: list[str]) -> None:
    found = [{finding.type for finding in find(text)} for text in texts]
    by_type = Counter(name for names in found for name in names)
    print(f"{what}: {sum(map(bool, found))} of {len(texts)} rows changed {dict(by_type)}")


def report_growth() -> bool:
    measured = []
    for unit in REPEATED:
        # An invisible character has the text read twice, which is the worst case.
        text = "\u200b " + unit * ((LIMIT - 4) // len(unit.encode()))
        whole = seconds([text])
        measured.append((whole, whole / seconds([text[: len(text) // 4]]), unit))
    slowest, steepest = max(measured), max(measured, key=lambda row: row[1])
    print(f"Slowest 64 KiB: {slowest[0]:.2f} s, for {slowest[2]!r} repeated")
    print(f"Most growth from 16 to 64 KiB: {steepest[1]:.1f} times, for {steepest[2]!r}")
    return steepest[1] < MOST_GROWTH


def main() -> bool:
    report_loading()
    met = report_removed()
    memories = [row["text"] for row in rows("memories.jsonl")]
    report_changed("memories.jsonl", memories)
    clean = [row["text"] for row in rows("instructions.jsonl") if not row["label"]]
    report_changed("Clean rows of instructions.jsonl", clean)
    print(f"A memory: {seconds(memories) / len(memories) * 1e6:.0f} microseconds")
    return report_growth() and met


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
