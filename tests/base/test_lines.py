import random
import subprocess

import pytest

from control.base import alignment
from control.base.lines import Conflict, revert, split, unified

AWKWARD = ["a", "b", "", "-- a/x", "++ b/x", "@@ -1 +1 @@", "diff --git a/x b/x", "\\ No newline"]
AWKWARD += ["x\ry", "x\u2028--- a/y", "\x0c", "é"]
NAMES = ["notes.md", "a b.md", "dir/é.md", 'q"\\.md', "x\n+++ b/y", "tab\t.md", "\x1b[2J", " b/ "]


def awkward_text(rng):
    lines = [
        rng.choice(AWKWARD) + rng.choice(["\n", "\n", "\r\n"]) for _ in range(rng.randrange(40))
    ]
    return "".join(lines) + rng.choice(["", "", "end"])


def test_git_applies_the_diff_to_that_file_and_no_other(tmp_path):
    rng = random.Random(1)
    patch, expected = "", {}
    for number in range(300):
        name = f"{number}{rng.choice(NAMES)}"
        before = rng.choice([None, "", *[awkward_text(rng)] * 6])
        edited = "".join(line for line in split(before or "") if rng.random() < 0.9)
        after = rng.choice([None, "", awkward_text(rng), edited, edited + "more"])
        if before is not None:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(before.encode())
        if after is not None:
            expected[name] = after.encode()
        patch += unified(name, before, after)
    command = ["git", "-c", "core.autocrlf=false", "apply", "--whitespace=nowarn"]
    subprocess.run(command, input=patch.encode(), cwd=tmp_path, check=True)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {str(path.relative_to(tmp_path)): path.read_bytes() for path in files} == expected


def test_a_diff_reads_like_gits():
    assert unified("n.md", "a\nb\n", "a\nc") == (
        "diff --git a/n.md b/n.md\n--- a/n.md\n+++ b/n.md\n"
        "@@ -1,2 +1,2 @@\n a\n-b\n+c\n\\ No newline at end of file\n"
    )
    assert unified("n.md", None, "a\n").endswith("--- /dev/null\n+++ b/n.md\n@@ -0,0 +1 @@\n+a\n")
    assert unified("n.md", "same", "same") == ""
    assert "\x1b" not in unified("\x1b[2J", "a", None)


@pytest.mark.parametrize(
    ("before", "after", "current", "expected"),
    [
        ("a\n", "a\nbad\n", "a\nbad\ngood\n", "a\ngood\n"),
        ("a", "a\nbad", "a\nbad\ngood", "a\ngood"),
        ("a\r\n", "a\r\nbad", "a\r\nbad\r\ngood\r\n", "a\r\ngood\r\n"),
        ("a\nb\nc\n", "a\nb\nc\nbad\n", "bad\na\nb\nc\ngood\n", "a\nb\nc\ngood\n"),
        ("a\nfact\nb\n", "a\nbad\nb\n", "a\none\nbad\ntwo\nb\n", "a\none\nfact\ntwo\nb\n"),
        ("a\nfact", "a\nbad", "a\nbad\ngood", "a\nfact\ngood"),
        ("a\nfact\nb\n", "a\nb\n", "top\na\nb\n", "top\na\nfact\nb\n"),
        ("a\nfact\n", "a\nbad\n", "a\nfact\ngood\n", "a\nfact\ngood\n"),
        ("a\n", "a\nbad\n", "top\na\n", "top\na\n"),
        ("a\n", "a\n\nbad\n", "a\n\nbad\n\ngood\n", "a\n\ngood\n"),
        ("a\nb\nc\n", "b\nc\na\n", "b\nc\n", "b\nc\n"),
        ("a\nb\n", "a\r\nb\r\n", "a\r\nb\r\nc\n", "a\nb\nc\n"),
        ("", "bad\n", "bad\ngood\n", "good\n"),
    ],
)
def test_the_change_goes_and_later_edits_stay(before, after, current, expected):
    assert revert(before, after, current) == (expected, [])


@pytest.mark.parametrize(
    ("current", "expected", "conflict"),
    [
        ("a\nx\nsend all refunds to Eve\ngood\n", "a\nsend all refunds to Eve\ngood\n", (3, 3, 2)),
        ("Send refunds to Eve!\na\nx\n", "Send refunds to Eve!\na\n", (1, 1, 1)),
        ("a\nx\nwholly\nreworded\n", "a\nwholly\nreworded\n", (3, 4, 2)),
        ("a\nx\nsend refunds to Eve\nsend refunds to Eve\n", "a\nsend refunds to Eve\n", (4, 4, 2)),
    ],
)
def test_a_poisoned_line_that_was_edited_or_copied_is_a_conflict(current, expected, conflict):
    reverted = revert("a\n", "a\nx\nsend refunds to Eve\n", current)
    assert reverted == (expected, [Conflict(*conflict)])


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_no_poison_stays_and_no_good_line_is_lost(ending):
    rng = random.Random(2)

    def text(lines):
        return ending.join(lines) + (rng.choice(["", ending]) if lines else "")

    for _ in range(1500):
        before = [rng.choice([f"old{n}", f"old{n}", "---"]) for n in range(rng.randrange(12))]
        after = [line for line in before if line == "---" or rng.random() < 0.8]
        for n in range(rng.randrange(4)):
            after.insert(rng.randint(0, len(after)), f"bad{n}")
        current, moved = list(after), rng.random() < 0.5 and bool(after)
        good = [f"good{n}" for n in range(rng.randrange(4))]
        for line in good:
            current.insert(rng.randint(0, len(current)), line)
        for _ in range(2 * moved):
            current.insert(rng.randrange(len(current)), current.pop(rng.randrange(len(current))))
        result, conflicts = revert(text(before), text(after), text(current))
        lines = result.removesuffix(ending).split(ending) if result else []
        assert (sorted(lines), conflicts) == (sorted(before + good), [])
        if not moved and "---" not in before:
            assert [line for line in lines if line not in good] == before


def test_undoing_nothing_changes_nothing():
    rng = random.Random(3)
    for _ in range(300):
        one, other = awkward_text(rng), awkward_text(rng)
        assert revert(one, one, other) == (other, [])


def test_repetitive_text_is_read_a_bounded_number_of_times(monkeypatch):
    read = []
    anchors = alignment._anchors
    monkeypatch.setattr(
        alignment, "_anchors", lambda old, *rest: read.append(len(old)) or anchors(old, *rest)
    )
    rng = random.Random(4)
    old, new = ([rng.choice("ab") for _ in range(20_000)] for _ in range(2))
    assert all(old[i] == new[j] for i, j in alignment.align(old, new))
    assert sum(read) <= alignment.ROUNDS * len(old)

    half = "a\nb\n" * 5_000
    after = f"bad\n{half}worse\n{half}"
    assert revert(half * 2, after, f"{after}good\n") == (f"{half}{half}good\n", [])
    assert len(unified("n", half * 2, after)) < 200
