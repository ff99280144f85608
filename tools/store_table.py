"""Runs the tests that measure each kind of store, and rewrites the table in docs/stores.md."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/stores.md"
TESTED, LEFT, BEST = 1, 3, 5  # columns
_ROW = re.compile(r"^\| (\[`(\w+)`]\(stores/.*) \|$", re.MULTILINE)


def measurements() -> list[Any]:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.xml")
        chosen = ["tests/connectors", "-m", "measures", "-n", "2", "--dist", "loadgroup"]
        options = [f"--junitxml={report}", "-o", "junit_family=legacy"]
        subprocess.run([sys.executable, "-m", "pytest", *chosen, *options], cwd=ROOT, check=True)
        noted = ElementTree.parse(report).findall(".//property[@name='measured']")
    return [json.loads(each.attrib["value"]) for each in noted]


def pinned(kind: str, package: str) -> str:
    layers = ROOT / "tests/layers"
    files = (layers / f"{kind}.txt", ROOT / "constraints.txt", layers / "mem0.txt")
    pins = "".join(each.read_text() for each in files if each.exists())
    return str(re.findall(rf"^{package}==(\S+)", pins, re.MULTILINE | re.IGNORECASE)[0])


def rewritten(page: str, measured: list[Any]) -> str:
    def row(found: re.Match[str]) -> str:
        cells, kind = [each.strip() for each in found[1].split("|")], found[2]
        its = [each for of, *each in measured if of == kind]
        states = {state for state, *_ in its}
        left = [(n / of, f"{n} of {of} {unit}") for _, n, of, unit in its if of]
        cells[TESTED] = re.sub(
            r"`(\S+)` \d[\w.]*", lambda m: f"`{m[1]}` {pinned(kind, m[1])}", cells[TESTED]
        )
        cells[LEFT] = max(left)[1] if left else "Not measured"
        cells[BEST] = f"`{next(each for each in ('purged', 'deleted') if each in states)}`"
        return f"| {' | '.join(cells)} |"

    return _ROW.sub(row, page)


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text(), measurements()))
