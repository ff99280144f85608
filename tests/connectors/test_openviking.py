"""The real OpenViking server. Its models are a mock that repeats what it is shown."""

import json
import re
import shutil
import zipfile
import zlib
from contextlib import contextmanager

import httpx
import pytest

from stores.openviking.settings import OpenVikingSettings
from stores.preflight import preflight
from tests.connectors.conformance import ORDER, answer, scanned
from tests.support import layers
from tests.support.inspecting import owners_in, proposed, unchanged
from tests.support.processes import eventually
from tests.support.rehearsal import hits, retaining
from tests.support.stores import word
from tests.support.world import TENANT, by_store, open_world

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("openviking")]
ROOT_KEY = "a-root-key-for-tests-alone"


@contextmanager
def running(folder):
    command = ["python", layers.PINS / "openviking/serve.py", folder, ROOT_KEY]
    with layers.served("openviking", command, [1933], folder.with_suffix(".log")) as [port]:
        yield folder, f"http://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running(tmp_path_factory.mktemp("openviking")) as started:
        yield started


class Account:
    """Alice and Alice2 each have a secret in a memory, a session and a shared file."""

    def __init__(self, server):
        (self.folder, self.url), self.name, self.keys = server, word(), {None: ROOT_KEY}
        made = self.call(
            None, "POST", "/admin/accounts", account_id=self.name, admin_user_id="admin"
        )
        self.keys["admin"] = made["user_key"]
        self.hers, self.his = (self.add(user) for user in ("alice", "alice2"))
        self.call("admin", "POST", "/system/wait", timeout=120)

    def send(self, user, method, path, **options):
        headers = {"X-API-Key": self.keys[user]}
        reply = httpx.request(
            method, f"{self.url}/api/v1{path}", headers=headers, timeout=300, **options
        )
        assert reply.is_success, reply.text
        return reply

    def call(self, user, method, path, **body):
        return self.send(user, method, path, json=body or None).json()["result"]

    def register(self, user):
        users = f"/admin/accounts/{self.name}/users"
        self.keys[user] = self.call("admin", "POST", users, user_id=user)["user_key"]

    def write(self, user, path, text):
        self.call(
            user,
            "POST",
            "/content/write",
            uri=f"viking://{path}",
            content=text,
            mode="create",
            wait=True,
        )

    def add(self, user):
        self.register(user)
        text = f"My own secret is {(secret := word())}"
        self.write(user, f"user/{user}/memories/preferences/a.md", text)
        self.write(user, f"resources/people/{user}/a.md", text)
        session = self.call(user, "POST", "/sessions", session_id="chat")["session_id"]
        self.call(user, "POST", f"/sessions/{session}/messages", role="user", content=text)
        return secret

    def keep_copies(self, user):
        memories = f"viking://user/{user}/memories"
        self.call(user, "POST", "/snapshot/commit", message="A snapshot", paths=[memories])
        pack = self.send(user, "POST", "/pack/export", json={"uri": memories}).content
        self.send(user, "POST", "/resources/temp_upload", files={"file": ("a.ovpack", pack)})

    def add_resource(self, user, name, text, **more):
        upload = self.send(user, "POST", "/resources/temp_upload", files={"file": (name, text)})
        id_ = upload.json()["result"]["temp_file_id"]
        return self.call(user, "POST", "/resources", temp_file_id=id_, wait=True, **more)[
            "root_uri"
        ]

    def found_by(self, user):
        return str(self.call(user, "POST", "/search/find", query="secret", limit=100))

    def config(self, **more):
        block = {"kind": "openviking", "url": self.url, "api_key": self.keys["admin"]}
        block |= {"path": str(self.folder), "account": self.name, "purge": True}
        block |= {"shared": "resources/people/{subject}", "tenants": [TENANT], **more}
        return {name: value for name, value in block.items() if value is not None}

    def places_with(self, secret):
        def content(path):
            if "objects" in path.parts:
                return zlib.decompress(path.read_bytes())
            if zipfile.is_zipfile(path):
                return b"".join(map(zipfile.ZipFile(path).read, zipfile.ZipFile(path).namelist()))
            return path.read_bytes()

        files = (each for each in self.folder.rglob("*") if each.is_file())
        return {p.relative_to(self.folder).parts[0] for p in files if secret.encode() in content(p)}


