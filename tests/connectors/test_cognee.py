"""The real Cognee server. Its models are a mock that repeats what it is shown."""

import json
import shutil
import sqlite3
from contextlib import closing, contextmanager

import httpx
import lance
import pytest

from stores import json_api
from stores.cognee import vectors
from stores.cognee.settings import CogneeSettings
from stores.contract import StoreError
from stores.identifiers import name_of
from stores.preflight import preflight
from tests.connectors.conformance import ORDER, answer, scanned
from tests.support import layers
from tests.support.inspecting import owners_in, proposed, unchanged
from tests.support.rehearsal import hits, retaining
from tests.support.stores import word
from tests.support.world import TENANT, by_store, open_world

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cognee")]
MODEL = "http://127.0.0.1:7001/v1"
SETTINGS = {
    "LLM_PROVIDER": "openai",
    "LLM_MODEL": "openai/gpt-4o-mini",
    "LLM_ENDPOINT": MODEL,
    "EMBEDDING_PROVIDER": "openai",
    "EMBEDDING_MODEL": "openai/text-embedding-3-small",
    "EMBEDDING_ENDPOINT": MODEL,
    "EMBEDDING_DIMENSIONS": 16,
    "LLM_API_KEY": "unused",
    "EMBEDDING_API_KEY": "unused",
}


class Cognee:
    def __init__(self, folder, port):
        self.folder, self.url = folder, f"http://127.0.0.1:{port}"

    def call(self, key, method, path, **options):
        headers = {"X-Api-Key": key} if key else options.pop("headers", {})
        reply = httpx.request(
            method, f"{self.url}/api/v1{path}", headers=headers, timeout=300, **options
        )
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def register(self, email):
        self.call(None, "POST", "/auth/register", json={"email": email, "password": "a password"})
        login = self.call(
            None, "POST", "/auth/login", data={"username": email, "password": "a password"}
        )
        bearer = {"Authorization": f"Bearer {login['access_token']}"}
        return self.call(None, "POST", "/auth/api-keys", json={}, headers=bearer)["key"]

    def add(self, key, dataset, text, owner=None):
        form = {"datasetName": dataset, "external_metadata": json.dumps([{"user_id": owner}])}
        self.call(key, "POST", "/add", files={"data": (f"{word()}.txt", text)}, data=form)
        self.call(key, "POST", "/cognify", json={"datasets": [dataset]})

    def search(self, key, dataset, **more):
        asked = {"query": "Which secret", "searchType": "GRAPH_COMPLETION", "datasets": [dataset]}
        return str(self.call(key, "POST", "/search", json=asked | more))

    def query(self, statement, name="cognee_db"):
        with closing(sqlite3.connect(self.folder / "system/databases" / name)) as db, db:
            return db.execute(statement).fetchall()

    def id_of(self, key, dataset):
        return next(e["id"] for e in self.call(key, "GET", "/datasets") if e["name"] == dataset)

    def config(self, key=None, **more):
        paths = {f"{name}_path": str(self.folder / name) for name in ("system", "data")}
        server = {"url": self.url, "api_key": key} if key else {}
        return {"kind": "cognee", **paths, **server, "purge": True, "tenants": [TENANT], **more}

    def files_with(self, secret):
        """Their suffixes. Every version of a Lance table is decoded."""
        files = (each for each in self.folder.rglob("*") if each.is_file())
        found = {each.suffix or each.name for each in files if secret.encode() in each.read_bytes()}
        for table in filter(lambda each: each.is_dir(), self.folder.rglob("*.lance")):
            versions = (each["version"] for each in lance.dataset(table).versions())
            if any(
                secret in str(lance.dataset(table, each).to_table().to_pylist())
                for each in versions
            ):
                found.add(".lance")
        return found


@contextmanager
def running(folder, access_control):
    roots = {
        f"{name.upper()}_ROOT_DIRECTORY": folder / name for name in ("data", "system", "cache")
    }
    given = {**SETTINGS, **roots, "ENABLE_BACKEND_ACCESS_CONTROL": access_control}
    command = ["python", layers.PINS / "cognee/serve.py"]
    with layers.served("cognee", command, [8000], folder.with_suffix(".log"), **given) as [port]:
        yield Cognee(folder, port)


@pytest.fixture(scope="module")
def cognee(tmp_path_factory):
    with running(tmp_path_factory.mktemp("cognee"), "true") as server:
        yield server


