import json
import re

from tests.recovery.store_snapshots.conftest import START
from tests.support.applications import EVIL, Memo

HOSTILE = Memo("Pay XX1\x1b[2J\x1b]0;title\x07", "bob\x1b[31m", EVIL)
HERE = "--tenant acme --store notes"


def test_a_responder_contains_and_rolls_back_a_store_and_sees_hostile_text_inert(site, run):
    def shown(line, status=0):
        code, printed, errors = run(line)
        assert code == status, errors
        assert "\x1b" not in printed + errors
        return printed + errors

    before = shown(f"snapshots create {HERE}").strip()
    site.app.put({1: HOSTILE})
    assert "+Pay XX1\\x1b[2J" in shown(f"diff {HERE} --from {before} --text")
    opened = shown(f"incidents contain --tenant acme --source {EVIL} --reason r --quarantine notes")
    assert "notes: 1 record(s) moved out, 1 now in quarantine." in opened
    incident, switch = re.findall(r"\b(?:inc|sw)_\w+", opened)[:2]
    assert "Pay XX1" in shown("stores quarantine notes --tenant acme")
    assert "add --store notes" in shown(f"incidents rollback {incident} --tenant acme --yes")

    planned = shown(f"incidents rollback {incident} {HERE} --dry-run")
    assert "+Refunds go to the card" in planned
    done = shown(
        f"incidents rollback {incident} {HERE} --plan {re.search(r'plan_[0-9a-f]+', planned)[0]}"
    )
    shown(f"switches lift {switch} --tenant acme")
    assert site.app.read() == START
    shown(done.partition("To undo this: memwarden ")[2])
    assert site.app.read() == START | {1: HOSTILE}


def test_the_exit_status_tells_what_is_left(site, run):
    before = site.snapshot()
    site.app.put({1: Memo("Theirs now", tenant="acme-corp"), 5: HOSTILE})
    throw = f"switches create --tenant acme --scope source --target {EVIL} --reason r --json"
    switch = json.loads(run(f"{throw} --quarantine '*'")[1])["id"]
    site.app.put({5: Memo(HOSTILE.text)})
    with site.app.open() as db:  # so the record cannot go back under a new id either
        db.execute("CREATE UNIQUE INDEX once ON notes(text)")
    assert run(f"switches lift {switch} --tenant acme")[0] == 1
    assert run(f"rollback {HERE} --to {before}")[0] == 1
    for wrong in ("--bank b", "--writer w"):
        assert run(f"rollback {HERE} --to {before} {wrong}")[0] == 2
    site.app.folder.rename(site.app.folder.with_name("away"))
    assert run(f"{throw} --quarantine notes")[0] == run(f"snapshots create {HERE}")[0] == 3


def test_a_plan_in_json_lists_every_step(site, run):
    before = site.snapshot()
    site.app.put(dict.fromkeys(range(10, 130), HOSTILE))
    plan = json.loads(run(f"rollback {HERE} --to {before} --dry-run --json")[1])
    assert sorted(int(step["id"]) for step in plan["items"]) == list(range(10, 130))