@pytest.fixture
def account(server):
    return Account(server)


def test_she_goes_in_steps_as_the_operator_allows_them(tmp_path, rehearse):
    with running(tmp_path / "workspace") as server:
        account = Account(server)
        hers, his = account.hers, account.his
        for user in ("alice", "alice2"):
            account.keep_copies(user)
        assert account.places_with(hers) == {"viking", "vectordb", ".ovgit", "temp"}
        assert hers in account.found_by("alice2")

        verdict = rehearse(account.config(), "alice")
        assert (verdict["state"], "drop_snapshots" in verdict["detail"]) == ("remaining", True)
        assert account.places_with(hers) == {"vectordb", ".ovgit"}
        assert account.places_with(his) == {"viking", "vectordb", ".ovgit", "temp"}

        verdict = rehearse(account.config(drop_snapshots=True), "alice")
        assert (verdict["state"], "server is stopped" in verdict["detail"]) == ("deleted", True)
        assert account.places_with(hers) == {"vectordb"}
        assert hers not in account.found_by("alice2")
        account.keep_copies("alice2")

    verdict = rehearse(account.config(), "alice")
    assert (verdict["state"], "LevelDB" in verdict["detail"]) == ("deleted", False)
    assert account.places_with(hers) == set()
    with running(account.folder) as (_, account.url):
        assert (his in (found := account.found_by("alice2")), hers in found) == (True, False)


def test_the_summaries_that_its_own_delete_leaves_are_mended(account, rehearse, measure):
    for number in range(40):
        account.write("admin", f"resources/people/z{number}.md", "Nothing much")
    account.call("admin", "POST", "/content/reindex", uri="viking://resources", wait=True)
    before = account.places_with(account.hers)
    gone = {"uri": "viking://resources/people/alice", "recursive": True}
    account.send("admin", "DELETE", "/fs", params=gone)
    account.send("admin", "DELETE", f"/admin/accounts/{account.name}/users/alice")
    eventually(lambda: not (account.folder / "viking" / account.name / "user/alice").exists())
    account.call("admin", "POST", "/system/wait", timeout=120)
    assert account.hers in account.found_by("alice2")
    left = account.places_with(account.hers)
    state = rehearse(account.config(), "alice")["state"]
    assert state == "deleted"
    measure("openviking", state, len(left), len(before), "parts of the workspace")
    assert account.places_with(account.hers) == {"vectordb"}
    assert (account.his in (found := account.found_by("alice2")), account.hers in found) == (
        True,
        False,
    )


def test_what_is_not_mapped_or_not_hers_is_never_called_erased(server, account, tmp_path):
    other = Account(server)
    wrong = {
        "shared": account.config(shared=None, api_key=other.keys["admin"]),
        "key": account.config(api_key=other.keys["admin"]),
        "account": account.config(account="absent"),
    }
    with open_world(tmp_path, wrong) as world:
        verdicts = by_store(world.erase("alice"))
        assert [verdicts[name]["state"] for name in wrong] == [
            "remaining",
            "remaining",
            "unchecked",
        ]
        assert by_store(world.erase("..", "."))["key"]["found"] == 0
    assert account.hers in account.found_by("alice")
    assert other.hers in other.found_by("alice2")


def test_a_folder_or_a_peer_of_the_subjects_name_is_remaining_and_a_mention_is_not(
    account, rehearse
):
    account.write("alice2", "user/alice2/memories/entities/alice.md", "alice")
    account.write("alice2", "user/alice2/peers/alice/memories/preferences/a.md", "Likes tea")
    account.call("admin", "POST", f"/admin/accounts/{account.name}/groups", group_id="staff")
    account.call("admin", "PUT", f"/admin/accounts/{account.name}/groups/staff/members/alice")
    verdict = rehearse(config := account.config(shared=None), "alice")
    places = {place.removeprefix(f"viking/{account.name}/") for place, _ in hits(verdict)}
    assert verdict["state"] == "remaining"
    assert {each for each in places if not each.startswith("resources/people/alice/")} == {
        "user/alice2/peers/alice"
    }
    assert "resources/people/alice/a.md" in places
    assert rehearse(retaining(config, verdict), "alice")["state"] == "deleted"


