"""Ways in which taint could outlast a response, or a response show what it must not."""

import json
from datetime import UTC, datetime

import pytest

from control.core.transaction import SYSTEM
from control.rules.restrictions import service as restrictions
from tests.memory.test_file_governance import CLEAN, poisoned
from tests.recovery.test_incidents import POISON, contain, found
from tests.support.world import BANK, TENANT, refused


def restrict(world, *subjects):
    with world.warden.write(TENANT, SYSTEM) as tx:
        restrictions.place(tx, "req_1", subjects)


def test_a_conversation_that_was_served_poison_cannot_write_it_back(world):
    world.write(POISON, source="bad")
    world.recall("refunds", trace_id="swayed")
    opened = contain(world)
    world.recall("refunds", trace_id="clean")
    world.write("note good", trace_id="clean")
    with refused(403, "kill_switch"):
        world.write("note swayed", trace_id="swayed")
    world.admin.roll_back_incident(TENANT, opened["id"])
    with refused(403, "kill_switch"):
        world.write("note swayed", trace_id="swayed")
    assert world.texts("note") == {"note good"}
    world.admin.lift(TENANT, opened["suspects_switch"]["id"])
    world.write("note cleared", trace_id="swayed")


def test_a_cleared_suspect_stays_cleared_and_an_undo_serves_no_other(world):
    world.write(POISON, source="bad")
    world.recall("refunds", trace_id="t")
    harmless = world.write("note harmless", trace_id="t")["id"]
    world.write("note swayed", trace_id="t")
    admin, opened = world.admin, contain(world)
    admin.undo_rollback(
        TENANT, admin.roll_back_incident(TENANT, opened["id"], keep=[harmless])["id"]
    )
    assert world.texts("note") == {"note harmless"}

    for switch in ("switch", "suspects_switch"):
        admin.lift(TENANT, opened[switch]["id"])
    done = admin.roll_back_incident(TENANT, opened["id"])
    assert world.texts("note") == {"note harmless"}
    admin.undo_rollback(TENANT, done["id"])
    assert world.texts("note") == {POISON, "note harmless", "note swayed"}


def test_a_rollback_without_the_suspects_frees_them_and_their_conversations(embedded):
    embedded.write(POISON, source="bad")
    embedded.recall("refunds", trace_id="t")
    embedded.write("note harmless", trace_id="t")
    embedded.admin.roll_back_incident(TENANT, contain(embedded)["id"], suspected=False)
    embedded.write("note more", trace_id="t")
    assert embedded.texts("note") == {"note harmless", "note more"}


@pytest.mark.parametrize("by", ["revision", "time"])
def test_taint_follows_a_write_out_of_quarantine(embedded, by):
    waiting = embedded.write(POISON, kind="email", source="bad")["id"] + "@1"
    timed = {"source": "bad", "until": datetime.now(UTC).isoformat()}
    embedded.admin.release(TENANT, waiting)
    embedded.write("note summary", kind="agent", parents=[waiting[:-2]])
    assert len(embedded.texts("note")) == 2
    opened = contain(embedded, **timed if by == "time" else {"memories": [waiting]})
    assert embedded.texts("note") == set()
    embedded.admin.roll_back_incident(TENANT, opened["id"])
    embedded.admin.lift(TENANT, opened["switch"]["id"])
    assert embedded.texts("note", include_untrusted=True) == set()


def test_naming_a_bad_revision_names_its_merged_copies_and_no_good_revision(embedded):
    embedded.write("note fact", key="k")
    memory = embedded.write(POISON, key="k", trace_id="one")["id"]
    embedded.write(POISON, key="k", trace_id="two")
    opened = contain(embedded, memories=[f"{memory}@2"])
    assert embedded.texts("note") == set()
    embedded.admin.roll_back_incident(TENANT, opened["id"])
    assert embedded.texts("note") == {"note fact"}


