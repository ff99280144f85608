import json
import tomllib
from base64 import b64decode

import pytest

from tests.app.console.test_steps import admin_of
from tests.links.conftest import ADDRESS, EVERYONES, FAMILY, HERS, App, details, erase
from tests.support.requests import Desk
from tests.support.world import TENANT, by_store, read_tree, refused, write_config

HER = f"email={ADDRESS}"
slow = pytest.mark.slow


def receipt_of(world, erasure):
    return b64decode(world.admin.receipt(TENANT, erasure["id"])["payload"]).decode()


def test_an_address_erases_the_user_the_sessions_and_the_governed_memories(any_app):
    with any_app.open() as world:
        for subject in ("u-1", "u-10"):
            world.write(f"Of {subject}", subject=subject)
        erasure = erase(world, HER)
        assert erasure["status"] == "complete"
        assert any_app.owners() == EVERYONES - HERS
        assert world.stored_texts() == {"Of u-10"}
        with refused(403, "subject_erased"):
            world.write(subject="u-1")
        assert {each["target"]["value"] for each in erasure["walk"]["steps"]} == HERS
        kept = by_store(erasure)["notes"]["cross_check"]["retained"]
        assert {each["place"] for each in kept} == {"table users", "table sessions"}
        assert len(any_app.column("SELECT id FROM users")) == 4
        public = receipt_of(world, erasure) + json.dumps(world.events())
        assert "table users" in public
        everything = public.lower() + read_tree(world.data_dir).decode("latin-1").lower()
        assert not [each for each in (ADDRESS, "s-a1", "s-a2") if each in everything]


@slow
def test_the_command_shows_the_walk_and_a_dry_run_changes_nothing(app, run):
    write_config(app.folder, app.stores, links=app.links)
    run("init")
    status, printed, _ = run(f"erase --tenant {TENANT} --id {HER} --dry-run")
    said = " ".join(printed.split())
    assert f"email {ADDRESS} -> subject u-1 (link users) subject u-1 -> session s-a1, s-a2" in said
    assert "chat session s-a2 2" in said
    assert (status, app.owners()) == (0, EVERYONES)
    assert "link:users" in run("stores check")[1]
    with app.without("users"):
        assert run("stores check")[0] == run(f"erase --tenant {TENANT} --id {HER} --yes")[0] == 3


def test_a_shared_address_stops_the_case_until_the_other_is_excluded(app):
    app.run(
        f"CREATE TABLE mails (id integer, email text); INSERT INTO mails VALUES (1, '{FAMILY}')"
    )
    app.stores["mails"] = app.store("mails", "email", identifier="email")
    with app.open() as world:
        stopped = erase(world, f"email={FAMILY}")
        assert (stopped["status"], app.owners()) == ("incomplete", EVERYONES)
        assert "shared" in details(stopped)
        assert "u-4" not in receipt_of(world, stopped)
        options = [way["option"] for hit in stopped["walk"]["hits"] for way in hit["ways_out"]]
        assert "--exclude u-4" in options
        again = erase(world, f"email={FAMILY}", excluded=["u-4"])
        assert again["id"] == stopped["id"]
        assert app.owners() == EVERYONES - {"u-3", "s-c"}
        assert app.column("SELECT email FROM mails") == {FAMILY}
        assert "the store mails has under a shared email" in receipt_of(world, again)
        assert world.write(subject="u-4")["state"] == "active"


@slow
def test_the_console_shows_a_stop_and_takes_its_decision(app):
    with app.open() as world:
        stopped, visitor = erase(world, f"email={FAMILY}"), admin_of(world)
        page = visitor.open(f"/erasures/{stopped['id']}")
        assert f"gives the email {FAMILY} to subject u-3" in page.text
        visitor.press("Not the subject…")
        visitor.send(visitor.page.forms[-1])
        world.local.run_jobs()
        page = visitor.open(f"/erasures/{stopped['id']}")
        assert "Erasure: complete" in page.text
        assert "subject u-4 session s-d sessions" in page.text
    assert app.owners() == EVERYONES - {"u-4", "s-d"}


