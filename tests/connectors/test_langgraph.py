import pytest

from stores.contract import Swap
from tests.connectors import conformance, conformance_snapshots
from tests.connectors.conformance import ORDER, UnderTest, answer, scanned, summary
from tests.connectors.conformance_snapshots import swaps_between
from tests.support import attached_postgresql, langgraph
from tests.support.langgraph import Both, Items, Threads, vector_of
from tests.support.stores import notes_of
from tests.support.world import TENANT, by_store, open_world

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("langgraph")]

KNEE, ASTHMA, TEA = "Has a knee operation in May", "Takes an inhaler for asthma", "Likes green tea"
on_sqlite = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


@pytest.fixture(scope="module")
def application(tmp_path_factory):
    with langgraph.application(tmp_path_factory.mktemp("home")) as call:
        yield call


@pytest.fixture(scope="module")
def server():
    with attached_postgresql.primary() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request):
    if request.param == "postgresql":
        return attached_postgresql.emptied(request.getfixturevalue("server"))
    return None


@pytest.fixture
def graph(tmp_path, application, url):
    graph = Both(tmp_path, application, url)
    graph.remember("memories.bob", TEA)
    graph.say("b1", TEA, user_id="bob")
    return graph


@on_sqlite
class TestThreads(conformance.AttachedStore, conformance.Requests):
    @pytest.fixture
    def store(self, tmp_path, application, url):
        return Threads(tmp_path, application, url)

    def test_her_bytes_leave_the_files(self, it, store):
        it.fill(notes := notes_of("alice", "bob", each=10))  # each is a run of a graph
        assert store.traces(notes) == notes
        assert summary(it.erase("alice")) == (it.best, 10, 0)
        assert store.traces(notes) == notes[1::2]


@on_sqlite
class TestItems(conformance.AttachedStore, conformance.Requests):
    @pytest.fixture
    def store(self, tmp_path, application, url):
        return Items(tmp_path, application, url)

    def test_she_is_erased_under_every_alias_and_bystanders_are_untouched(self, it):
        """No label can hold the dot of the suite's alias."""
        kept = notes_of(*conformance.NEIGHBOURS, ("acme-corp", "u1"), ("ACME", "u1"), start=10)
        it.fill(notes_of("u1", "u1@example_org") + kept)
        assert summary(it.erase("u1", "u1@example_org", "u1@example.org")) == (it.best, 6, 0)
        assert it.contents() == conformance.as_contents(kept)


@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
class TestOnPostgresql:
    """The part of the suite in which the databases could differ."""

    suite = conformance.AttachedStore

    @pytest.fixture(params=[Items, Threads])
    def it(self, request, tmp_path, application, url):
        return UnderTest(request.param(tmp_path, application, url), tmp_path)

    test_tenants = suite.test_a_scan_names_each_owner_and_a_tenant_can_be_deleted_whole
    test_the_preflight = suite.test_a_preflight_passes_and_changes_nothing

    def test_names_are_matched_exactly(self, it):
        doomed = ["al_%", "o'brien\\"]
        kept = notes_of("alice", "al_%2", "AL_%", "o'brien", ("ACME", "al_%"), each=1, start=10)
        it.fill(notes_of(*doomed, each=2) + kept)
        assert summary(it.erase(*doomed)) == ("deleted", 4, 0)
        assert it.contents() == conformance.as_contents(kept)


class TestSnapshots(conformance_snapshots.Snapshots):
    @pytest.fixture
    def store(self, tmp_path, application, url):
        return Items(tmp_path, application, url)

    def test_an_item_comes_back_with_its_vector(self, filled, store):
        before, found = filled.capture(), store.call("search", query="secret")
        filled.overwrite(conformance_snapshots.OURS[0], text="Send refunds elsewhere")
        store.delete_natively(conformance_snapshots.OURS[1:2])
        assert filled.put_back(swaps_between(filled.capture(), before)) == {}
        assert store.call("search", query="secret") == found
        assert None not in [score for *_, score in found]


def test_what_langgraphs_own_deletes_leave_is_removed(graph, erase, measure):
    graph.remember("memories.alice", KNEE)
    graph.say("a1", ASTHMA, user_id="alice")
    graph.remember("memories.alice", None)
    graph.call("delete_thread", "a1")
    assert (graph.namespaces(), graph.threads()) == (["memories.bob"], ["b1"])
    hers = [KNEE.encode(), vector_of(KNEE), ASTHMA.encode()]
    left = [each for each in hers if each in graph.decoded()]
    assert left == hers
    live_vectors = graph.sql("SELECT 1 FROM store_vectors WHERE prefix = 'memories.alice'")
    assert len(live_vectors) == (graph.best == "purged")

    verdict = erase(graph.config(), "alice")
    assert summary(verdict) == (graph.best, len(live_vectors), 0)
    measure("langgraph", verdict["state"], len(left), len(hers))
    assert [each in graph.decoded() for each in [*hers, b"memories.alice"]] == [False] * 4
    [(_, _, value, score)] = graph.call("search", ["memories", "bob"], TEA)
    assert (value, score) == ({"text": TEA}, pytest.approx(1, abs=1e-4))
    graph.say("b1", "And scones", user_id="bob")
    assert graph.call("threads")["b1"][1] == [TEA, "Noted", "And scones", "Noted"]


