import pytest
from hypothesis import given
from hypothesis import strategies as st

from control.privacy.mentions.terms import Terms, cut
from tests.support.embedding import model_server
from tests.support.requests import Desk
from tests.support.stores import Folder, Note, SqliteTable
from tests.support.world import TENANT, open_world, read_tree, refused

TERMS = Terms(["Zoë O'Neil", "zoe@example.org", "+442079460958", "ann", "7", "田中", "Strauß"])


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Met ZOE\n  o\u2019neil's dog", "Met <REMOVED>'s dog"),
        ("Zoe\u0308 O'Ne\u200bil, STRAUSS", "<REMOVED>, <REMOVED>"),
        ("<Zoe@Example.org>, not chloezoe@example.org", "<<REMOVED>>, not chloezoe@example.org"),
        ("Call (020) 7946-0958 or +44 (0)20 7946 0958.", "Call <REMOVED> or <REMOVED>."),
        ("Ann planned 7 annual visits with Joann", "<REMOVED> planned 7 annual visits with Joann"),
        ("昨日田中さんとannが来た", "昨日<REMOVED>さんと<REMOVED>が来た"),
        ("Order 9920794609581", "Order 9920794609581"),
    ],
)
def test_her_names_are_found_as_whole_words_however_they_are_typed(text, left):
    assert cut(text, TERMS.spans(text)) == left


@given(st.text(), st.text())
def test_a_redaction_leaves_no_mention(before, after):
    text = f"{before} Zoë O'Neil {after}"
    assert TERMS.are_in(text)
    assert not TERMS.are_in(cut(text, TERMS.spans(text)))


def test_a_mention_outlives_her_erasure_until_someone_decides(world):
    desk = Desk(world)
    hers = world.write("note hers")
    world.write("note from hers, on Alice Quill", subject="bob", parents=[hers["id"]])
    texts = ["note: Alice Quill has asthma", "note: alice quill owes 40", "note: poet Alice Quill"]
    before = world.snapshot()
    first, *_ = (world.write(text, subject="bob") for text in texts)
    world.write("note in short", subject="bob", kind="agent", parents=[first["id"]])
    world.write("note on malice", subject="bob")
    request = desk.open("erase", "alice", "name:Alice Quill")
    preview = desk.preview(request)
    assert set(desk.mentions(request)) == set(texts)
    with refused(409, "not_approved"):
        desk.decide(request, texts[1], "delete")

    desk.approve(request, preview)
    others = {"note in short", "note on malice"}
    assert world.texts("note", subject="bob") == {*texts, *others}
    with refused(409, "request_unfinished"):
        desk.close(request)
    with refused(422, "invalid_request"):
        desk.decide(request, texts[2], "keep")
    hold = world.hold(subject="bob")
    assert desk.decide(request, texts[1], "delete")["detail"] == "It is under a legal hold."
    world.release_hold(hold)

    desk.decide(request, texts[0], "redact", also=["asthma"])
    desk.decide(request, texts[1], "delete")
    desk.decide(request, texts[2], "keep", reason="It is about a namesake.")
    expected = {"note: <REMOVED> has <REMOVED>", texts[2], *others}
    assert world.texts("note", subject="bob") == world.stored_texts() == expected
    assert world.texts("asthma owes", subject="bob") == set()
    undone = world.rollback(to=before)
    world.admin.undo_rollback(TENANT, undone["id"])
    world.sweep()
    assert world.texts("note", subject="bob") == expected
    assert desk.close(request)["mentions"] == {"deleted": 1, "kept": 1, "redacted": 1}
    assert "1 kept. It is about a namesake." in desk.letter(request)