def test_a_resource_added_with_no_destination_is_remaining_while_others_read_it(account, rehearse):
    hers, private, his = word(), word(), word()
    added = account.add_resource("alice", "notes.md", f"My secret is {hers}")
    account.add_resource(
        "alice", "own.md", f"My secret is {private}", to="viking://user/alice/resources/own"
    )
    account.add_resource("alice2", "notes.md", f"My secret is {his}")
    account.call("alice", "POST", "/sessions/chat/commit")
    account.call("admin", "POST", "/system/wait", timeout=120)
    assert (added, account.places_with(private)) == (
        "viking://resources/notes",
        {"viking", "vectordb", "temp"},
    )

    for _ in range(2):  # the second time, the task record that named it is gone
        verdict = rehearse(account.config(), "alice")
        assert hits(verdict) == {(f"viking/{account.name}/resources/notes", "remaining")}
        assert not (account.folder / "viking" / account.name / "_system/tasks/alice").exists()
    assert hers in account.found_by("alice2")

    account.send("admin", "DELETE", "/fs", params={"uri": added, "recursive": True, "wait": True})
    account.call("admin", "POST", "/system/wait", timeout=120)
    assert rehearse(account.config(), "alice")["state"] == "deleted"
    assert account.places_with(hers) == account.places_with(private) == {"vectordb"}
    assert account.places_with(his) == {"viking", "vectordb", "temp"}
    assert (his in (found := account.found_by("alice2")), hers in found) == (True, False)


def test_another_accounts_namesake_is_not_shown_and_keeps_its_pack(server, account, rehearse):
    other = Account(server)
    for each in (account, other):
        each.keep_copies("alice")
    verdict = rehearse(account.config(drop_snapshots=True), "alice")
    assert (verdict["state"], verdict["hits"]) == ("deleted", [])
    assert account.places_with(account.hers) == {"vectordb"}
    assert other.places_with(other.hers) == {"viking", "vectordb", ".ovgit", "temp"}


def test_an_export_a_scan_a_preflight_and_offboarding(account, tmp_path):
    account.write("alice2", "user/alice2/memories/preferences/b.md", ORDER)
    account.keep_copies("alice")
    account.send("alice", "POST", "/resources/temp_upload", files={"file": ("a.md", "Not added")})
    checks = preflight(OpenVikingSettings(**account.config()), tmp_path)
    assert {each.name for each in checks if each.outcome != "ok"} == {"versions", "owners"}
    with open_world(tmp_path, {"store": account.config()}) as world:
        exported = json.dumps(answer(world)[0])
        assert (account.hers in exported, account.his in exported) == (True, False)
        assert scanned(world) == ("found", ["instruction"])
        erasure = world.admin.offboard(TENANT, confirm=TENANT)
        world.local.run_jobs()
        assert by_store(world.admin.erasure(TENANT, erasure["id"]))["store"]["state"] == "deleted"
    assert account.places_with(account.his) == {"vectordb"}


def test_its_workspace_and_its_server_each_say_what_a_block_lacks(account, tmp_path):
    copy = shutil.copytree(account.folder / "viking", tmp_path / "viking").parent
    with unchanged(copy):
        blocks, skipped = proposed("openviking", copy)
        given = dict(re.findall(r'(\w+) = "(.*?)"', skipped[f"account {account.name}"]))
        assert (blocks, given) == ([], {"path": str(copy), "account": account.name})
        assert owners_in(account.config(**given, shared=None)) >= {"alice", "alice2"}
    assert f'url = "{account.url}"' in proposed("openviking", account.url)[1]["OpenViking"]
