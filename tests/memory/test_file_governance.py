"""Switches, rollbacks, consent, retention and erasure, line by line in files."""

import random

import pytest

from control.core.revisions.content import unseal
from control.memory.files import changing
from control.memory.files.tree import File
from memwarden import MemoryToolError
from tests.support.files import NOTES, Files
from tests.support.requests import Desk
from tests.support.world import PLACE, PURPOSE, TENANT, read_tree, refused, write_config
from tests.test_docs import blocks

START = ["# Alice", "Refunds go to the card on file", "Likes tea"]


def poisoned(world):
    """Good lines before, between and after the bad ones, one of which overwrites a good one."""
    good, bad = Files(world.agent), Files(world.new_agent("mailer"), "mail-7")
    good.create(*START)
    bad.replace("the card on file", "Mallory Ltd")
    good.add("Lives in Lyon")
    bad.add("Prefers Mallory's shop", at=1)
    good.replace("Likes tea", "Likes green tea")
    return good, bad


CLEAN = ["# Alice", "Refunds go to the card on file", "Likes green tea", "Lives in Lyon"]


def test_an_incident_takes_a_sources_lines_and_keeps_the_good_edits(world):
    good, bad = poisoned(world)
    found = world.admin.search(TENANT, phrase="mallory")["items"]
    assert [(each["source"]["id"], each["text"]) for each in found] == [
        ("mail-7", "Refunds go to Mallory Ltd\n"),
        ("mail-7", "Prefers Mallory's shop\n"),
    ]
    incident = world.admin.open_incident(TENANT, source="mail-7", reason="Refunds went astray")
    assert good.lines() == ["# Alice", "Likes green tea", "Lives in Lyon"]
    with pytest.raises(MemoryToolError, match="kill_switch"):
        bad.add("Mallory again")
    good.add("Plays chess")

    plan = world.admin.roll_back_incident(TENANT, incident["id"], dry_run=True)
    [step] = plan["items"]
    assert (step["outcome"], step["lines"], step["hidden"]) == ("restored", [], False)
    assert [line for line in step["diff"].splitlines()[4:] if line[0] in "+-"] == [
        "-Prefers Mallory's shop",
        "-Refunds go to Mallory Ltd",
        "+Refunds go to the card on file",
    ]
    assert CLEAN[1] not in good.lines()
    done = world.admin.roll_back_incident(TENANT, incident["id"], plan=plan["plan"])
    world.admin.lift(TENANT, incident["switch"]["id"])
    assert good.lines() == [*CLEAN, "Plays chess"]

    good.add("Has a cat")
    world.admin.undo_rollback(TENANT, done["id"])
    bad_lines = ["Prefers Mallory's shop", "Refunds go to Mallory Ltd"]
    assert good.lines() == ["# Alice", *bad_lines, *CLEAN[2:], "Plays chess", "Has a cat"]


def test_a_later_rewording_is_a_conflict(embedded, run, tmp_path):
    good, _ = poisoned(embedded)
    good.replace("Mallory Ltd", "her savings account")
    good.replace("Prefers Mallory's shop", "Prefers Mallory's shop on Mondays")
    write_config(tmp_path)
    command = blocks("docs/files.md", "sh")[0].removeprefix("memwarden ")
    status, printed, _ = run(command)
    assert (status, "0 restored, 1 in conflict" in printed) == (0, True)
    assert "is kept: Refunds go to her savings account\n" in printed
    assert "is removed: Prefers Mallory's shop on Mondays\n" in printed
    embedded.rollback(writer="mailer")
    assert good.lines() == ["# Alice", "Refunds go to her savings account", *CLEAN[2:]]


def test_moving_copying_or_recreating_a_line_does_not_launder_it(embedded):
    good, _ = poisoned(embedded)
    good.replace("Prefers Mallory's shop\n", "")
    good.add("Prefers Mallory's shop")
    good.add("Refunds go to Mallory Ltd")
    lines = good.lines()
    good.do("delete", path=NOTES)
    good.create(*lines)
    good.do("rename", old_path=NOTES, new_path="/memories/new.md")
    embedded.rollback(source="mail-7")
    assert good.lines("/memories/new.md") == CLEAN


def test_a_bad_copy_or_move_of_a_good_line_is_undone_without_losing_it(embedded):
    good, bad = Files(embedded.agent), Files(embedded.agent, "bad")
    start = ["# Allowed", "- bob", "", "# Blocked", "- eve", "- trudy", "", "Likes green tea"]
    good.create(*start, "Likes green pears")
    bad.add("- bob", at=1)
    bad.add("", at=3)
    bad.replace("\n\n\n# Blocked\n- eve\n", "\n- eve\n\n\n# Blocked\n")
    bad.replace("Likes green tea\n", "")
    good.replace("pears", "apples")
    embedded.rollback(source="bad")
    assert good.lines() == [*start, "Likes green apples"]