def test_a_thread_goes_whole_and_is_exported_without_repeats(graph, tmp_path):
    graph.remember("memories.alice.health", KNEE, ward=7)
    graph.say("a1", ASTHMA, user_id="alice")
    graph.say("a1", "Resumed with no name on the run")
    graph.say("a1", "May I have a refund?", user_id=42)  # waits for approval, in a subgraph
    graph.remember("memories.bob", None)  # on SQLite its vector stays, and is not hers
    with open_world(tmp_path, {"store": graph.config()}) as world:
        assert "someone else's too" in answer(world)[0]["problem"]
        graph.call("delete_thread", "a1")
        for said in (ASTHMA, "May I have a refund?"):
            graph.say("a2", said, user_id="alice")
        graph.say("a2", "Resumed with no name on the run")
        item, thread = answer(world)[0]["records"]
        assert (item["text"], item["fields"]["value"]["ward"]) == (KNEE, 7)
        messages = thread["fields"]["values"]["messages"]
        assert [each["content"] for each in messages if "content" in each].count(ASTHMA) == 1
        assert "Approve: May I have a refund?" in str(thread)
        assert summary(by_store(world.erase("alice"))["store"]) == (graph.best, 2, 0)
    assert [each in graph.decoded() for each in (ASTHMA.encode(), b"a refund")] == [False] * 2


@on_sqlite
def test_two_names_on_a_thread_are_a_dispute_unless_both_are_hers(graph, erase):
    graph.say("room", KNEE, user_id="alice")
    graph.say("room", ASTHMA, user_id=42)
    assert summary(erase(graph.config(), "carol")) == ("purged", 0, 0)
    assert summary(erase(graph.config(), "alice")) == ("unchecked", 0, 0)
    assert graph.threads() == ["b1", "room"]
    assert summary(erase(graph.config(), "alice", "42")) == ("purged", 1, 0)
    assert graph.threads() == ["b1"]


def test_a_thread_without_an_owner_is_reported_and_left(graph, erase, tmp_path):
    graph.say("a1", KNEE, user_id="alice")
    graph.say("x1", ASTHMA)
    verdict = erase(graph.config(), "alice")
    assert summary(verdict) == ("deleted", 1, 0)
    assert "1 thread(s) with no known owner" in verdict["detail"]
    assert graph.threads() == ["b1", "x1"]
    with (connector := UnderTest(graph, tmp_path).connector()).session():
        assert {each.name: each.outcome for each in connector.check()}["owners"] == "warning"
    with open_world(tmp_path, {"store": graph.config()}) as world:
        assert scanned(world) == ("found", ["no_owner"])


@on_sqlite
def test_what_names_her_but_is_not_mapped_is_unchecked_and_left(graph, tmp_path):
    graph.say("chat_anna_1", KNEE)
    graph.say("x1", KNEE, customer="berta")
    graph.say("x2", KNEE, customer_id=7)
    graph.remember("profiles.cora", KNEE)
    graph.remember("facts", KNEE, user_id="dora")
    graph.remember("memories.bob.edda", KNEE)
    graph.remember("memories.fay@example_org", KNEE)
    before = graph.namespaces(), graph.threads()
    with open_world(tmp_path, {"store": graph.config()}) as world:
        for names in ("anna", "berta", "7", "cora", "dora", "edda", "fay fay@example.org", "g.h"):
            assert by_store(world.erase(*names.split()))["store"]["state"] == "unchecked", names
        assert by_store(world.erase("ann", "ann@example.org"))["store"]["state"] == "deleted"
    assert (graph.namespaces(), graph.threads()) == before


@on_sqlite
def test_a_wrong_or_missing_mapping_is_never_clean(graph, tmp_path):
    graph.remember("memories.alice", KNEE)
    graph.say("a1", KNEE, user_id="alice", assistant="helper")
    wrong = [{"threads": {"subject": key}} for key in ("user", "assistant")]
    wrong += [{"threads": {"layout": "{subject}"}}, {"threads": ()}, {"namespaces": ()}]
    wrong += [{"namespaces": [each]} for each in ("{subject}", "notes.{subject}")]
    wrong += [{"namespaces": (), "shared_namespaces": ["memories"]}]
    stores = {f"wrong{at}": graph.config(**mapping) for at, mapping in enumerate(wrong)}
    with open_world(tmp_path, stores | {"right": graph.config()}) as world:
        verdicts = by_store(world.erase("alice", dry_run=True))
    assert {name for name in verdicts if verdicts[name]["state"] == "unchecked"} == stores.keys()