@pytest.fixture(scope="module")
def key(cognee):
    return cognee.register("application@example.org")


def test_its_folders_are_recognised_and_datasets_need_its_server(cognee, key, tmp_path):
    cognee.add(cognee.register(email := f"{word()}@example.org"), word(), "A secret is nothing")
    for name in ("system", "data"):  # which the server does not write to meanwhile
        shutil.copytree(cognee.folder / name, tmp_path / name)
    with closing(sqlite3.connect(tmp_path / "system/databases/cognee_db")) as db, db:
        db.execute("UPDATE datasets SET name = 'notes'")
        db.execute("UPDATE data SET external_metadata = NULL")
    with unchanged(tmp_path):
        [block], _ = proposed("cognee", "system", tmp_path)
        assert name_of("email", email) in owners_in(block, tmp_path)
    with closing(sqlite3.connect(tmp_path / "system/databases/cognee_db")) as db, db:
        db.execute("UPDATE datasets SET name = 'user-' || id")
    blocks, skipped = proposed("cognee", "system", tmp_path)
    assert (blocks, 'dataset = "user-{subject}", the url' in skipped["Cognee"]) == ([], True)
    assert "SYSTEM_ROOT_DIRECTORY" in proposed("cognee", cognee.url)[1]["Cognee"]


def test_her_account_goes_and_his_session_stays(cognee, rehearse, measure):
    hers, his = word(), word()
    keys = [cognee.register(f"{name}@people.example.org") for name in ("alice", "alice2")]
    for each, secret in zip(keys, (hers, his), strict=True):
        cognee.add(each, "notes", f"My own secret is {secret}")
        assert secret in cognee.search(each, "notes")
    assert cognee.files_with(hers) >= {".txt", ".lance", ".lbug", "cognee_db"}
    verdict = rehearse(cognee.config(account="{subject}@people.example.org"), "alice")
    assert verdict["state"] == "purged", verdict["detail"]
    assert cognee.files_with(hers) == cognee.files_with("alice@people") == set()
    measure("cognee", verdict["state"])
    with pytest.raises(AssertionError, match="Unauthorized"):
        cognee.call(keys[0], "GET", "/datasets")
    with closing(sqlite3.connect(cognee.folder / "system/databases/cache.db")) as db:
        assert his in str(db.execute("SELECT payload FROM cache_qa_entries").fetchall())
    assert his in cognee.search(keys[1], "notes")


def test_her_dataset_goes_and_a_file_that_his_shares_stays(cognee, key, rehearse):
    hers, both = word(), word()
    cognee.add(key, "user-alice", f"My own secret is {hers}")
    for name in ("user-alice", "user-alice2"):
        cognee.add(key, name, f"Our secret is {both}")
        cognee.search(key, name)
    verdict = rehearse(cognee.config(key, dataset="user-{subject}"), "alice")
    assert verdict["state"] == "purged", verdict["detail"]
    assert cognee.files_with(hers) == set()
    assert ".txt" in cognee.files_with(both)
    assert both in cognee.search(key, "user-alice2")
    cognee.add(key, "user-alice", "A new secret is afterwards")
    assert ("afterwards" in (said := cognee.search(key, "user-alice")), hers in said) == (
        True,
        False,
    )