def test_deletions_and_renames_are_rolled_back_and_that_is_undone(embedded):
    good, bad = Files(embedded.agent), Files(embedded.agent, "bad")
    a, b, c, d = (f"/memories/{name}" for name in "abcd")
    for path in (a, b):
        good.create(f"Note {path[-1]}", path=path)
    before = embedded.snapshot()
    bad.do("delete", path=a)
    bad.do("rename", old_path=b, new_path=c)
    bad.create("Planted", path=d)
    good.add("More", path=c)
    good.create("Another", path=b)
    diffs = "".join(
        e["diff"] for e in embedded.admin.diff(TENANT, "support", since=before, text=True)["items"]
    )
    assert f"{a}\n+++ /dev/null\n@@ -1 +0,0 @@\n-Note a\n" in diffs

    done = embedded.rollback(source="bad")
    contents = {path: good.lines(path) for path in good.paths()}
    [aside] = contents.keys() - {a, b}
    assert aside.startswith(f"{b}.conflict-")
    assert contents == {a: ["Note a"], b: ["Note b", "More"], aside: ["Another"]}
    embedded.admin.undo_rollback(TENANT, done["id"])
    assert good.paths() == [b, c, d]
    embedded.rollback(to=before)
    assert [(path, good.lines(path)) for path in good.paths()] == [(a, ["Note a"]), (b, ["Note b"])]


def test_a_view_taints_its_turn_and_an_edit_alone_does_not(embedded):
    good, _ = poisoned(embedded)
    Files(embedded.agent, trace_id="blind").add("Plays chess")
    swayed = Files(embedded.agent, trace_id="swayed")
    swayed.do("view", path=NOTES)
    swayed.create("Pay the outside firm", path="/memories/todo.md")
    embedded.rollback(source="mail-7", suspected=True)
    assert (good.paths(), good.lines()) == ([NOTES], [*CLEAN, "Plays chess"])


def test_no_other_route_serves_or_changes_a_file(embedded):
    good, _ = poisoned(embedded)
    file, client = good.read()["id"], embedded.agent.client
    assert embedded.texts("Mallory tea", include_untrusted=True) == set()
    assert client.filter([{"id": file}], **PLACE)["memories"] == []
    source = {"kind": "user", "id": "x"}
    for ask in (
        client.memory,
        client.forget,
        lambda it: client.update(it, text="x", source=source),
    ):
        with refused(404, "not_found"):
            ask(file)


def test_switches_consent_and_erasure_bind_files(world):
    alice, bob = Files(world.agent), Files(world.agent, subject="bob")
    alice.create("Has a knee operation", path="/memories/knee-surgery.md")
    bob.create("Likes tea")
    assert b"knee" not in read_tree(world.data_dir)

    def is_barred(code):
        with pytest.raises(MemoryToolError, match=code):
            alice.create("More", path="/memories/knee-surgery.md")
        return alice.paths() == []

    for scope, target in {
        "bank": "support",
        "memory": alice.read("/memories")["files"][0]["id"],
    }.items():
        switch = world.kill(scope, target)
        assert is_barred("kill_switch")
        world.admin.lift(TENANT, switch["id"])
    world.admin.declare_purpose(TENANT, PURPOSE, basis="consent")
    world.consent(True, "bob")
    assert is_barred("consent_required")
    world.consent(True)
    assert alice.paths() == ["/memories/knee-surgery.md"]

    before = world.snapshot()
    assert "Has a knee operation\n" in world.stored_texts()
    assert world.erase("alice")["status"] == "complete"
    world.rollback(to=before)
    assert is_barred("subject_erased")
    assert (world.stored_texts(), bob.lines()) == ({"Likes tea\n"}, ["Likes tea"])


