"""What the kinds `jsonl` and `json_document` do beyond the conformance suite."""

import gzip
import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stores.contract import Person, StoreError, Swap
from stores.json_files import spans
from stores.json_files.settings import JsonDocumentSettings, JsonlSettings
from stores.rewriting import drafts, exchange
from stores.settings import Skipped
from tests.connectors.conformance import summary
from tests.connectors.test_rewriting import in_this_process
from tests.support.world import TENANT, by_store, open_world

ALICE = Person(TENANT, ("alice", "42", "zo\u00eb/1"))
LINES = {"kind": "jsonl", "path": "chat.jsonl", "fields": {"subject": "user_id"}}
DOCUMENT = {**LINES, "kind": "json_document", "path": "chat.json"}
BOB = b'{"user_id": "bob", "text": "a line that stays"}\n'
HERS = b'{"user_id": "alice", "text": "a line that has to go"}\n'


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(drafts, "WAITS", drafts.Waits(0, 0))
    monkeypatch.setattr(drafts, "_exchange", in_this_process)


@pytest.fixture
def chat(tmp_path):
    return tmp_path / "chat.jsonl"


def block(kind, **more):
    return {**kind, "tenants": [TENANT], **more}


def store_of(folder, kind, **more):
    cls = JsonlSettings if kind is LINES else JsonDocumentSettings
    return cls(**block(kind, **more)).connector(folder)


def after_a_delete(folder, kind, content, person=ALICE, **more):
    (path := folder / kind["path"]).write_bytes(content)
    with (store := store_of(folder, kind, **more)).session():
        store.delete(person)
    return path.read_bytes()


@pytest.mark.parametrize("others", [0, 20], ids=["few ids", "many ids"])
def test_her_lines_go_however_spelt_and_all_other_bytes_stay(tmp_path, others):
    hers = [
        rb'{"user_id":"alice"}',
        rb' { "user_id" : "\u0061lic\u0065" } ',
        rb'{"\u0075ser\u005Fid": "alice"}',
        rb'{"user_id": ["alice"]}',
        rb'{"user_id": "zo\u00EB\/1"}',
        '{"user_id": "zo\u00eb/1"}'.encode(),
        b'{"user_id": "alice", "text": "caf\xe9\t"}',
        *(b'{"user_id": %s}' % each for each in (b"42", b"42.0", b"4.2e1", b'["42"]')),
    ]
    kept = [
        b'{"user_id":   "alice2", "n": 1.10, "t": "\\u00e9\xff"}',
        b'{"user_id": "bob", "to": {"user_id": "alice"}}',
        b'{"user_id": "alice", "user_id": "bob"}',
        b'{"user_id": ["alice", "bob"]}',
        b'{"user_id": 420}',
        b'{"user_id": "alice", "text": "cut sh',
        b'{"user_id": "alice"}{"user_id": "bob"}',
        *(b"", b"[1]", b"# alice", b"[" * 100_000),
    ]
    mixed = [each + b"\r\n" for pair in zip(hers, kept, strict=True) for each in pair]
    content = b"\xef\xbb\xbf" + b"".join(mixed) + hers[0]
    person = Person(TENANT, (*ALICE.subjects, *(f"x{n}" for n in range(others))))
    expected = b"\xef\xbb\xbf" + b"".join(each + b"\r\n" for each in kept)
    assert after_a_delete(tmp_path, LINES, content, person) == expected


def test_a_line_longer_than_a_block_and_a_last_line_without_a_newline(tmp_path):
    long = b'{"text": "%s", "user_id": "NAME"}\n' % (b"x" * (3 << 20))
    content = long.replace(b"NAME", b"alice") + long + BOB.strip()
    assert after_a_delete(tmp_path, LINES, content) == long + BOB.strip()


def test_a_line_from_a_held_source_stays_though_it_shares_an_id(tmp_path):
    free, held = (b'{"id": 1, "user_id": "alice", "source": "%s"}\n' % e for e in (b"web", b"mail"))
    fields = {"id": "id", "subject": "user_id", "source": "source"}
    person = Person(TENANT, ("alice",), frozenset({"mail"}))
    assert after_a_delete(tmp_path, LINES, free + held, person, fields=fields) == held