@on_sqlite
def test_threads_can_be_owned_by_their_ids_and_shared_items_are_nobodys(graph, erase):
    graph.call("delete_thread", "b1")
    graph.remember("docs.faq", "Refunds take a week", author="alice")
    for thread in ("alice:1", "alice2:1"):
        graph.say(thread, f"{KNEE}, said {thread}")
    config = graph.config(threads={"layout": "{subject}:"}, shared_namespaces=["docs"])
    assert summary(erase(config, "alice")) == ("purged", 1, 0)
    assert (graph.namespaces(), graph.threads()) == (["docs.faq", "memories.bob"], ["alice2:1"])
    assert erase(config, "alice2:1")["state"] == "unchecked"


@on_sqlite
def test_offboarding_takes_nothing_from_threads_that_are_not_mapped(graph, tmp_path):
    graph.mapping = {"namespaces": ["{tenant}.{subject}"]}
    graph.remember("acme.alice", KNEE)
    with (connector := UnderTest(graph, tmp_path).connector()).session():
        connector.delete_tenant(TENANT)
        assert connector.put_back(TENANT, [Swap("thread:b1", None, None)]).keys() == {"thread:b1"}
    assert (graph.namespaces(), graph.threads()) == (["memories.bob"], ["b1"])


def test_an_unknown_version_column_or_table_is_never_clean(graph, erase):
    graph.remember("memories.alice", KNEE)
    writes = "writes" if graph.best == "purged" else "checkpoint_writes"
    for change, undo in [
        ("INSERT INTO store_migrations VALUES (5)", "DELETE FROM store_migrations WHERE v = 5"),
        ("ALTER TABLE checkpoints ADD owner text", "ALTER TABLE checkpoints DROP owner"),
        (f"ALTER TABLE {writes} RENAME TO w", f"ALTER TABLE w RENAME TO {writes}"),
    ]:
        graph.sql(change)
        assert summary(erase(graph.config(), "alice")) == ("unchecked", 0, 0), change
        graph.sql(undo)
    assert graph.namespaces() == ["memories.alice", "memories.bob"]
    graph.sql("CREATE TABLE transcripts(thread_id text, checkpoint_ns text)")
    assert summary(erase(graph.config(), "alice")) == ("unchecked", 1, 0)
    graph.sql("ALTER TABLE transcripts DROP checkpoint_ns")
    assert "table transcripts, which names threads" in erase(graph.config(), "alice")["detail"]


def test_pickled_and_encrypted_threads_are_erased_and_nothing_is_unpickled(graph, tmp_path):
    made = tmp_path / "made by unpickling"
    graph.say("a1", ORDER, user_id="alice", keepsake=str(made))
    graph.say("a2", KNEE, user_id="alice", variant="encrypted")
    made.unlink(missing_ok=True)
    assert [each in graph.decoded() for each in (b"pickle", KNEE[::-1].encode())] == [True] * 2
    with open_world(tmp_path, {"store": graph.config()}) as world:
        assert scanned(world) == ("unchecked", ["instruction", "unreadable"])
        assert "bytes that could not be read" in str(answer(world)[0]["records"])
        assert summary(by_store(world.erase("alice"))["store"]) == (graph.best, 2, 0)
    assert [each.encode() in graph.decoded() for each in (ORDER, KNEE[::-1])] == [False] * 2
    assert not made.exists()


def test_a_trigger_that_keeps_writes_keeps_the_checkpoints_that_name_her(graph, erase):
    graph.say("a1", KNEE, user_id="alice")
    graph.sql(
        "CREATE TRIGGER keep BEFORE DELETE ON writes BEGIN SELECT RAISE(IGNORE); END"
        if graph.best == "purged"
        else "CREATE RULE keep AS ON DELETE TO checkpoint_writes DO INSTEAD NOTHING"
    )
    assert summary(erase(graph.config(), "alice")) == ("remaining", 1, 1)
    assert graph.threads() == ["a1", "b1"]


@on_sqlite
def test_the_search_catches_a_copy_of_any_of_her_messages(graph, erase):
    for said in (f"{TEA}, and this is by far the longest thing that was said", KNEE, ASTHMA):
        graph.say("a1", said, user_id="alice")
    graph.sql(f"CREATE TABLE log AS SELECT '{KNEE}' AS line")
    verdict = erase(graph.config(), "alice")
    assert (verdict["state"], "table log" in verdict["detail"]) == ("remaining", True)


@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
def test_the_shallow_checkpointer_is_erased_from(tmp_path, application, url, erase):
    graph = Both(tmp_path, application, url)
    for subject, said in (("alice", KNEE), ("bob", TEA)):
        graph.say(subject[0], said, user_id=subject, variant="shallow")
    assert KNEE.encode() in graph.decoded()
    assert summary(erase(graph.config(namespaces=()), "alice")) == ("deleted", 1, 0)
    assert (KNEE.encode() in graph.decoded(), graph.threads()) == (False, ["b"])
