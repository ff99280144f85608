"""Each hit's ways out, on the pages of a dry run, an erasure and a request."""

import tomllib
from html import unescape

import pytest

from tests.app.console.test_steps import admin_of
from tests.app.console.visitor import Visitor
from tests.erase.crosscheck.conftest import sqlite  # noqa: F401
from tests.privacy.test_request_hits import (
    db,  # noqa: F401
    invoices,
    notes,
    texts,
)
from tests.support.requests import Desk
from tests.support.stores import Folder, Note
from tests.support.world import TENANT, open_world

CHAT = "alice:<b>chat"


@pytest.fixture
def site(db, tmp_path):  # noqa: F811
    store = notes(db, ("alice", "Hers"), (CHAT, "Hers too"), ("alice|x", "Another"), ("bob", "His"))
    invoices(db)
    chats = Folder(tmp_path).fill([Note(3, TENANT, *each) for each in (("12", "A"), ("13", "B"))])
    with open_world(tmp_path, {"app": store, "chats": chats.config(identifier="session")}) as world:
        world.left = lambda: texts(db) | {text for *_, text in chats.contents()}
        yield world


def press(visitor, button, nth=0, **values):
    page = visitor.send([f for f in visitor.page.forms if f.button == button][nth], **values)
    assert page.status == 200, page.text
    assert "alice" not in str(page.url) + str([each.action for each in page.forms])
    assert "b" not in [tag for tag, _ in page.elements]
    return page


def after_the_run(site, visitor):
    site.local.run_jobs()
    return visitor.open(visitor.page.url.path)


def test_a_dry_run_shows_counts_and_hits_and_each_decision_counts_again(site):
    visitor, before = admin_of(site), site.left()
    visitor.open("/people")
    visitor.press("Look up", subject="alice")
    visitor.press("Count the records in every store")
    page = after_the_run(site, visitor)
    assert "app subject alice 1" in page.text
    assert "What was searched app Every name and value of" in page.text
    blocks = [each.split("</div>")[0] for each in page.response.text.split('"text config">')[1:]]
    configs = [tomllib.loads(unescape(each))["stores"] for each in blocks]
    assert configs[0]["app-invoices"]["table"] == "invoices"
    assert configs[1] == {"app": {"retained": {"invoices": ""}}}

    for button, typed in (
        ("Not the subject", {}),
        ("Add this id", {}),
        ("Not the subject", {}),
        ("Add the id", {"value": "12"}),
    ):
        press(visitor, button, **typed)
        page = after_the_run(site, visitor)
    assert "app subject alice 1 app subject alice:<b>chat 1" in page.text
    assert "chats session 12 1" in page.text
    assert page.text.count("An operator said that it is someone else") == 2
    assert [each.button for each in page.forms] == ["Sign out"]
    assert site.left() == before


@pytest.mark.parametrize("by_request", [False, True])
def test_an_incomplete_erasure_is_settled_from_its_page(site, by_request):
    visitor, desk = admin_of(site), Desk(site)
    path = (
        f"/requests/{desk.carry_out()}" if by_request else f"/erasures/{site.erase('alice')['id']}"
    )
    auditor = Visitor(
        site.local, site.admin.create_token(TENANT, name="b", role="auditor")["token"]
    )
    assert "alice" not in auditor.open(path).text
    assert "alice|x, who may be the subject" in visitor.open(path).text

    assert "This cannot be undone" in press(visitor, "Add this id…").text
    site.local.run_jobs()
    assert "Hers too" in site.left()
    press(visitor, "Erase under this id")
    for _ in ("the place", "the owner"):
        after_the_run(site, visitor)
        press(visitor, "Not the subject…")
        press(visitor, "It is someone else")
    after_the_run(site, visitor)
    press(visitor, "Try the stores again")
    after_the_run(site, visitor)
    press(visitor, "Attest", by="Dana")
    page = after_the_run(site, visitor)
    assert (page.url.path.endswith(path), "Erasure: complete" in page.text) == (True, True)
    assert "Dana confirmed that the subject has no id" in page.text
    assert site.left() == {"Another", "His", "A", "B"}


def test_a_preview_is_settled_before_anything_is_deleted(site):
    visitor, before = admin_of(site), site.left()
    visitor.open(f"/requests/{Desk(site).open()}")
    press(visitor, "Make a preview")
    assert "4 hits beyond the mapping" in press(visitor, "Approve…").text
    visitor.open(visitor.page.url.path.removesuffix("/approval"))
    press(visitor, "Add this id")
    press(visitor, "Add the id", value="12")
    press(visitor, "Not the subject")
    press(visitor, "Take back")
    for _ in ("the place", "the owner"):
        press(visitor, "Not the subject")
    page = press(visitor, "Approve…")
    assert ("session:12" in page.text, "beyond the mapping" in page.text) == (True, False)
    assert ("\0" in page.response.text, "\\x00" in page.text) == (False, False)
    assert site.left() == before
    press(visitor, "Erase the data")
    assert "Erasure: complete" in after_the_run(site, visitor).text
    assert site.left() == {"Another", "His", "B"}


def test_an_exclusion_makes_a_copy_anew_and_an_empty_erasure_says_so(site):
    visitor, desk = admin_of(site), Desk(site)
    page = visitor.open(f"/requests/{desk.carry_out('access', 'alice', 'session:12')}")
    assert "The store app could not be searched in full" in page.text
    for _ in range(3):
        page = press(visitor, "Not the subject")
    assert "could not be searched" not in page.text
    nobody = desk.carry_out("erase", "nobody", "session:14")
    assert "no records were found" in visitor.open(f"/requests/{nobody}").text