def test_a_shared_dataset_is_remaining_until_it_may_be_rebuilt(
    cognee, key, erase, rehearse, monkeypatch, measure
):
    hers, his = word(), word()
    for owner, secret in (("amy2", his), ("amy", hers)):
        cognee.add(key, "shared", f"My own secret is {secret}", owner)
    cognee.search(key, "shared")
    config = cognee.config(key, dataset="shared", subject_key="user_id")
    before = cognee.files_with(hers)
    verdict = rehearse({**config, "purge": False}, "amy")  # this much is Cognee's own forget
    assert (verdict["state"], "clear_shared" in verdict["detail"]) == ("remaining", True)
    assert hers in str(cognee.call(key, "GET", "/search"))
    left = cognee.files_with(hers)
    assert left >= {".lance", ".lbug", "cognee_db"}
    measure("cognee", verdict["state"], len(left), len(before), "kinds of file")

    def call(api, *path, real=json_api.Api.call, **options):
        if path[-1] == "cognify":
            raise StoreError("the model is down")
        return real(api, *path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(json_api.Api, "call", call)
        assert erase({**config, "clear_shared": True}, "amy")["state"] == "remaining"
    verdict = rehearse({**config, "clear_shared": True}, "amy")
    assert (verdict["state"], "graph file" in verdict["detail"]) == ("deleted", True)
    assert cognee.files_with(hers) <= {".lbug", ".wal"}
    dataset = cognee.id_of(key, "shared")
    for said in (
        cognee.search(key, "shared"),
        cognee.call(key, "GET", f"/datasets/{dataset}/graph"),
    ):
        assert (his in str(said), hers in str(said)) == (True, False)


def test_an_export_a_scan_wrong_mappings_and_offboarding(cognee, key, tmp_path):
    hers, his = word(), word()
    for owner, text in (("carol", f"My own secret is {hers}"), ("eve", f"{his}. {ORDER}")):
        cognee.add(key, "desk", text, owner)
    config = cognee.config(key, dataset="desk", subject_key="user_id")
    wrong = {
        "key": {**config, "subject_key": "owner"},
        "dataset": {**config, "dataset": "absent"},
        "datasets": cognee.config(key, dataset="absent-{subject}"),
        "accounts": cognee.config(account="{subject}@absent.example"),
        "folder": {**config, "system_path": str(tmp_path / "absent")},
    }
    (tmp_path / "wrong").mkdir()
    with open_world(tmp_path / "wrong", wrong) as world:
        verdicts = by_store(world.erase("carol"))
    assert {name: verdicts[name]["state"] for name in wrong} == dict.fromkeys(wrong, "unchecked")
    checks = preflight(CogneeSettings(**config), tmp_path)
    assert {each.name for each in checks if each.outcome != "ok"} == {"shared"}
    with open_world(tmp_path, {"store": config}) as world:
        exported = json.dumps(answer(world, "carol")[0])
        assert (hers in exported, his in exported) == (True, False)
        assert scanned(world) == ("found", ["instruction"])
        erasure = world.admin.offboard(TENANT, confirm=TENANT)
        world.local.run_jobs()
        assert by_store(world.admin.erasure(TENANT, erasure["id"]))["store"]["state"] == "purged"
    assert cognee.files_with(hers) == set()


def test_a_guests_turns_go_from_the_dataset_that_was_searched(
    cognee, key, rehearse, erase, monkeypatch
):
    secret, asked, guest = word(), word(), cognee.register("erin@guests.example.org")
    cognee.add(key, "handbook", f"My own secret is {secret}")
    dataset = cognee.id_of(key, "handbook")
    [(erin,)] = cognee.query("SELECT id FROM users WHERE email LIKE 'erin@%'")
    grant = {"params": {"permission_name": "read"}, "json": [dataset]}
    cognee.call(key, "POST", f"/permissions/datasets/{erin}", **grant)
    cognee.search(guest, None, datasets=None, datasetIds=[dataset], query=f"I ask {asked}")
    assert ".lance" in cognee.files_with(asked)
    config = cognee.config(account="{subject}@guests.example.org")
    with monkeypatch.context() as patch:
        patch.setattr(vectors, "can_be_read", lambda: False)
        verdict = erase(config, "erin")
    assert (verdict["state"], "extra `cognee`" in verdict["detail"]) == ("remaining", True)
    verdict = rehearse(config, "erin")
    assert (verdict["state"], cognee.files_with(asked)) == ("purged", set())
    assert secret in cognee.search(key, "handbook")


def test_a_session_that_also_searched_the_dataset_is_remaining_until_it_may_go(
    cognee, key, rehearse
):
    hers, his, config = word(), word(), cognee.config(key, dataset="guest-{subject}")
    for dataset, secret in (("guest-gina", hers), ("guest-frank", his)):
        cognee.add(key, dataset, f"My own secret is {secret}")
    for name, session in (
        ("gina", "chat-1"),
        ("frank", "chat1"),
        ("frank", "both"),
        ("gina", "both"),
    ):
        cognee.search(key, f"guest-{name}", sessionId=session)
    verdict = rehearse(config, "gina")
    assert (verdict["state"], "clear_shared" in verdict["detail"]) == ("remaining", True)
    assert hers in str(cognee.call(key, "GET", "/sessions/both"))
    assert rehearse({**config, "clear_shared": True}, "gina")["state"] == "purged"
    assert cognee.files_with(hers) == set()
    left = "SELECT session_id FROM cache_qa_entries WHERE session_id NOT LIKE 'default%'"
    assert cognee.query(left, "cache.db") == [("chat1",)]


def test_what_was_made_of_an_item_that_was_forgotten_earlier_is_remaining(cognee, key, rehearse):
    hers, his = word(), word()
    for owner, secret in (("ivan", his), ("hana", hers)):
        cognee.add(key, "earlier", f"My own secret is {secret}", owner)
    [(item,)] = cognee.query("SELECT id FROM data WHERE external_metadata LIKE '%hana%'")
    forgotten = {"datasetId": cognee.id_of(key, "earlier"), "dataId": item}
    cognee.call(key, "POST", "/forget", json=forgotten)
    config = cognee.config(key, dataset="earlier", subject_key="user_id")
    verdict = rehearse(config, "hana")
    assert (verdict["state"], "clear_shared" in verdict["detail"]) == ("remaining", True)
    assert hers in cognee.search(key, "earlier")
    assert rehearse({**config, "clear_shared": True}, "hana")["state"] == "deleted"
    assert (his in (said := cognee.search(key, "earlier")), hers in said) == (True, False)
    assert rehearse(config, "nobody")["state"] == "deleted"


def test_what_lies_beside_the_mapping_is_remaining_and_a_mention_is_not(cognee, key, rehearse):
    cognee.add(key, "own-kim_lee", f"My own secret is {word()}")
    cognee.add(key, "own-lars", "Our secret is kim_lee")
    cognee.search(key, "own-lars")
    cognee.add(key, "crm-kim_lee", "Nothing much")
    (cognee.folder / "data/export.csv").write_text("user,plan\nkim_lee,gold\n")
    # As when the SDK is given a path.
    own = "SELECT id FROM datasets WHERE name = 'own-kim_lee'"
    cognee.query(
        f"UPDATE data SET original_data_location = 'file:///a.txt' WHERE dataset_id = ({own})"
    )
    verdict = rehearse(config := cognee.config(key, dataset="own-{subject}"), "kim_lee")
    places = {place for place, _ in hits(verdict)}
    assert places >= {"dataset/crm-kim_lee", "data/export.csv", "outside-data_path"}
    assert len(places) == 4  # and the copy that the update has left without an item
    assert rehearse(retaining(config, verdict), "kim_lee")["state"] == "deleted"


def test_another_version_is_unchecked(cognee, key, erase, tmp_path):
    cognee.add(key, "notes", f"My own secret is {(secret := word())}")
    copy = Cognee(shutil.copytree(cognee.folder, tmp_path / "copy"), 0)
    with closing(sqlite3.connect(copy.folder / "system/databases/cognee_db")) as db, db:
        db.execute("UPDATE alembic_version SET version_num = 'later'")
    assert (
        erase(copy.config(account="{subject}"), "application@example.org")["state"] == "unchecked"
    )
    assert ".txt" in copy.files_with(secret)


def test_without_access_control_nothing_is_called_erased(tmp_path, erase):
    with running(tmp_path / "cognee", "false") as pooled:
        pooled.add(key := pooled.register("alice@example.org"), "user-alice", "My secret is pooled")
        config = pooled.config(key, dataset="user-{subject}")
        verdict = erase(config, "alice")
        checks = preflight(CogneeSettings(**config), tmp_path)
    assert (verdict["state"], "access control is off" in verdict["detail"]) == ("remaining", True)
    assert "access" in {each.name for each in checks if each.outcome == "failed"}


def test_an_item_of_several_owners_is_asked_about_and_another_block_keeps_its_own(
    cognee, key, tmp_path
):
    for owner in ("nora", ["olga", "pia"]):
        cognee.add(key, "team", f"My own secret is {word()}", owner)
    cognee.add(key, "globex-olga", f"My own secret is {(theirs := word())}")
    stores = {"store": cognee.config(key, dataset="team", subject_key="user_id")}
    stores["globex"] = cognee.config(key, dataset="globex-{subject}", tenants=["globex"])
    with open_world(tmp_path, stores) as world:
        verdict = by_store(world.erase("olga"))["store"]
    [(owners, _)] = hits(verdict)
    assert (verdict["state"], sorted(owners.split(", "))) == ("unchecked", ["olga", "pia"])
    assert theirs in cognee.search(key, "globex-olga")
