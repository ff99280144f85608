import json

import pytest

from tests.links.conftest import ADDRESS, EVERYONES, FAMILY, HERS
from tests.support.requests import Desk
from tests.support.world import TENANT, refused

pytestmark = pytest.mark.slow


def test_a_sheet_with_only_an_address_erases_the_person(any_app, run):
    (any_app.folder / "sheet.csv").write_text(
        f"subject,type,regime,received\n{ADDRESS},erase,gdpr,2026-01-05\n"
    )
    with any_app.open() as world:
        assert run(f"requests import sheet.csv --tenant {TENANT}")[0] == 0
        desk, [request] = Desk(world), [e["id"] for e in world.admin.requests(TENANT)["items"]]
        world.admin.check_identity(TENANT, request, method="email")
        assert "-> session s-a1, s-a2" in run(f"requests preview {request} --tenant {TENANT}")[1]
        any_app.run(
            "DELETE FROM users WHERE id = 'u-1'; INSERT INTO sessions VALUES ('s-a3', 'u-1', '');"
            "INSERT INTO messages VALUES (9, 's-a3', 'Since the preview')"
        )
        desk.approve(request, desk.get(request)["preview"])
        assert desk.close(request)["outcome"] == "fulfilled"
        assert "table sessions (3 records) was not erased" in desk.letter(request)
    assert any_app.owners() == EVERYONES - HERS


def test_an_export_and_a_restriction_follow_an_address(app):
    with app.open() as world:
        desk = Desk(world)
        world.write("Has a bad knee", subject="u-1")
        request = desk.carry_out("access", ADDRESS)
        copy = json.dumps(world.admin.access_export(TENANT, request))
        assert all(each in copy for each in ("bad knee", "First", "Three"))
        assert not any(each in copy for each in ("Second", "Four"))
        world.admin.restrict(TENANT, desk.open("erase", ADDRESS))
        assert not world.texts("knee", subject="u-1")


def test_a_shared_address_gives_nobodys_data_until_it_is_decided(app):
    with app.open() as world:
        desk = Desk(world)
        request = desk.open("access", FAMILY)
        assert "shared" in desk.preview(request)["stores"][0]["problem"]
        assert len(desk.get(request)["person"]["walk"]["hits"]) == 2
        with refused(409, "walk_stopped"):
            desk.approve(request)
        with refused(409, "walk_stopped"):
            world.admin.restrict(TENANT, request)
        world.admin.set_exclusions(TENANT, request, excluded=["u-4"])
        desk.approve(request)
        copy = json.dumps(world.admin.access_export(TENANT, request))
        assert "Five" in copy
        assert "Six" not in copy