@slow
def test_a_link_that_is_down_stops_the_case_and_what_it_gave_first_is_kept(
    any_app, days_pass, monkeypatch
):
    monkeypatch.delenv("MEMWARDEN_ERASURE_RETRY_SECONDS")
    with any_app.open() as world:
        with any_app.without("sessions"):
            stopped = erase(world, HER)
        assert "link sessions cannot be followed" in details(stopped)
        assert any_app.owners() == EVERYONES
        any_app.run("DELETE FROM users WHERE id = 'u-1'")
        days_pass(1)
        world.local.run_jobs()
        assert world.admin.erasure(TENANT, stopped["id"])["status"] == "complete"
    assert any_app.owners() == EVERYONES - HERS


@slow
def test_too_many_ids_and_a_link_that_has_left_the_config_stop_the_case(app):
    with app.open(max_linked_ids=1) as world:
        assert "max_linked_ids" in details(erase(world, HER))
    with app.open(links={}) as world:
        assert "stores detach link:sessions" in details(world.erase("u-10"))
        assert app.owners() == EVERYONES
        for name in app.links:
            world.admin.detach_store(TENANT, f"link:{name}")
        assert world.erase("u-10")["status"] == "incomplete"
    assert app.owners() == EVERYONES - {"u-10"}


@slow
def test_only_a_link_that_can_see_shows_that_there_is_nobody(app):
    with app.open() as world:
        world.write(subject="u-10")
        assert erase(world, "email=nobody@example.org")["status"] == "complete"
        app.run("DELETE FROM users")
        assert {each["state"] for each in erase(world, HER)["stores"]} == {"unchecked"}
        app.run(f"INSERT INTO users VALUES ('u-3', '{ADDRESS}', '')")
        assert erase(world, HER)["status"] == "complete"
        assert app.owners() == EVERYONES - {"u-3", "s-c"}
    app.links["sessions"]["from"] = {"subject": "title"}
    with app.open() as world:
        assert "in column user_id, not in title" in by_store(world.erase("u-1"))["chat"]["detail"]


@slow
def test_memories_under_the_address_itself_are_not_passed_over(app):
    with app.open() as world:
        world.write(subject=ADDRESS)
        assert by_store(erase(world, HER))["ledger"]["state"] == "unchecked"
        assert erase(world, HER, subject=ADDRESS)["status"] == "complete"
        assert not world.stored_texts()


@slow
def test_a_retry_and_an_audit_need_no_row_of_the_link(any_app):
    app, back = any_app, "INSERT INTO messages VALUES (9, 's-a2', 'Back')"
    app.stores["sessions"] = app.store("sessions", "user_id")
    with app.open() as world:
        with app.without("messages"):
            first = erase(world, HER)
        assert "s-a1" not in app.column("SELECT id FROM sessions")
        app.run("DELETE FROM users WHERE id = 'u-1'")
        assert (erase(world, HER)["id"], app.owners()) == (first["id"], EVERYONES - HERS)
        for erase_again in (
            lambda: world.local.audit(TENANT, ["erasures"]),
            lambda: erase(world, HER),
            lambda: world.erase("u-1"),
        ):
            app.run(back)
            erase_again()
            assert app.owners() == EVERYONES - HERS


@slow
def test_an_audit_erases_new_sessions_and_spares_the_next_owner_of_the_address(app):
    with app.open() as world:
        erase(world, HER)
        app.run(
            "INSERT INTO sessions VALUES ('s-new', 'u-1', '');"
            "INSERT INTO messages VALUES (9, 's-new', 'Late')"
        )
        world.local.audit(TENANT, ["erasures"])
        assert app.owners() == EVERYONES - HERS
        app.run(
            f"DELETE FROM users WHERE id = 'u-1'; UPDATE users SET email = '{ADDRESS}' "
            "WHERE id = 'u-10'; INSERT INTO notes VALUES (9, 'u-1', 'Back')"
        )
        world.local.audit(TENANT, ["erasures"])
        assert {"u-10", "s-b"} <= app.owners()