def test_a_file_that_is_one_tenants_is_emptied_with_it(tmp_path, chat):
    chat.write_bytes(BOB + HERS[:30])
    with (store := store_of(tmp_path, LINES)).session():
        store.delete_tenant(TENANT)
    assert chat.read_bytes() == b""


def test_a_copy_that_a_crash_left_is_removed_by_the_next_delete(tmp_path, chat, monkeypatch):
    with monkeypatch.context() as crash:
        crash.setattr(exchange, "retire", lambda *_: None)
        after_a_delete(tmp_path, LINES, HERS + BOB)
    with (store := store_of(tmp_path, LINES)).session():
        assert store.verify(ALICE, []).orphans
        store.delete(ALICE)
    assert list(tmp_path.iterdir()) == [chat]


def test_equal_lines_without_ids_are_put_back_as_often_as_they_were_there(tmp_path, chat):
    chat.write_bytes(HERS * 3)
    with (store := store_of(tmp_path, LINES)).session():
        images = list(store.capture(TENANT))
        chat.write_bytes(HERS + BOB.strip())
        for _ in range(2):
            assert store.put_back(TENANT, [Swap(each.id, None, each) for each in images]) == {}
    assert chat.read_bytes() == HERS + BOB + HERS * 2


def test_an_open_file_is_refused_with_the_reason_and_erased_once_closed(chat, erase):
    chat.write_bytes(HERS + BOB)
    with chat.open("ab") as application:
        verdict = erase(block(LINES), "alice")
        application.write(BOB)
    assert summary(verdict) == ("remaining", 1, 1)
    assert "has the file open" in verdict["detail"]
    assert summary(erase(block(LINES), "alice")) == ("purged", 1, 0)
    assert chat.read_bytes() == BOB * 2


@pytest.mark.parametrize(
    ("name", "content"), [("chat.jsonl", BOB + HERS[:30]), ("chat.jsonl.1", HERS)]
)
def test_a_torn_line_or_a_rotated_file_that_names_her_is_remaining(chat, erase, name, content):
    chat.write_bytes(BOB)
    chat.with_name(name).write_bytes(content)
    assert erase(block(LINES), "alice")["state"] == "remaining"


def test_each_day_of_a_log_is_searched_unless_a_store_maps_it(tmp_path):
    (tmp_path / "chat.jsonl").write_bytes(BOB)
    (tmp_path / "chat_2.jsonl").write_bytes(b'{"user_id": "bob", "to": "carol"}\n')
    (tmp_path / "chat-2026-01-31.jsonl.gz").write_bytes(gzip.compress(HERS))
    stores = {"chat": block(LINES), "more": block(LINES, path="chat_2.jsonl")}
    with open_world(tmp_path, stores) as world:
        assert by_store(world.erase("alice"))["chat"]["state"] == "remaining"
        assert by_store(world.erase("carol"))["chat"]["state"] == "purged"


def test_a_copy_of_a_file_that_a_reference_names_is_searched(tmp_path, erase):
    (tmp_path / "chat.json").write_text(json.dumps(OWNED))
    (tmp_path / "index.json").write_text("{}")
    (tmp_path / "index.json.bak").write_bytes(HERS)
    references = [{"file": "index.json", "entries": "*"}]
    assert erase(block(DOCUMENT, references=references), "alice")["state"] == "remaining"


def test_half_an_emoji_does_not_stop_an_erasure(tmp_path):
    hers = HERS.replace(b"go", rb"go \ud83d")
    (tmp_path / "chat.jsonl").write_bytes(hers + BOB)
    (tmp_path / "chat.json").write_bytes(b"[%s,%s]" % (hers, BOB))
    assert JsonDocumentSettings.propose("chat.json", tmp_path)[0]["fields"] == MAPPED
    with open_world(tmp_path, {"a": block(LINES), "b": block(DOCUMENT)}) as world:
        assert world.erase("alice")["status"] == "complete"


