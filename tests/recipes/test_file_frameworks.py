"""Each recipe on files on its real framework, from `init` to a verified erasure."""

import json
import re
import tomllib

import pytest

from tests.connectors.conformance import answer, scanned
from tests.support import layers
from tests.support.world import TENANT, open_world

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("file-frameworks")]

OWN = ["Has a knee operation in May", "Takes an inhaler on board"]
TURNS = [("alice", OWN[0]), ("alice2", "Likes tea"), ("bob", "Swims on Sundays"), ("alice", OWN[1])]
HERS = re.compile("|".join([r"alice(?!2)", *OWN]).encode())
APPLICATIONS = {
    "strands": ("strands", {}),
    "strands-snapshots": ("strands", {"snapshots": True}),
    "langchain-file-history": ("history", {}),
    "llamaindex-chat-store": ("chats", {}),
    "llamaindex-index": ("index", {"key": "customer_id"}),
}


@pytest.fixture(scope="module")
def frameworks(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with layers.client("frameworks", "file_frameworks_app.py", home, isolated=True) as call:
        yield call


@pytest.fixture
def app(tmp_path):
    (tmp_path / "app").mkdir()
    return tmp_path / "app"


def content(folder):
    """Every name and every byte."""
    paths = sorted(folder.rglob("*"))
    return b"\n".join(
        bytes(each.relative_to(folder)) + b"\n" + (each.read_bytes() if each.is_file() else b"")
        for each in paths
    )


def attached(run, app):
    """The one block that `init` writes."""
    before = content(app)
    status, _, errors = run(f"init --tenant {TENANT} --from app --purge --yes --config found.toml")
    assert (status, content(app)) == (0, before), errors
    [block] = tomllib.loads((app.parent / "found.toml").read_text())["stores"].values()
    return block


def erased(run, subject):
    line = f"erase --tenant {TENANT} --subject {subject} --yes --json --config found.toml"
    erasure = json.loads(run(line)[1])
    [verdict] = [each for each in erasure["stores"] if each["name"] != "ledger"]
    return erasure["status"], verdict


@pytest.mark.parametrize("recipe", APPLICATIONS)
def test_no_byte_of_her_stays_and_a_bystander_is_served(frameworks, run, app, recipe):
    name, options = APPLICATIONS[recipe]
    frameworks(f"{name}_store", str(app), TURNS, **options)
    assert set(HERS.findall(content(app))) == {b"alice", *map(str.encode, OWN)}
    block = attached(run, app)
    assert block["recipe"] == recipe
    (desk := app.parent / "desk").mkdir()
    with open_world(desk, {"store": {**block, "path": str(app.parent / block["path"])}}) as world:
        assert all(each in json.dumps(answer(world)[0]) for each in OWN)
        assert scanned(world) == ("clean", [])

    status, verdict = erased(run, "alice")

    assert (status, verdict["state"]) == ("complete", "purged"), verdict
    assert not HERS.search(content(app))
    frameworks(f"{name}_store", str(app), [("alice2", "Is back")], **options)
    read = frameworks(f"{name}_read", str(app), "alice2", **options)
    assert sorted(read) == ["Is back", "Likes tea"]


def test_no_id_of_her_nodes_or_documents_stays_in_an_index(frameworks, run, app):
    def ids():
        return set(re.findall(rb"[0-9a-f-]{36}|[0-9a-f]{64}", content(app)))

    frameworks("index_store", str(app), TURNS[1:3], "user_id")
    others, before = ids(), content(app)
    frameworks("index_store", str(app), TURNS[::3], "user_id")
    assert ids() > others
    attached(run, app)
    assert erased(run, "alice")[0] == "complete"
    assert content(app) == before


def test_her_keywords_and_summaries_go_from_their_indexes(frameworks, run, app):
    frameworks("other_indexes_store", str(app), TURNS)
    attached(run, app)
    assert erased(run, "alice")[0] == "complete"
    assert not re.search(rb"alice(?!2)|knee|inhaler", content(app))
    assert frameworks("other_indexes_read", str(app)) == [["alice2", "bob"]] * 2


def test_a_faiss_index_is_remaining_until_the_application_has_deleted_her(frameworks, run, app):
    frameworks("faiss_store", str(app), TURNS)
    before = content(app)
    assert attached(run, app)["watch_only"]
    assert erased(run, "carol")[0] == "complete"
    for subject in ("alice", "bob"):
        status, verdict = erased(run, subject)
        assert (status, verdict["state"]) == ("incomplete", "remaining")
        assert "save_local" in verdict["detail"]
    assert content(app) == before
    frameworks("faiss_delete", str(app), "alice")
    assert erased(run, "alice")[0] == "complete"
    assert not HERS.search(content(app))