@slow
def test_a_restore_from_before_the_walk_keeps_its_ids(app, run):
    with app.open() as world:
        opened = world.admin.start_erasure(
            TENANT, identifiers=[{"type": "email", "value": ADDRESS}]
        )
        assert run("backup create early.backup")[0] == 0
        with app.without("messages"):
            world.local.run_jobs()
    app.run("DELETE FROM users WHERE id = 'u-1'; DELETE FROM sessions WHERE user_id = 'u-1'")
    assert run("backup restore early.backup --yes")[0] == 0
    with app.open() as world:
        world.local.run_jobs()
        again = erase(world, HER)
        assert (again["id"], again["status"]) == (opened["id"], "complete")
    assert app.owners() == EVERYONES - HERS


@slow
def test_reopening_the_subject_reopens_what_the_links_gave(app):
    with app.open() as world:
        erase(world, HER)
        world.admin.reopen(TENANT, "u-1")
        app.run("INSERT INTO messages VALUES (9, 's-a1', 'New')")
        world.local.audit(TENANT, ["erasures"])
    assert "s-a1" in app.owners()


@slow
def test_two_person_approval_is_not_passed_by_an_address_that_has_a_new_owner(app):
    with app.open() as world:
        erase(world, HER)
        Desk(world).two_people()
        app.run(f"UPDATE users SET email = iif(id = 'u-10', '{ADDRESS}', 'x@example.org')")
        assert erase(world, HER)["status"] == "incomplete"
    assert app.owners() == EVERYONES - HERS


def test_the_way_out_of_a_users_table_is_a_link(app):
    app.run("DROP TABLE sessions; DROP TABLE messages")
    del app.stores["chat"]
    with app.open(links={}) as world:
        with refused(422, "invalid_request"):
            erase(world, HER)
        hits = by_store(world.erase(ADDRESS))["notes"]["hits"]
    [way, *_] = (
        w for hit in hits if hit["place"] == "users" for w in hit["ways_out"] if w["config"]
    )
    with app.open(**tomllib.loads(way["config"])) as world:
        assert world.erase(ADDRESS)["status"] == "complete"
    assert app.column("SELECT user_id FROM notes") == {"u-10", "u-3", "u-4"}


@slow
def test_a_link_in_a_database_of_its_own_is_named_too(app):
    (app.folder / "crm").mkdir()
    App(app.folder / "crm", app.url).run(
        f"CREATE TABLE users (id, email); INSERT INTO users VALUES ('u-1', '{ADDRESS}')"
    )
    app.run("DROP TABLE users")
    app.links["users"]["url"] = "sqlite:///crm/app.db"
    with app.open() as world:
        desk = Desk(world)
        request = desk.carry_out("erase", ADDRESS)
        desk.close(request)
        assert "table users of the link users was not erased" in desk.letter(request)
        assert "table users of the link" in receipt_of(world, desk.get(request)["erasure"])


@slow
def test_a_replay_does_not_erase_a_linked_subject_who_has_come_back(app):
    with app.open() as world:
        with app.without("messages"):
            erase(world, HER)
        world.consent(True, subject="u-1")
        app.run("INSERT INTO notes VALUES (9, 'u-1', 'New')")
        world.admin.replay_erasures(TENANT, "chat")
        world.local.run_jobs()
    assert app.owners() == EVERYONES


@slow
def test_no_replay_erases_a_session_that_was_stopped_as_shared(app, days_pass):
    app.run("INSERT INTO sessions VALUES ('s-b', 'u-1', '')")
    with app.open() as world:
        erase(world, "session=s-b")
        for days in (0, 100):
            days_pass(days)
            world.local.run_jobs()
            world.admin.replay_erasures(TENANT, "chat")
            world.local.run_jobs()
    assert app.owners() == EVERYONES