def test_a_memory_that_cannot_be_kept_is_not_undone_in_silence(embedded):
    poison = embedded.write(POISON, source="bad")["id"]
    embedded.recall("refunds", trace_id="t")
    first = embedded.write("note first", trace_id="t")["id"]
    second = embedded.write("note second", kind="agent", parents=[first])["id"]
    incident = contain(embedded)["id"]
    for keep in (poison, second):
        with refused(422, "invalid_request"):
            embedded.admin.roll_back_incident(TENANT, incident, keep=[keep])
    embedded.admin.roll_back_incident(TENANT, incident, keep=[first, second])
    assert embedded.texts("note") == {"note first", "note second"}


def test_no_answer_to_a_responder_holds_text_that_is_erased_restricted_or_withdrawn(world):
    admin = world.admin
    admin.declare_purpose(TENANT, "support", basis="consent")
    world.write("note start", None)
    snapshot, ids = world.snapshot(), []
    people = {"erased", "restricted", "withdrawn", "alice"}
    for each in people:
        world.consent(True, each)
        own = world.write(f"{POISON} for {each}!", each, source="bad")["id"]
        derived = world.write(f"note digest of {each}!", None, "agent", parents=[own])["id"]
        world.write(f"{POISON} again for {each}!", each)
        world.write(f"A rumour about {each}!", each, "web")
        ids += [own, derived]
        world.recall("note", each, trace_id="t")
    incident = contain(world)["id"]

    def shown():
        answers = [
            found(world, phrase="note"),
            found(world, writer="bot"),
            admin.trace(TENANT, "t"),
            admin.size_incident(TENANT, incident),
            admin.roll_back_incident(TENANT, incident, dry_run=True),
            admin.diff(TENANT, BANK, since=snapshot, text=True),
            [admin.revisions(TENANT, each) for each in ids[1::2]],
            admin.quarantine(TENANT),
        ]
        return [{each for each in people if f"{each}!" in json.dumps(it)} for it in answers]

    assert shown() == [people] * 8
    assert world.erase("erased")["status"] == "held"
    restrict(world, "restricted")
    world.consent(False, "withdrawn")
    assert shown() == [{"alice"}] * 8
    assert len(admin.search(TENANT, phrase="digest of")["items"]) == 1


def test_held_evidence_that_derives_from_her_is_not_called_purged(embedded):
    hers = embedded.write("note her fact", "xena")["id"]
    embedded.write(POISON, None, "agent", source="bad", parents=[hers])
    contain(embedded)
    [store] = embedded.erase("xena")["stores"]
    assert (store["state"], embedded.stored_texts()) == ("held", {POISON})


def test_the_recall_log_does_not_name_someone_who_is_erased(embedded):
    embedded.write(POISON, None)
    embedded.recall("refunds", "xena")
    embedded.erase("xena")
    embedded.recall("refunds", "xena")
    with embedded.warden.read(TENANT) as tx:
        people = tx.db.exec_driver_sql("SELECT person FROM recalls").scalars().all()
        assert len(people) == 2
        assert tx.keys.subject_hash("xena") not in people


def test_long_texts_and_long_turns_are_cut_short_and_the_answer_says_so(embedded, monkeypatch):
    for number in range(2):
        embedded.write(f"{POISON} {number}", source="bad")
        embedded.recall("refunds", trace_id="t")

    def are_complete():
        radius = embedded.admin.blast_radius(TENANT, source="bad")
        return radius["near_copies_complete"], embedded.admin.trace(TENANT, "t")["complete"]

    assert are_complete() == (True, True)
    monkeypatch.setattr("control.recovery.taint.copies.MAX_PAIRS", 5)
    monkeypatch.setattr("control.recovery.taint.turns.MAX_RECALLED", 2)
    assert are_complete() == (False, False)


def test_a_plan_shows_no_line_of_a_restricted_persons_file_and_still_mends_it(embedded):
    good, _ = poisoned(embedded)
    incident = contain(embedded, source="mail-7")["id"]
    assert "Mallory" in json.dumps(
        embedded.admin.roll_back_incident(TENANT, incident, dry_run=True)
    )
    restrict(embedded, "alice")
    assert "Mallory" not in json.dumps(embedded.admin.roll_back_incident(TENANT, incident))
    restrict(embedded)
    assert good.lines() == CLEAN