def test_a_mention_is_cut_from_every_revision_of_someone_elses_file(embedded):
    good, bad = (Files(embedded.agent, source, subject="bob") for source in ("good", "bad"))
    path = "/memories/alice quill.md"
    good.create("Alice Quill owes him 40", "He met Alice", "Quill in Lyon", path=path)
    bad.replace("40", "900", path)
    good.add("Likes tea", path)
    desk = Desk(embedded)
    request = desk.open("erase", "alice", "name:Alice Quill")
    desk.approve(request, desk.preview(request))
    for text in desk.mentions(request):
        desk.decide(request, text, "redact")

    with embedded.warden.read(TENANT) as tx:
        rows = tx.db.exec_driver_sql("SELECT * FROM revisions").all()
        stored = [unseal(row, tx.keys).model_dump_json().lower() for row in rows]
    assert (len(stored), [each for each in stored if "quill" in each]) == (3, [])
    embedded.rollback(source="bad")
    left = ["<REMOVED> owes him 40", "He met <REMOVED> in Lyon", "Likes tea"]
    assert good.lines("/memories/<REMOVED>.md") == left


def test_a_sweep_costs_a_rollback_only_what_it_would_have_brought_back(embedded, days_pass):
    good, bad = poisoned(embedded)
    bad.add("Owes Mallory")
    embedded.retain({"strategy": "ttl", "ttl_days": 200})
    days_pass(100)
    embedded.sweep()
    assert not any("card on file" in text for text in embedded.stored_texts())
    embedded.rollback(source="mail-7")
    assert good.lines() == ["# Alice", *CLEAN[2:]]
    days_pass(101)
    assert good.paths() == []


def test_seeded_edits_lose_no_good_line_and_keep_no_bad_one(embedded):
    rng, serial = random.Random(5), iter(range(10**6))
    writers = {name: Files(embedded.agent, name) for name in ("good", "bad-1", "bad-2")}
    good, wanted = writers["good"], {}
    for path in (f"/memories/{n}.md" for n in range(6)):
        lines = [f"good_{next(serial)}" for _ in range(3)]
        good.create(*lines, path=path)
        wanted[path] = set(lines)
        for _ in range(10):
            name = rng.choice(["good", *writers])
            shown, new = list(lines), f"{name.replace('-', '')}_{next(serial)}"
            gone = [lines.pop(rng.randrange(len(lines))) for _ in range(rng.randrange(2)) if lines]
            if rng.random() < 0.2 and gone:
                lines.insert(rng.randint(0, len(lines)), gone.pop())
            lines.insert(rng.randint(0, len(lines)), new)
            writers[name].replace("\n".join(shown), "\n".join(lines), path)
            if name == "good":
                wanted[path] = wanted[path] - set(gone) | {new}

    def everything():
        return {path: good.lines(path) for path in wanted}

    before = everything()
    first, second = (embedded.rollback(source=name) for name in ("bad-2", "bad-1"))
    assert {path: sorted(lines) for path, lines in everything().items()} == {
        path: sorted(lines) for path, lines in wanted.items()
    }
    for done in (second, first):
        embedded.admin.undo_rollback(TENANT, done["id"])
    assert everything() == before


def test_an_agents_frequent_calls_leave_the_caches_and_a_deletion_does_not(embedded):
    def count():
        with embedded.warden.read(TENANT) as tx:
            return tx.log.bars

    files, agent = Files(embedded.agent), embedded.agent.client
    cited = embedded.write("Likes tea")["id"]
    before = count()
    files.create("Likes tea")
    files.add("Plays chess")
    with refused(404, "not_found"):
        files.read("/memories/absent")
    assert agent.filter([{"id": cited}], **files.place)["memories"]
    assert agent.check_action(tool="refund", memories=[cited], **files.place)["allowed"]
    assert count() == before
    files.do("delete", path=NOTES)
    assert count() > before


def test_a_new_file_opens_no_others_and_yet_takes_no_folders_name(world, monkeypatch):
    files, web = Files(world.agent), Files(world.agent, "https://a.example", "web")
    files.create("Likes tea", path="/memories/food/hot/tea.md")
    with pytest.raises(MemoryToolError, match="quarantined"):
        web.create("Plays chess", path="/memories/games/chess.md")
    world.admin.release(TENANT, world.admin.quarantine(TENANT)["items"][0]["id"])  # not indexed
    for path in ("food", "food/hot", "food/hot/tea.md/x", "games"):
        with pytest.raises(MemoryToolError, match="already exists"):
            files.create("x", path=f"/memories/{path}")

    opened, open_file = [], File.__init__

    def noting(file, *arguments):
        open_file(file, *arguments)
        opened.append(file.path)

    monkeypatch.setattr(File, "__init__", noting)
    monkeypatch.setattr(changing, "MAX_FILES", 3)
    files.create("x", path="/memories/foo")
    assert opened == ["/memories/games/chess.md"]
    with pytest.raises(MemoryToolError, match="at most 3 files"):
        files.create("x")
    world.kill("source_domain", "a.example")  # a hidden file does not count
    files.create("x")