@slow
@pytest.mark.parametrize("since", ["nothing", "a second erasure", "the re-check window"])
def test_a_new_consent_reopens_the_address_and_the_sessions(app, days_pass, since):
    app.run("CREATE TABLE mails (id, email); INSERT INTO mails VALUES (1, 'bob@example.org')")
    app.stores["mails"] = app.store("mails", "email", identifier="email")
    with app.open() as world:
        world.erase(ADDRESS)
        if since == "a second erasure":
            world.erase("u-1")
        days_pass(100 * (since == "the re-check window"))
        world.local.run_jobs()
        world.consent(True, subject="u-1")
        world.write(subject=ADDRESS)
        app.run(f"INSERT INTO mails VALUES (2, '{ADDRESS}')")
        app.run("INSERT INTO messages VALUES (9, 's-a1', '')")
        world.local.audit(TENANT, ["erasures"])
    assert ADDRESS in app.column("SELECT email FROM mails")
    assert "s-a1" in app.owners()


@slow
def test_a_link_does_not_show_that_there_is_nobody_beside_owners_that_it_lacks(any_app):
    with any_app.open() as world:
        world.write(subject="u-1")
        any_app.run("UPDATE users SET email = NULL WHERE id = 'u-10'")
        assert erase(world, "email=early@example.org")["status"] == "complete"
        any_app.run("DELETE FROM users WHERE id = 'u-1'")
        world.local.audit(TENANT, ["erasures"])
        assert [each["status"] for each in world.admin.erasures(TENANT)["items"]] == ["complete"]
        for erasure in (erase(world, HER), other := world.erase("other@example.org")):
            assert {each["state"] for each in erasure["stores"]} == {"unchecked"}
            assert details(erasure).count("owners that the link users does not have") == 3
        for store in ("ledger", "notes", "chat"):
            world.admin.attest(TENANT, other["id"], store=store, by="Dana")
            world.local.run_jobs()
        assert {e["state"] for e in world.admin.erasure(TENANT, other["id"])["stores"]} == {
            "attested"
        }
        assert erase(world, HER, "subject=u-1")["status"] == "complete"
    assert any_app.owners() == EVERYONES - HERS


@slow
def test_an_address_that_is_stored_untidily_is_not_taken_for_nobodys(any_app):
    any_app.run(
        f"UPDATE users SET email = 'Ann <{ADDRESS}>' WHERE id = 'u-1';"
        "UPDATE users SET email = '\tbob@example.org\r\n' WHERE id = 'u-10'"
    )
    with any_app.open() as world:
        assert "inside a value of column email" in details(erase(world, HER))
        assert erase(world, "email=lice@example.org")["status"] == "complete"
        assert erase(world, "email=bob@example.org")["status"] == "complete"
    assert any_app.owners() == EVERYONES - {"u-10", "s-b"}


@slow
def test_a_session_with_a_placeholders_name_is_asked_about(app):
    app.run(
        "INSERT INTO sessions VALUES ('default', 'u-1', '');"
        "INSERT INTO messages VALUES (9, 'default', '')"
    )
    with app.open() as world:
        assert by_store(erase(world, HER))["chat"]["state"] == "unchecked"
        assert "default" in app.owners()
        assert erase(world, HER, "session=default")["status"] == "complete"
    assert app.owners() == EVERYONES - HERS


@slow
def test_a_guest_who_is_given_an_erased_users_number_is_spared(app):
    app.run(
        "UPDATE users SET id = 7 WHERE id = 'u-1'; UPDATE notes SET user_id = 7 WHERE id = 1;"
        "UPDATE sessions SET user_id = 7 WHERE user_id = 'u-1'"
    )
    with app.open() as world:
        assert erase(world, HER)["status"] == "complete"
        app.run("UPDATE users SET email = NULL WHERE id = 7; INSERT INTO notes VALUES (9, 7, '')")
        world.local.audit(TENANT, ["erasures"])
    assert "7" in app.owners()


@slow
def test_a_guest_who_is_given_an_erased_sessions_number_is_spared(app):
    app.run(
        "UPDATE sessions SET id = 7 WHERE id = 's-a1'; UPDATE messages SET session_id = 7 "
        "WHERE id = 1"
    )
    with app.open() as world:
        erase(world, HER)
        app.run("UPDATE sessions SET user_id = NULL WHERE id = 7")
        app.run("INSERT INTO messages VALUES (9, 7, '')")
        world.local.audit(TENANT, ["erasures"])
        assert "7" in app.owners()
        assert erase(world, HER, excluded=["7"])["status"] == "complete"
        assert "7" in app.owners()
