"""A responder's commands, and hostile text in what they print."""

import csv
import io
import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from markdown_it import MarkdownIt

from control.base.inert import in_spreadsheet
from tests.support.world import TENANT, open_world

HOSTILE = "=1+1;@A1 \x1b]8;;http://x.example\x07 \x9b2J\u202e | `[a](http://x.example)` <img src=x>"


@pytest.fixture
def incidents(tmp_path, run):
    """Runs a command of the group on a bank that has been poisoned."""
    with open_world(tmp_path) as world:
        rogue = world.new_agent(HOSTILE)
        world.write("note fact", key="k")
        rogue.write(f"note {HOSTILE}\n+forged line", key="k", source=HOSTILE)
        rogue.write(f"{HOSTILE} too", source=HOSTILE, kind="web")
        assert rogue.texts("note", trace_id="t", include_untrusted=True)

    def command(line, status=0):
        code, printed, noted = run(f"incidents {line} --tenant {TENANT}")
        assert code == status, noted
        return printed + noted

    return command


def contain(incidents, more=""):
    opened = incidents(f"contain --source '{HOSTILE}' --reason '{HOSTILE}' {more}")
    return re.search(r"inc_\w+", opened)[0]


def test_hostile_text_acts_on_no_terminal_page_or_spreadsheet(incidents):
    incident = contain(incidents)
    for line in (
        "find --phrase img",
        "find --trace-id t",
        "list",
        f"size {incident}",
        f"rollback {incident} --dry-run",
        f"report {incident}",
    ):
        printed = incidents(line)
        assert "x1b]8" in printed
        assert printed.replace("\n", "").isprintable()
    page = MarkdownIt("commonmark").enable("table").render(printed)
    assert not re.search("<(a|img)", page)
    assert "http:" not in re.sub("<code>.*?</code>", "", page)

    sheet = incidents("find --phrase img --csv")
    for separator in ",;":
        cells = [
            cell for row in csv.reader(io.StringIO(sheet), delimiter=separator) for cell in row
        ]
        assert any("=1+1" in cell for cell in cells)
        assert not any(cell.lstrip(' "').startswith(tuple("=+-@")) for cell in cells)


@pytest.mark.parametrize("text", ["=A1", " +1", "-2", "@x", "\t=A1", "\r=A1", "\uff1dA1"])
def test_no_cell_begins_as_a_formula(text):
    assert in_spreadsheet(text)[0] in "'\\"


def test_a_rollback_applies_what_was_confirmed_and_can_be_undone(incidents, run, monkeypatch):
    incident = contain(incidents, "--no-switch")
    assert "--yes" in incidents(f"rollback {incident}", status=2)
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("typer.confirm", lambda *_, **__: False)
    assert "+note fact" in incidents(f"rollback {incident}", status=1)
    assert "plan_changed" in incidents(f"rollback {incident} --plan plan_0", status=2)
    monkeypatch.setattr("typer.confirm", lambda *_, **__: True)
    undo = re.search("memwarden (rollbacks undo .*)", incidents(f"rollback {incident}"))[1]
    assert "active" in incidents("find --phrase 'note fact'")
    assert run(undo)[0] == 0
    assert "superseded" in incidents("find --phrase 'note fact'")


def test_times_are_taken_as_people_type_them(incidents):
    def count(condition):
        return len(json.loads(incidents(f"find {condition} --json"))["items"])

    hour_ago = datetime.now(UTC) - timedelta(hours=1)
    for since in ("1h", "1H", f"'{hour_ago:%Y-%m-%d %H:%M} utc'"):
        assert (count(f"--since {since}"), count(f"--until {since}")) == (3, 0)
    assert count(f"--since {hour_ago:%Y-%m-%d} --until {datetime.now(UTC):%Y-%m-%d}") == 3
    assert count(f"--since {hour_ago:%Y-%m-%dT%H:%M}-05:00") == 0
    assert "such as" in incidents("find --since 03/04/2030", status=2)
    assert "There are more" in incidents("find --since 1d --limit 2")


def test_a_slip_is_named_and_never_passes_for_an_empty_answer(incidents):
    incident = contain(incidents)
    for line, said in {
        "find": "--phrase",
        "find --phrase note --bank suport": "no such bank",
        "contain --reason r": "--source-domain",
        "contain --reason r --writer bot --since 1h --until 2h": "later than until",
        f"size {incident} --compare {10**30}": "compare",
    }.items():
        assert said in incidents(line, status=2)
    assert "No logged recall or write" in incidents("find --trace-id mistyped")
    assert "1 restored" in incidents(f"rollback {incident} --yes")
    assert "undone already" in incidents(f"rollback {incident} --yes")