def test_a_redacted_memory_is_embedded_anew(tmp_path):
    with model_server() as model:
        model.synonyms = {"automobile": "car", "ally": "alice"}
        embedder = {"kind": "openai", "url": model.url, "model": "words"}
        with open_world(tmp_path, embedder=embedder) as world:
            desk = Desk(world)
            world.write("alice car", subject="bob")
            request = desk.carry_out()
            assert world.texts("ally", subject="bob") == {"alice car"}
            desk.decide(request, "alice car", "redact")
            assert world.texts("ally", subject="bob") == set()
            assert world.texts("automobile", subject="bob") == {"<REMOVED> car"}


def test_mentions_in_attached_stores(tmp_path):
    notes = [
        Note(3, TENANT, "bob", "Lunch with alice on Monday"),
        Note(4, TENANT, "bob", "Owes alice a book"),
        Note(5, TENANT, "bob", "Likes tea"),
        Note(6, "other", "bob", "Their own alice"),
    ]
    table, folder = SqliteTable(tmp_path).fill(notes), Folder(tmp_path).fill(notes[:1])
    with open_world(tmp_path, {"app": table.config(), "files": folder.config()}) as world:
        desk = Desk(world)
        request = desk.carry_out()
        queue = world.admin.mentions(TENANT, request)["items"]
        ids = {(each["store"], each["text"][:4]): each["id"] for each in queue}
        assert set(ids) == {("app", "Lunc"), ("app", "Owes"), ("files", "Lunc")}
        assert b"Lunch" not in read_tree(world.data_dir)

        def decide(which, action):
            answer = world.admin.decide_mentions(TENANT, request, [ids[which]], action=action)
            return answer["items"][0]["state"]

        assert decide(("files", "Lunc"), "redact") == "redacted"
        assert folder.contents() == [(TENANT, "bob", "Lunch with <REMOVED> on Monday")]
        hold = world.hold(subject="bob")
        assert decide(("app", "Owes"), "delete") == "pending"
        world.release_hold(hold)
        assert decide(("app", "Owes"), "delete") == "deleted"
        # A row's vector could not be made anew, and an attestation is checked.
        assert decide(("app", "Lunc"), "redact") == decide(("app", "Lunc"), "attest") == "pending"
        with table.open() as db:
            db.execute("UPDATE notes SET text = 'Lunch on Monday' WHERE id = 3")
        assert decide(("app", "Lunc"), "attest") == "attested"
        left = {text for _, _, text in table.contents()}
        assert left == {"Lunch on Monday", "Likes tea", "Their own alice"}


def test_removing_a_mention_takes_two_people_where_erasing_does(embedded):
    desk = Desk(embedded)
    embedded.write("note on alice", subject="bob")
    request = desk.carry_out()
    first, second = desk.two_people()
    with refused(403, "not_an_approver"):
        desk.decide(request, "note on alice", "delete", desk.officer("made up"))
    for action, by in (("delete", first), ("delete", first), ("redact", second)):
        assert desk.decide(request, "note on alice", action, by)["state"] == "pending"
    assert desk.decide(request, "note on alice", "redact", first)["state"] == "redacted"
    assert embedded.stored_texts() == {"note on <REMOVED>"}


def test_counsel_can_leave_mentions_out_of_californian_requests(embedded):
    desk = Desk(embedded)
    embedded.write("note on alice", subject="bob")
    desk.settle(ccpa_mentions=False)
    found = [desk.preview(desk.open(regime=regime))["stores"][0] for regime in ("ccpa", "gdpr")]
    assert [each["mentions"] for each in found] == [0, 1]


def test_a_mention_behind_an_escape_of_json_is_found_and_never_half_redacted(tmp_path):
    said = r'{"to": "zoe", "text": "Ask Zo\u00eb"}'
    folder = Folder(tmp_path).fill([Note(3, TENANT, "bob", said)])
    with open_world(tmp_path, {"files": folder.config()}) as world:
        desk = Desk(world)
        request = desk.carry_out("erase", "zoe")
        decided = desk.decide(request, '{"to": "zoe", "text": "Ask Zo\u00eb"}', "redact")
        assert (decided["state"], folder.contents()) == ("pending", [(TENANT, "bob", said)])