def test_what_a_document_keeps_under_her_records_keys_goes_with_them(tmp_path):
    chats = dict(zip(("c1", "c2"), OWNED, strict=True))
    document = {"chats": chats, "titles": {"c1": "Knee", "c2": "Tea"}, "limits": {"c1": 1, "x": 2}}
    (tmp_path / "chat.json").write_text(content := json.dumps(document))
    [found] = JsonDocumentSettings.propose("chat.json", tmp_path)
    left = json.loads(after_a_delete(tmp_path, DOCUMENT, content.encode(), **found))
    assert left == {**document, "chats": {"c2": OWNED[1]}, "titles": {"c2": "Tea"}}


def test_an_owner_is_found_after_a_huge_line_or_many_that_have_none(tmp_path):
    boots = [{"session_id": f"s{n}"} for n in range(300)]
    for rows in ([*boots, *OWNED], [{**OWNED[0], "text": "x" * (5 << 20)}]):
        assert proposed(tmp_path, "a.jsonl", "\n".join(map(json.dumps, rows))) == [(None, MAPPED)]


def test_a_file_of_another_format_is_not_taken_for_an_empty_one(tmp_path, chat):
    chat.write_text("user_id,text\n7,hello\n")
    (tmp_path / "chat.json").write_text('{"messages": [{"user_id": 7}]}')
    for kind, more in ((LINES, {}), (DOCUMENT, {"records": "mesages.*"})):
        with (store := store_of(tmp_path, kind, **more)).session():
            assert store.verify(ALICE, []).doubts
    chat.write_bytes(HERS.decode().encode("utf-16"))
    with pytest.raises(StoreError, match="UTF-8"), store_of(tmp_path, LINES).session():
        pass


def test_a_folder_leaves_a_shared_file_to_the_store_that_maps_it(tmp_path):
    (root := tmp_path / "data/bob").mkdir(parents=True)
    (root / "note").write_text("tea")
    (root.parent / "chat.jsonl").write_bytes(HERS + b'{"user_id": "bob", "to": "alice"}\n')
    folder = {"kind": "files", "path": "data", "layout": "{subject}/"}
    stores = {"chat": block(LINES, path="data/chat.jsonl"), "folder": block(folder)}
    with open_world(tmp_path, stores) as world:
        assert world.erase("alice")["status"] == "complete"


def test_two_stores_share_a_document_and_what_neither_maps_is_searched(tmp_path):
    lists = {name: [{"user_id": "alice"}, {"user_id": "bob", "to": "alice"}] for name in "ab"}
    (tmp_path / "chat.json").write_text(json.dumps({**lists, "last_seen": {"carol": 1}}))
    with open_world(tmp_path, {e: block(DOCUMENT, records=f"{e}.*") for e in "ab"}) as world:
        assert world.erase("alice")["status"] == "complete"
        assert by_store(world.erase("carol"))["a"]["state"] == "remaining"


def test_a_document_keeps_its_values_order_and_style(tmp_path):
    hers = b'\t{"user_id": "\\u0061lice"}'
    bob = b'\t{ "n":1.10, "big":1e400,"user_id" :"bob", "t":"\\u00e9\xc3\xa9\xff" }'
    frame = b'\xef\xbb\xbf{"z": 1, "z": 2, "log": [\r\n%s\r\n], "a": {}}\r\n'
    content = frame % b",\r\n".join([hers, bob, hers, bob, hers])
    assert after_a_delete(tmp_path, DOCUMENT, content, records="log.*") == frame % (
        bob + b",\r\n" + bob
    )


@pytest.mark.parametrize("hers", [b'[{"t": 1}, "two"]', b"[]", b"null"])
def test_her_key_goes_with_her_records_each_time_that_it_is_there(tmp_path, hers):
    content = b'{"alice": %s, "alice2": [], "bob": [1], "alice": [3]}' % hers
    keyed = {"records": "{user}.*", "fields": {"subject": "{user}"}}
    assert after_a_delete(tmp_path, DOCUMENT, content, **keyed) == b'{"alice2": [], "bob": [1]}'


