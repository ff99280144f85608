"""With two-person approval on, nobody can be both people."""

import json
import sqlite3
from contextlib import closing
from importlib import import_module

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations

from control.access.tokens.service import install_admin_token
from memwarden import Client
from tests.support.backups import small  # noqa: F401
from tests.support.requests import Desk
from tests.support.world import TENANT, refused


def name_approvers(admin, *names):
    return admin.set_request_settings(TENANT, {"two_person": True, "approvers": names})


def test_an_admin_cannot_approve_twice_with_a_second_token(world):
    desk = Desk(world)
    world.write()
    first, second = desk.two_people("admin")
    request = desk.open()
    desk.approve(request, preview := desk.preview(request), first)

    issued = first.create_token(TENANT, name="made up", role="admin")
    puppet = Client(token=issued["token"], transport=world.local)
    for _ in range(2):
        with refused(409, "second_person_needed"):
            first.create_token(TENANT, name="second", role="privacy")
        with refused(409, "second_person_needed"):
            name_approvers(first, "first", "another")
    for attempt in (
        lambda: desk.approve(request, preview, puppet),
        lambda: puppet.create_token(TENANT, name="second", role="privacy"),
        lambda: name_approvers(puppet, "first", "another"),
        lambda: puppet.set_request_settings(TENANT, {"two_person": False}),
        lambda: puppet.offboard(TENANT, confirm=TENANT),
    ):
        with refused(403, "not_an_approver"):
            attempt()
    assert world.stored_texts()
    desk.approve(request, preview, second)
    assert not world.stored_texts()


def test_a_second_person_agrees_only_to_what_the_first_asked_for(embedded):
    desk = Desk(embedded)
    first, second = desk.two_people("admin")
    early = first.create_token(TENANT, name="third", role="privacy")
    with refused(422, "invalid_request"):
        name_approvers(first, "first", "second", "third")
    first.revoke_token(TENANT, early["id"])
    for admin, name in ((first, "third"), (second, "fourth")):
        with refused(409, "second_person_needed"):
            name_approvers(admin, "first", "second", name)
    assert name_approvers(second, "third", "second", "first")["approvers"][-1] == "third"

    for admin, role in ((first, "privacy"), (second, "admin")):
        with refused(409, "second_person_needed"):
            admin.create_token(TENANT, name="third", role=role)
    assert second.create_token(TENANT, name="third", role="privacy")["token"]
    with refused(409, "second_person_needed"):
        second.create_token(TENANT, name="third", role="privacy")
    kept = first.set_request_settings(TENANT, {"two_person": True, "controller": "Acme"})
    assert kept["approvers"] == ["first", "second", "third"]


def test_the_data_folder_and_the_installations_token_are_one_person(embedded):
    desk = Desk(embedded)
    install_admin_token(embedded.warden, "mw_" + "x" * 43)
    with refused(422, "invalid_request"):
        name_approvers(embedded.admin, "admin", "local")
    desk.two_people()
    request = desk.open()
    desk.approve(request, preview := desk.preview(request))
    with refused(409, "second_person_needed"):
        desk.approve(request, preview, Client(token="mw_" + "x" * 43, transport=embedded.local))


@pytest.mark.slow
def test_a_restore_neither_ends_two_person_approval_nor_brings_an_approver_back(small):  # noqa: F811
    with small.open() as world:
        first, second = (Desk(world).officer(name, "admin") for name in ("first", "second"))
        small.do("create off")
        name_approvers(first, "first", "second", "gone")
        small.do("create on")
        with refused(409, "second_person_needed"):
            name_approvers(first, "first", "second")
        name_approvers(second, "first", "second")
    for backup in ("on", "off"):
        small.do(f"restore {backup} --yes")
        with small.open() as world:
            assert world.admin.request_settings(TENANT)["approvers"] == ["first", "second"]
            with refused(403, "approval_required"):
                world.erase("alice")


def test_the_upgrade_names_those_who_could_approve_before(embedded):
    desk = Desk(embedded)
    desk.two_people()
    desk.officer("reader", "auditor")
    with closing(sqlite3.connect(embedded.data_dir / "memwarden.db")) as db, db:
        db.execute("UPDATE request_settings SET document = ?", [json.dumps({"two_person": True})])
    with embedded.warden.data.write() as db, Operations.context(MigrationContext.configure(db)):
        import_module("control.core.migrations.data.0018_approvers").upgrade()
    assert embedded.admin.request_settings(TENANT)["approvers"] == ["admin", "first", "second"]
