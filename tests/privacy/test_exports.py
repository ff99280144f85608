from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor

import pytest

from control.privacy.requests import export_contents
from tests.support.backups import every_key, opened, site, tables_in  # noqa: F401
from tests.support.requests import Desk
from tests.support.stores import Folder, MilvusLite, Note, SqliteTable, notes_of
from tests.support.world import TENANT, open_world, read_tree, refused

MARKUP = "Writes <script>alert(1)</script> in Zürich"


def test_an_export_has_all_of_hers_from_every_store_and_nothing_of_others(tmp_path):
    notes = [
        Note(3, TENANT, "alice", f"{MARKUP}, SSN 536-22-1234"),
        Note(4, TENANT, "u-7", "Filed under her alias"),
        Note(5, TENANT, "bob", "Bob's secret about alice"),
        Note(6, "other", "alice", "Another tenant's secret"),
    ]
    stores = {"app": SqliteTable(tmp_path).fill(notes), "files": Folder(tmp_path).fill(notes)}
    with open_world(tmp_path, {name: each.config() for name, each in stores.items()}) as world:
        desk, api = Desk(world), world.admin
        desk.settle(recipients=["Model vendor"])
        world.consent(True)
        world.write("Lives in Leeds", key="home")
        said = world.write("Lives in York", key="home", source="chat-2")
        world.write("Has moved north", kind="agent", parents=[said["id"]])
        world.write("Bob's secret summary", subject="bob", kind="agent", parents=[said["id"]])
        past = [Note(9, TENANT, "alice", "Only in a snapshot")]
        stores["app"].add(past)
        api.snapshot_store(TENANT, "app")
        stores["app"].delete_natively(past)
        request = desk.carry_out("access", "alice", "id:u-7")
        with refused(409, "request_unfinished"):
            desk.close(request)

        copy = api.access_export(TENANT, request)
        told = [
            (m["text"], m["status"], m["inferred"], m["source"]["id"]) for m in copy["memories"]
        ]
        assert told == [
            ("Lives in Leeds", "superseded", False, "chat-1"),
            ("Lives in York", "active", False, "chat-2"),
            ("Has moved north", "active", True, "chat-1"),
        ]
        assert [sorted(r["text"] for r in store["records"]) for store in copy["stores"]] == [
            [notes[1].text, notes[0].text]
        ] * 2
        assert (copy["purposes"], copy["recipients"]) == ({"support": "contract"}, ["Model vendor"])
        assert (len(copy["consents"]), copy["withheld_records"]) == (1, 3)
        assert [each["text"] for each in copy["stores"][0]["copies"]] == ["Only in a snapshot"]
        assert desk.get(request)["preview"]["stores"][0]["copies"] == 3
        page = api.access_export(TENANT, request, format="html")["content"].decode()
        assert "Writes &lt;script&gt;alert(1)&lt;/script&gt; in Zürich" in page
        assert page.index("assistant inferred") < page.index("Has moved north")
        assert page.count("saved copy") == 1
        assert "secret" not in page + str(copy)
        assert b"Filed under" not in read_tree(world.data_dir)
        erasure = desk.open("erase")
        assert desk.get(erasure)["unanswered_access"] == [request]
        assert desk.close(request)["outcome"] == "fulfilled"
        assert desk.get(erasure)["unanswered_access"] == []

        masked = api.access_export(TENANT, desk.carry_out("access", regime="ccpa"))
        assert masked["stores"][0]["records"][0]["text"] == f"{MARKUP}, SSN <US_SSN>"
        assert "536-22" not in str(masked)

        stores["files"].folder.rename(tmp_path / "away")
        short = desk.carry_out("access", reference="R-2")
        assert api.access_export(TENANT, short)["stores"][1]["problem"]
        assert desk.get(short)["outstanding"] == ["The store files could not be searched in full."]


