import json
import shutil
from base64 import b64decode
from datetime import UTC, datetime, timedelta

import pytest

from control.base.errors import SetupError
from control.erasures.cases.closing import forget_identifiers
from tests.support.kms import query
from tests.support.stores import SqliteTable, notes_of
from tests.support.world import PLACE, PURPOSE, TENANT, body, open_world, read_tree, refused


def test_nothing_personal_is_readable_in_the_data_folder_events_or_receipts(tmp_path):
    her, notes = "canary-subject", notes_of("canary-subject", "bob")
    store = SqliteTable(tmp_path).fill(notes)
    with open_world(tmp_path, {"notes": store.config()}) as world:
        agent = world.new_agent(subject=her)
        secret = {"source": "canary-source", "key": "canary-key", "metadata": {"k": "canary-meta"}}
        world.admin.save_policy(TENANT, {"pii": {"allow": ["canary@example.org"]}})
        labels = [{"name": "canary-label"}]
        agent.write("Canary Text", subject=her, **secret, labels=labels, idempotency_key="canary")
        agent.client.admit(**body("canary outside", subject=her, kind="web"))
        place = {**PLACE, "subject": her}
        agent.client.look_up(**place, key="canary-key", label="canary-label")
        agent.client.check_action(**place, tool="pay", memories=["canary-id"])
        agent.client.filter([{"text": "canary item"}], **place, include_untrusted=True)
        world.admin.quarantine(TENANT)
        agent.recall("canary query", subject=her, trace_id="canary-trace")
        world.admin.record_consent(TENANT, subject=her, purpose=PURPOSE, granted=True)
        world.admin.kill(TENANT, scope="source", target="canary-source", reason="canary reason")
        world.rollback(source="canary-source")
        before = read_tree(world.data_dir)
        erasure = world.erase(her, "canary-alias")
        receipt = b64decode(world.admin.receipt(TENANT, erasure["id"])["payload"])
        seen = before + read_tree(world.data_dir) + receipt + json.dumps(world.events()).encode()
    assert b"memory.written" in before  # the files are not hidden from this search
    for private in (b"canary", agent.token.encode(), *(note.trace for note in notes)):
        assert private not in seen
        assert private.title() not in seen
        assert private.hex().encode() not in seen


def test_one_word_hashes_differently_for_each_subject(embedded):
    for subject in ("alice", "bob", None):
        embedded.write("tea", subject=subject)
    assert query(
        embedded.data_dir / "memwarden.db",
        "SELECT count(DISTINCT key_id), count(DISTINCT term_hash) = count(*) FROM terms",
    ) == [(3, True)]


def test_an_old_copy_of_the_data_does_not_bring_an_erased_person_back(tmp_path):
    data = tmp_path / "data/memwarden.db"
    with open_world(tmp_path) as world:
        world.write("Alice likes tea")
        world.write("Bob likes tea", subject="bob")
    shutil.copy(data, tmp_path / "backup.db")
    with open_world(tmp_path) as world:
        assert world.texts("tea") == {"Alice likes tea"}
        world.erase("alice")
    shutil.copy(tmp_path / "backup.db", data)
    assert query(data, "SELECT count(*) FROM revisions") == [(2,)]
    with open_world(tmp_path) as world:
        assert world.texts("tea") == set()
        assert world.texts("tea", subject="bob") == {"Bob likes tea"}


def test_an_erasure_leaves_no_byte_of_her_key_nor_of_what_derived_from_her(embedded):
    hers = embedded.write()
    embedded.write("summary", subject=None, kind="agent", parents=[hers["id"]])
    keys, data = embedded.data_dir / "keys.db", embedded.data_dir / "memwarden.db"
    doomed = query(keys, "SELECT wrapped FROM data_keys WHERE owner LIKE 'subject:%'")
    doomed += query(data, "SELECT sealed FROM revisions WHERE NOT personal")
    for number in range(40):
        embedded.write(subject=f"u{number}")
    assert [blob in read_tree(embedded.data_dir) for (blob,) in doomed] == [True, True]
    assert embedded.erase("alice")["stores"][0]["state"] == "purged"
    assert [blob in read_tree(embedded.data_dir) for (blob,) in doomed] == [False, False]


def test_she_remains_for_as_long_as_her_key_does(embedded, monkeypatch):
    embedded.write()
    monkeypatch.setattr("control.core.keys.keyring.Keyring.destroy", lambda *_: None)
    assert embedded.erase("alice")["stores"][0]["state"] == "remaining"
    with refused(409, "erasure_unfinished"):
        embedded.admin.reopen(TENANT, "alice")


def test_pieces_of_her_text_end_with_the_erasure_and_her_name_with_the_window(tmp_path):
    store = SqliteTable(tmp_path).fill(notes_of("alice", "bob"))
    with open_world(tmp_path, {"notes": store.config()}, recheck_days=30) as world:

        def owners_after(days):
            forget_identifiers(world.warden, datetime.now(UTC) + timedelta(days=days))
            rows = query(world.data_dir / "keys.db", "SELECT owner FROM data_keys")
            return [owner.split(":")[0] for (owner,) in rows]

        erasure = world.erase("alice")
        assert (owners_after(29), owners_after(31)) == (["erasure"], [])
        assert world.admin.receipt(TENANT, erasure["id"])["signatures"]
        with refused(403, "subject_erased"):
            world.write()


def test_a_ciphertext_moved_to_another_memory_does_not_open(embedded):
    embedded.write("tea")
    embedded.write("coffee")
    swap = "UPDATE revisions SET sealed = (SELECT sealed FROM revisions WHERE id = 2) WHERE id = 1"
    query(embedded.data_dir / "memwarden.db", swap)
    with refused(503, "key_unavailable"):
        embedded.recall("tea")


def test_without_its_kms_key_a_tenant_can_neither_write_nor_recall(embedded):
    embedded.write()
    [(key_id,)] = query(embedded.data_dir / "keys.db", "SELECT kms_key_id FROM tenant_keys")
    assert (embedded.data_dir / "kms" / key_id).stat().st_mode & 0o777 == 0o600
    (embedded.data_dir / "kms" / key_id).unlink()
    embedded.warden.key_store._cache.clear()
    for attempt in (
        embedded.write,
        lambda: embedded.recall("tea"),
        lambda: embedded.erase("alice"),
    ):
        with refused(503, "key_unavailable"):
            attempt()


def test_a_lost_key_store_is_not_silently_replaced(tmp_path):
    with open_world(tmp_path) as world:
        world.write()
    (tmp_path / "data/keys.db").unlink()
    with pytest.raises(SetupError, match="key store is empty"), open_world(tmp_path):
        pass