def test_what_hangs_on_her_records_goes_unless_one_that_stays_has_it_too(tmp_path):
    notes = [
        {"id": "n1", "user_id": "alice", "doc": "d1"},
        {"id": "n2", "user_id": "alice", "doc": "d2"},
        {"id": "n3", "user_id": "bob", "doc": "d2"},
    ]

    def index(ids, docs):
        return json.dumps({"ids": json.dumps(ids), "docs": dict.fromkeys(docs, 1)})

    (sibling := tmp_path / "index.json").write_text(index(["n1", "n2", "n3"], ["d1", "d2"]))
    references = [
        {"file": "index.json", "entries": "ids.*"},
        {"file": "index.json", "entries": "docs.{doc}", "field": "{doc}", "to": "doc"},
    ]
    more = {"references": references, "fields": {"id": "id", "subject": "user_id"}}
    left = after_a_delete(tmp_path, DOCUMENT, json.dumps(notes).encode(), **more)
    assert (json.loads(left), sibling.read_text()) == (notes[2:], index(["n3"], ["d2"]))
    sibling.write_text(index(["n1", "n3"], []))  # as a running application would save it again
    with (store := store_of(tmp_path, DOCUMENT, **more)).session():
        assert sum(store.verify(ALICE, ["n1", "n2"]).orphans.values()) == 1


VALUES = st.recursive(
    st.none() | st.integers() | st.text(',:"[]{}\\ a'),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(',:"{a'), inner),
    max_leaves=6,
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(VALUES, st.booleans()), max_size=4), st.sampled_from([None, 0, 2]))
def test_a_removal_gives_what_a_writer_of_the_same_style_would(entries, indent):
    def written(chosen):
        return json.dumps({"all": [value for value, _ in chosen]}, indent=indent)

    found = zip(spans.find(written(entries), ["all", "*"]), entries, strict=True)
    changes = {each.address: None for each, (_, stays) in found if not stays}
    assert spans.changed(written(entries), changes, ()) == written(e for e in entries if e[1])


def proposed(folder, name, content):
    (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    [kind] = [e for e in (JsonlSettings, JsonDocumentSettings) if e.recognises(name, folder)]
    blocks = [each for each in kind.propose(name, folder) if not isinstance(each, Skipped)]
    return [(each.get("records"), each["fields"]) for each in blocks]


OWNED = [{"user_id": "alice", "text": "hi"}, {"user_id": "bob", "text": "hi"}]
MAPPED = {"subject": "user_id", "text": "text"}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.jsonl", "\n".join(map(json.dumps, OWNED)), [(None, MAPPED)]),
        ("a.json", "\n".join(map(json.dumps, OWNED)), [(None, MAPPED)]),
        (
            "a.jsonl",
            '{"id": 1, "session_id": "s"}',
            [(None, {"id": "id", "subject": "session_id"})],
        ),
        ("a.jsonl", '{"user": "What is the time?", "assistant": "Noon"}', []),
        ("a.json", OWNED, [("*", MAPPED)]),
        ("a.json", {"v": 1, "a": OWNED, "b": {"c": OWNED}}, [("a.*", MAPPED), ("b.c.*", MAPPED)]),
        ("memory.json", {"alice": ["tea"], "bob": []}, [("{user}.*", {"subject": "{user}"})]),
        ("a.json", {"users": {"alice": {"tea": 1}}}, [("users.{user}", {"subject": "{user}"})]),
        ("memory.json", {"facts": ["tea"], "goals": []}, []),
        ("package.json", {"name": "app", "contributors": [{"user": "alice"}]}, []),
        ("a.json", {"name": "app", "scripts": {"user": "x"}, "owner": "alice"}, []),
    ],
)
def test_a_mapping_is_proposed_only_where_a_key_looks_like_an_owner(
    tmp_path, name, content, expected
):
    assert proposed(tmp_path, name, content) == expected


def test_only_the_start_of_a_large_document_is_read_and_a_pipe_not_at_all(tmp_path):
    start = json.dumps([{"user_id": "alice", "text": "x" * 50_000}] * 100)[:-1]
    assert proposed(tmp_path, "a.json", start + " and then no JSON") == [("*", MAPPED)]
    os.mkfifo(tmp_path / "pipe.jsonl")
    assert not JsonlSettings.recognises("pipe.jsonl", tmp_path)