def test_a_row_is_exported_with_all_its_fields_but_what_california_withholds(tmp_path):
    table = SqliteTable(tmp_path)
    said = "Passport no. X1234567, driver's license is D123-4567-89. Her passport ends in 2031."
    row = {"id": 1, "tenant_id": TENANT, "user_id": "alice", "age": 41, "score": 0.5}
    row |= {"ssn": 536221234, "passport_number": "912803456", "order_number": "912803457"}
    row |= {"meta": '{"vip": true, "stateId": "B7654321"}', "password": "tr0ub4dor&3x"}
    with table.open() as db:
        db.execute(f"CREATE TABLE notes({', '.join(row)}, text, photo)")
        db.execute(
            f"INSERT INTO notes VALUES ({'?,' * len(row)} ?, x'ff00')", [*row.values(), said]
        )
    row["photo"] = "(2 bytes that are not text)"
    with open_world(tmp_path, {"app": table.config()}) as world:
        asked = [Desk(world).carry_out("access", regime=each) for each in ("gdpr", "ccpa")]
        whole, masked = (world.admin.access_export(TENANT, each) for each in asked)
        page = world.admin.access_export(TENANT, asked[0], format="html")["content"]
    assert b"<dt>age</dt><dd>41</dd>" in page
    assert [(r["text"], r["fields"]) for r in whole["stores"][0]["records"]] == [(said, row)]
    [record] = masked["stores"][0]["records"]
    assert record["text"] == (
        "Passport no. <GOVERNMENT_ID>, driver's license is <GOVERNMENT_ID>. "
        "Her passport ends in 2031."
    )
    assert record["fields"] == row | {
        "ssn": "<US_SSN>",
        "passport_number": "<GOVERNMENT_ID>",
        "meta": '{"vip": true, "stateId": "<GOVERNMENT_ID>"}',
        "password": "<SECRET>",
    }
    assert masked["withheld_numbers"] == 6


@pytest.mark.slow
def test_a_server_exports_from_milvus_in_a_child_process(tmp_path):
    notes = notes_of("alice", "bob")
    with open_world(tmp_path, {"vectors": MilvusLite(tmp_path).fill(notes).config()}) as world:
        world.warden.serves = True
        request = Desk(world).open("access")
        world.admin.approve_request(TENANT, request)
        [store] = world.admin.access_export(TENANT, request)["stores"]
    assert {each["text"] for each in store["records"]} == {note.text for note in notes[::2]}


def test_an_export_ends_with_her_and_with_its_time_in_backups_too(site, days_pass):  # noqa: F811
    def readable():
        keys, rows = every_key(site), tables_in("old.backup")["access_exports"]
        return {
            about[row["request_id"]]
            for row in rows
            for _ in opened(keys, b64decode(row["sealed"]), "export", row["id"])
        }

    with site.open() as world:
        desk = Desk(world)
        hers = world.write("note hers")
        world.write("note from hers", subject="bob", kind="agent", parents=[hers["id"]])
        about = {desk.carry_out("access", each): each for each in ("alice", "bob", "carol")}
    site.do("create old.backup")
    assert readable() == {"alice", "bob", "carol"}

    with site.open() as world:
        assert world.erase("alice")["status"] == "complete"
        assert readable() == {"carol"}
        world.admin.access_export(TENANT, [*about][2])
        days_pass(31)
        for request in about:
            with refused(410, "gone"):
                world.admin.access_export(TENANT, request)
        world.sweep()
        assert (readable(), world.count("access_exports")) == (set(), 0)


def test_an_export_is_compiled_without_the_lock_and_again_after_a_bar(world, monkeypatch):
    world.write("Has asthma")
    compile_copy = export_contents.compile_copy

    def overtaken(*arguments):
        monkeypatch.setattr(export_contents, "compile_copy", compile_copy)
        compiled = compile_copy(*arguments)
        with ThreadPoolExecutor(1) as other:
            other.submit(world.kill, "source", "chat-1").result(10)
        return compiled

    monkeypatch.setattr(export_contents, "compile_copy", overtaken)
    copy = world.admin.access_export(TENANT, Desk(world).carry_out("access"))
    assert [each["status"] for each in copy["memories"]] == ["hidden"]
