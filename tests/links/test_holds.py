import pytest

from tests.links.conftest import ADDRESS, EVERYONES, details, erase
from tests.support.world import TENANT, by_store, refused

slow = pytest.mark.slow


def test_a_hold_keeps_sessions_that_are_new_or_whose_rows_are_gone(app):
    with app.open() as world:
        hold = world.hold(subject=ADDRESS)
        app.run(
            "DELETE FROM users WHERE id = 'u-1'; DELETE FROM sessions WHERE id = 's-a1';"
            "UPDATE sessions SET user_id = 'u-1' WHERE id = 's-b'"
        )
        for session in ("s-a1", "s-b"):
            assert by_store(erase(world, f"session={session}"))["chat"]["state"] == "held"
        assert app.owners() == EVERYONES
        world.release_hold(hold)
        assert (app.owners(), world.count("held_ids")) == (EVERYONES - {"s-a1", "s-b"}, 0)


@slow
def test_a_hold_is_followed_again_just_before_the_delete(app):
    with app.open() as world:
        world.hold(subject="u-3")

        def watch(store, step):
            if (store, step) == ("chat", "delete"):
                app.run("UPDATE sessions SET user_id = 'u-3' WHERE id = 's-b'")

        erase(world, "session=s-b", watch=watch)
    assert app.owners() == EVERYONES


@slow
def test_a_link_that_is_down_blocks_destruction_and_not_a_hold(app, databases, days_pass):
    with app.open(**databases()) as world:
        for subject in ("u-1", "u-10"):
            world.write(f"Of {subject}", subject=subject)
        world.retain({"strategy": "ttl", "ttl_days": 1})
        with app.without("users"):
            placed = world.admin.place_hold(TENANT, subject=ADDRESS, reason="A lawsuit")
            assert "link users" in placed["unfollowed"]
            assert "link users" in details(erase(world, "session=s-a1"))
            days_pass(100)
            world.sweep()
            assert (len(world.stored_texts()), app.owners()) == (2, EVERYONES)
        world.sweep()
        assert world.stored_texts() == {"Of u-1"}


@slow
def test_a_held_users_session_number_holds_no_user_of_that_number(app):
    app.run(
        "INSERT INTO sessions VALUES ('12', 'u-1', ''); INSERT INTO messages VALUES (9, '12', '');"
        "INSERT INTO notes VALUES (9, '12', '')"
    )
    with app.open() as world:
        world.write(subject="12")
        world.hold(subject="u-1")
        world.erase("12")
        erase(world, "session=12")
        assert not world.stored_texts()
    assert "12" not in app.column("SELECT user_id FROM notes")
    assert "12" in app.column("SELECT session_id FROM messages")


@slow
def test_a_rollback_and_a_snapshots_end_keep_a_held_persons_sessions(app):
    app.run("DELETE FROM messages WHERE id = 1")
    with app.open() as world:
        first = world.admin.snapshot_store(TENANT, "chat")["id"]
        world.hold(subject="u-1")
        app.run(
            "INSERT INTO sessions VALUES ('12', 'u-1', '');"
            "INSERT INTO messages VALUES (8, '12', 'Hers'), (9, 's-b', 'His')"
        )
        world.admin.roll_back_store(TENANT, "chat", to=first)
        assert app.column("SELECT body FROM messages WHERE id > 7") == {"Hers"}
        with app.without("sessions"), refused(503, "link_unavailable"):
            world.admin.delete_store_snapshot(TENANT, "chat", first)


@slow
def test_what_a_hold_covers_outlives_a_restore(app, run):
    with app.open() as world:
        assert run("backup create early.backup")[0] == 0
        world.hold(subject=ADDRESS)
    app.run("DELETE FROM users WHERE id = 'u-1'; DELETE FROM sessions WHERE user_id = 'u-1'")
    assert run("backup restore early.backup --yes")[0] == 0
    with app.open() as world:
        erase(world, "session=s-a1")
        assert world.erase("u-1")["status"] == "held"
    assert app.owners() == EVERYONES


@slow
def test_a_hold_by_one_session_keeps_the_persons_others_whatever_their_names(app):
    app.run(
        "INSERT INTO sessions VALUES ('default', 'u-1', '');"
        "INSERT INTO messages VALUES (9, 'default', '')"
    )
    with app.open() as world:
        world.hold(subject="s-a1")
        for session in ("s-a2", "default", "s-b"):
            erase(world, f"session={session}")
    assert app.owners() == EVERYONES - {"s-b"} | {"default"}
