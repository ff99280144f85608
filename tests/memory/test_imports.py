import json
from functools import partial

from tests.support.world import PLACE, TENANT, refused

USER = {"kind": "user", "id": "export-1"}
COMMAND = "memories import --bank support --purpose support --subject alice --source-kind"


def test_each_entry_passes_the_gate_and_fails_by_itself(world):
    lines = [
        '{"text": "note 4111111111111111"}',
        "{broken",
        '{"text": "note of Bob", "subject": "bob"}',
        '{"text": " "}',
        '{"text": "note", "purpose": "sales"}',
        '{"text": "note 4111111111111111", "subject": null}',
    ]
    imported = world.agent.client.import_memories(
        "\n".join(lines), file_format="jsonl", **PLACE, source=USER
    )
    assert [(each["where"], each["status"]) for each in imported["items"]] == [
        ("line 1", 201),
        ("line 3", 201),
        ("line 6", 200),
    ]
    assert [(each["where"], each["code"]) for each in imported["errors"]] == [
        ("line 2", "invalid_request"),
        ("line 4", "invalid_request"),
        ("line 5", "out_of_scope"),
    ]
    assert world.texts("note") == {"note <CREDIT_CARD>"}
    assert world.texts("note", "bob") == {"note of Bob"}


def test_an_untrusted_file_cannot_vouch_for_itself(embedded):
    content = json.dumps([{"text": "posing", "source": USER}, "plain"])
    imported = embedded.agent.client.import_memories(
        content, file_format="json", **PLACE, source={"kind": "web", "id": "w"}
    )
    assert [each["state"] for each in imported["items"]] == ["quarantined"]
    assert "source.kind" in imported["errors"][0]["detail"]


def test_too_many_entries_are_refused_before_any_is_written(embedded):
    with refused(422, "invalid_request"):
        embedded.agent.client.import_memories(
            json.dumps(["x"] * 10_001), file_format="json", **PLACE, source=USER
        )
    assert embedded.count("revisions") == 0


def test_markdown_is_imported_again_as_revisions_and_files_do_not_clash(
    run, embedded, tmp_path, monkeypatch
):
    monkeypatch.setenv("MEMWARDEN_TOKEN", embedded.agent.token)
    (tmp_path / "b.MD").write_text("# Drinks\nMilk\n")
    assert run(f"{COMMAND} user b.MD")[0] == 0
    for drink, counts in (("Tea", "2 written, 0 known"), ("Coffee", "1 written, 1 known")):
        (tmp_path / "a.md").write_text(f"# Drinks\n{drink}\n\n# Food\nRice\n")
        assert counts in run(f"{COMMAND} user a.md")[1]
    assert {text.split()[-1] for text in embedded.texts("drinks")} == {"Coffee", "Milk"}


def test_quarantined_entries_are_reviewed_from_the_command_line(
    run, embedded, tmp_path, monkeypatch
):
    monkeypatch.setenv("MEMWARDEN_TOKEN", embedded.agent.token)
    (tmp_path / "f.json").write_text(json.dumps(["good note", "bad \x1b[2J note", 7]))
    status, printed, _ = run(f"{COMMAND} web f.json")
    assert (status, "item 3" in printed) == (1, True)
    assert "bad \\x1b[2J note" in run("quarantine list --tenant acme")[1]
    good, bad = (each["id"] for each in embedded.admin.quarantine(TENANT)["items"])
    assert run(f"quarantine release {good} --tenant acme")[0] == 0
    assert run(f"quarantine reject {bad} --tenant acme")[0] == 0
    assert embedded.texts("note", include_untrusted=True) == embedded.texts("note") == {"good note"}


def test_another_stores_export_is_read_and_a_heading_leaks_through_no_key(embedded):
    row = {"id": "7f", "memory": "note exported", "user_id": "bob", "created_at": "2024-05-01"}
    send = partial(embedded.agent.client.import_memories, **PLACE, source=USER)
    assert send(json.dumps({"results": [row]}), file_format="json")["errors"] == []
    assert embedded.texts("note", "bob") == {"note exported"}
    send("# Card 4111 1111 1111 1111\nnote", file_format="markdown")
    assert "4111 1111" not in json.dumps(embedded.recall("note"))
