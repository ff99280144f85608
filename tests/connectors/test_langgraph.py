import json
import re
import sqlite3
import tomllib
from contextlib import closing, nullcontext

import pytest

from stores.contract import Swap
from stores.langgraph import proposal, threads
from tests.connectors import conformance, conformance_snapshots
from tests.connectors.conformance import ORDER, UnderTest, answer, scanned, summary
from tests.connectors.conformance_snapshots import swaps_between
from tests.support import attached_postgresql, langgraph
from tests.support.inspecting import proposed, records_in, unchanged
from tests.support.langgraph import Both, Items, Threads, vector_of
from tests.support.postgresql import new_database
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
        verdict = it.erase("u1", "u1@example_org", "u1@example.org", excluded=["U1"])
        assert summary(verdict) == (it.best, 6, 0)
        assert it.contents() == conformance.as_contents(kept)

    def test_every_spelling_is_erased_and_a_look_alike_is_asked_about(self, it):
        """Those that have no dot."""
        uuid = "3f2b8c1e-7a4d-4e9b-b6c5-0d1e2f3a4b5c"
        it.fill(notes := notes_of(uuid.upper(), "zoe\u0308", "Marta", "bob", each=1))
        verdict = it.erase(uuid, "zo\u00eb", "marta")
        assert summary(verdict) == ("unchecked", 2, 0)
        assert [(each["kind"], each["value"]) for each in verdict["hits"]] == [("owner", "Marta")]
        assert it.contents() == conformance.as_contents(notes[2:])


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
        assert summary(it.erase(*doomed, excluded=["AL_%"])) == ("deleted", 4, 0)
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


def test_what_names_the_subject_but_is_not_mapped_is_never_clean_and_is_left(graph, tmp_path):
    graph.say("chat_anna_1", KNEE)
    graph.say("x1", KNEE, customer="berta")
    graph.say("x2", KNEE, customer_id=7)
    graph.say("x3", "gus")  # too short to be told from other bytes, unless it is decoded
    graph.remember("profiles.cora", KNEE)
    graph.remember("facts", KNEE, user_id="dora")
    graph.remember("memories.bob.edda", KNEE)
    graph.remember("memories.fay@example_org", KNEE)
    before = graph.namespaces(), graph.threads()
    expected = dict.fromkeys(["anna", "berta", "7", "gus", "cora", "dora"], "remaining")
    expected |= dict.fromkeys(["edda", "fay fay@example.org", "g.h"], "unchecked")
    expected |= {"ann ann@example.org": "deleted"}
    with open_world(tmp_path, {"store": graph.config(purge=False)}) as world:
        states = {ids: by_store(world.erase(*ids.split()))["store"]["state"] for ids in expected}
    assert states == expected
    assert (graph.namespaces(), graph.threads()) == before


@on_sqlite
def test_a_wrong_or_missing_mapping_is_never_clean(graph, tmp_path):
    graph.remember("memories.alice", KNEE)
    graph.say("a1", KNEE, user_id="alice", assistant="helper")
    wrong = [{"threads": {"subject": key}} for key in ("user", "assistant")]
    wrong += [{"threads": {"layout": "{subject}"}}, {"threads": ()}, {"namespaces": ()}]
    wrong += [{"namespaces": [each]} for each in ("{subject}", "notes.{subject}")]
    wrong += [{"namespaces": (), "shared_namespaces": ["memories"]}]
    for mapping in [*wrong, {}]:
        with open_world(tmp_path, {"store": graph.config(**mapping)}) as world:
            hits = by_store(world.erase("alice", dry_run=True))["store"]["hits"]
        assert bool(hits) == bool(mapping), mapping


def test_the_proposed_blocks_reach_other_owners_namespaces_and_tables(graph, operator):
    graph.say("a1", KNEE, user_id="alice")
    graph.say("x1", ASTHMA, customer="alice")
    graph.say("alice:2", "Wears glasses for reading")
    graph.remember("profiles.alice", "Was born in the spring")
    graph.sql("CREATE TABLE orders(id int PRIMARY KEY, user_id text)")
    graph.sql("INSERT INTO orders VALUES (1, 'alice'), (2, 'bob')")
    operator.stores["store"] = graph.config()
    operator.erase(dry_run=True)
    planned = operator.found()
    assert (operator.state(), operator.found()) == ("remaining", planned)
    operator.apply()
    operator.erase(dry_run=True)
    assert operator.hits == []
    assert operator.erase() == "complete"
    assert (graph.namespaces(), graph.threads()) == (["memories.bob"], ["b1"])
    assert graph.sql("SELECT user_id FROM orders") == [("bob",)]


@on_sqlite
def test_no_block_is_proposed_that_would_take_another_tenants_threads(graph, operator):
    graph.say("alice:1", KNEE)
    graph.remember("profiles.acme.alice", KNEE)
    mapping = {"namespaces": ["memories.{tenant}.{subject}"], "tenants": [TENANT, "globex"]}
    operator.stores["store"] = graph.config(**mapping, threads={"layout": "{tenant}:{subject}:"})
    operator.erase(dry_run=True)
    assert {hit["place"] for hit in operator.hits} > {"checkpoints"}
    operator.apply()
    [proposed] = (block for name, block in operator.stores.items() if name != "store")
    assert proposed["namespaces"] == ["profiles.{tenant}.{subject}"]


def test_a_part_that_is_not_mapped_blocks_unless_another_block_has_it(graph, operator):
    graph.remember("memories.alice", KNEE)
    graph.say("x1", ASTHMA, user_id="u-1001")
    operator.stores["store"] = graph.config(threads=())
    assert operator.erase() == "incomplete"
    assert operator.found() == {("unreadable", "checkpoints", "unchecked")}
    operator.stores["threads"] = graph.config(namespaces=())
    assert operator.erase("alice", "u-1001") == "complete"
    assert (graph.namespaces(), graph.threads()) == (["memories.bob"], ["b1"])


@pytest.mark.parametrize("thread", ["1", "3f2b8c1e-7a4d-4e9b-b6c5-0d1e2f3a4b5c"])
def test_what_an_erasure_of_checkpoints_alone_left_is_reached_afterwards(graph, operator, thread):
    def rows():
        tables = ["writes"] if graph.best == "purged" else ["checkpoint_writes", "checkpoint_blobs"]
        return {each for t in tables for (each,) in graph.sql(f"SELECT thread_id FROM {t}")}

    graph.remember("memories.bob", None)
    graph.say(thread, KNEE, user_id="alice")
    graph.say("2", ASTHMA, user_id="carol")
    graph.sql("DELETE FROM checkpoints WHERE thread_id = '2'")  # its rows are not the subject's
    fields = {"id": "checkpoint_id", "subject": "metadata.user_id"}
    only = {"kind": "sql", "table": "checkpoints", "fields": fields}
    operator.stores["store"] = graph.config(**only, namespaces=(), threads=())
    assert operator.state() == "remaining"
    assert (graph.threads(), rows()) == (["b1"], {thread, "2", "b1"})
    operator.stores["store"] = graph.config()
    operator.erase(dry_run=True)
    assert (operator.hits, operator.verdicts["store"]["found"]) == ([], 1)
    assert operator.erase() == "complete"
    assert (rows(), KNEE.encode() in graph.decoded()) == ({"2", "b1"}, False)
    assert graph.call("threads")["b1"][1] == [TEA, "Noted"]


@on_sqlite
def test_a_saved_thread_id_that_someone_else_now_has_is_left(graph, operator):
    graph.say("1", KNEE, user_id="alice")
    graph.sql("CREATE TABLE titles AS SELECT '1' AS thread_id, 'On knees' AS title")
    operator.stores["store"] = graph.config()
    assert operator.erase() == "incomplete"
    assert operator.found() == {("key", "titles", "remaining")}
    graph.say("1", ASTHMA, user_id="carol")
    operator.erase()
    assert graph.call("threads")["1"][1] == [ASTHMA, "Noted"]


@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
def test_another_schema_is_searched_unless_it_is_attached(tmp_path, application, url, operator):
    url = new_database(url.rpartition("/")[0])
    graphs = {}
    for tenant in (TENANT, "globex"):
        (tmp_path / tenant).mkdir()
        graphs[tenant] = Both(
            tmp_path / tenant, application, f"{url}?options=-csearch_path%3D{tenant}"
        )
        graphs[tenant].sql(f"CREATE SCHEMA {tenant}")
        graphs[tenant].say(tenant, KNEE, user_id="alice")
    operator.stores["store"] = graphs[TENANT].config(namespaces=())
    assert operator.state() == "remaining"
    assert "globex.checkpoints" in {hit["place"] for hit in operator.hits}
    operator.stores["theirs"] = graphs["globex"].config(namespaces=(), tenants=["globex"])
    assert operator.erase() == "complete"
    assert [each.threads() for each in graphs.values()] == [[], ["globex"]]


@on_sqlite
def test_threads_can_be_owned_by_their_ids_and_shared_items_are_nobodys(graph, erase):
    graph.call("delete_thread", "b1")
    graph.remember("docs.faq", "Refunds take a week, as alice found")
    for thread in ("alice:1", "alice2:1"):
        graph.say(thread, f"{KNEE}, said {thread}")
    config = graph.config(threads={"layout": "{subject}:"}, shared_namespaces=["docs"])
    assert summary(erase(config, "alice")) == ("purged", 1, 0)
    assert (graph.namespaces(), graph.threads()) == (["docs.faq", "memories.bob"], ["alice2:1"])
    assert erase(config, "alice2:1")["state"] == "unchecked"
    graph.remember("docs.faq", "Refunds take a week", author="carol")
    assert summary(erase(config, "carol")) == ("remaining", 0, 1)


@on_sqlite
@pytest.mark.parametrize("layout", ["{subject}", "chat-{subject}"])
def test_a_layout_may_be_a_threads_whole_id(graph, erase, layout):
    graph.call("delete_thread", "b1")
    threads = [layout.format(subject=each) for each in ("alice", "alice2")]
    for thread in threads:
        graph.say(thread, f"{KNEE}, said {thread}.")
    assert summary(erase(graph.config(threads={"layout": layout}), "alice")) == ("purged", 1, 0)
    assert graph.threads() == threads[1:]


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
    graph.sql("CREATE TABLE old_store AS SELECT * FROM store")
    verdict = erase(graph.config(), "alice")
    assert (summary(verdict), "table old_store" in verdict["detail"]) == (("remaining", 1, 1), True)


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


@on_sqlite
def test_an_encrypted_thread_without_an_owner_is_named_as_not_searched(graph, erase):
    graph.say("x1", KNEE, variant="encrypted")
    verdict = erase(graph.config(), "alice")
    assert (verdict["state"], "encrypted or damaged" in verdict["detail"]) == ("deleted", True)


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


class TestDiscovery:
    @pytest.fixture
    def graph(self, tmp_path, application, url):
        return Both(tmp_path, application, url)

    @pytest.fixture
    def init(self, graph, url, run, tmp_path):
        def mappings():
            line = f"init --tenant {TENANT} --from {url or graph.folder} --purge --yes"
            with nullcontext() if url else unchanged(graph.folder):
                status, *output = run(f"{line} --config found.toml")
            assert status == 0, output
            blocks = tomllib.loads((tmp_path / "found.toml").read_text())["stores"].values()
            usual = graph.config().keys() - graph.mapping.keys()
            return [{key: block[key] for key in block.keys() - usual} for block in blocks]

        return mappings

    @pytest.fixture
    def erased(self, run):
        def states(more=""):
            line = f"erase --tenant {TENANT} --subject alice --yes --json --config found.toml"
            found = by_store(json.loads(run(f"{line} {more}")[1])).values()
            return [
                (each["state"], each["detail"]) for each in found if each["kind"] == "langgraph"
            ]

        return states

    @pytest.mark.parametrize(
        ("url", "namespace", "thread", "threads"),
        [
            ("sqlite", "memories.{subject}", "{n}", {"subject": "user_id"}),
            ("sqlite", "{subject}.memories", "{subject}:{n}", {"layout": "{subject}:"}),
            ("sqlite", "shop.users.{subject}", "{subject}", {"layout": "{subject}"}),
            ("postgresql", "{subject}.memories", "{n}", {"subject": "user_id"}),
        ],
        indirect=["url"],
    )
    def test_init_leads_to_a_true_erasure(self, graph, init, erased, namespace, thread, threads):
        def talk(subject, n, remembered, said):
            graph.remember(
                namespace.format(subject=subject) + ".deep" * (n % 2), remembered, str(n)
            )
            named = {"user_id": subject} if "subject" in threads else {}
            graph.say(thread.format(subject=subject, n=n), said, **named)

        talk("alice", 1, KNEE, ASTHMA)
        talk("alice2", 2, TEA, TEA)
        graph.remember("docs", "Opens at nine each day")
        hers = [KNEE.encode(), vector_of(KNEE), ASTHMA.encode()]
        assert [each for each in hers if each in graph.decoded()] == hers

        shared = {"shared_namespaces": ["docs"]}
        assert init() == [{"namespaces": [namespace], "threads": threads, **shared}]
        [(state, detail)] = erased()

        assert state == graph.best, detail
        assert [each for each in hers if each in graph.decoded()] == []
        assert graph.best != "purged" or not re.search(b"alice(?!2)", graph.decoded())
        talk("alice2", 2, "Likes black tea too", "Still here")
        texts = {value["text"] for _, _, value, _ in graph.call("search", query="tea")}
        assert texts == {"Likes black tea too", "Opens at nine each day"}
        [(_, messages)] = graph.call("threads").values()
        assert messages == [TEA, "Noted", "Still here", "Noted"]

    @on_sqlite
    def test_a_single_organisation_is_the_tenant(self, graph, init, erased):
        for subject, text in (("alice", KNEE), ("bob", TEA)):
            graph.remember(f"memories.{subject}", text)
            graph.say(text, text, user_id=subject, org_id="org_1")
        assert init()[1]["tenant_values"] == {TENANT: "org_1"}
        assert [state for state, _ in erased()] == ["purged"] * 2
        assert (graph.namespaces(), graph.threads()) == (["memories.bob"], [TEA])

    @on_sqlite
    def test_another_organisations_alice_stays(self, graph, init, erased):
        for org, text in ((TENANT, KNEE), ("globex", TEA)):
            graph.remember(f"memories.{org}.alice", text)
            graph.say(text, text, user_id="alice", org_id=org)
        threads = {"subject": "user_id", "tenant": "org_id"}
        assert init() == [{"namespaces": ["memories.{tenant}.{subject}"], "threads": threads}]
        assert [state for state, _ in erased()] == ["purged"]
        assert (graph.namespaces(), graph.threads()) == (["memories.globex.alice"], [TEA])

    @on_sqlite
    @pytest.mark.parametrize(("thread", "has_items"), [("f81d4fae", True), ("thread-1", False)])
    def test_threads_that_name_nobody_are_not_called_erased(
        self, graph, init, erased, thread, has_items
    ):
        if has_items:
            graph.remember("memories.alice", KNEE)
        graph.say(thread, ASTHMA)
        assert [each["threads"] for each in init()] == [{"layout": "{subject}"}]
        [(state, detail)] = erased()
        assert (state, "do not seem to be people's" in detail) == ("unchecked", True)
        assert erased(f"--alias {thread}")[0][0] == "purged"
        assert ASTHMA.encode() not in graph.decoded()

    @on_sqlite
    def test_threads_that_the_application_gives_to_users_are_linked(self, graph, init, erased):
        with closing(sqlite3.connect(graph.folder / "app.db")) as db:
            db.executescript(
                "CREATE TABLE threads(id text PRIMARY KEY, user_id text);"
                "INSERT INTO threads VALUES ('thread-1', 'alice'), ('thread-2', 'bob')"
            )
        for subject, thread, text in (("alice", "thread-1", KNEE), ("bob", "thread-2", TEA)):
            graph.remember(f"memories.{subject}", text)
            graph.say(thread, text)
        assert {"threads": {"layout": "{subject}"}, "identifier": "session"} in init()
        assert [state for state, _ in erased()] == ["purged"] * 2
        assert (graph.namespaces(), graph.threads()) == (["memories.bob"], ["thread-2"])

    def test_a_sample_meets_a_rare_namespace_and_a_count_each_thread_once(self, graph, monkeypatch):
        monkeypatch.setattr(proposal, "NAMESPACES_AT_ONCE", 3)
        monkeypatch.setattr(proposal, "MOST_READS", 2)
        monkeypatch.setattr(threads, "FIRST_THREADS", (1, 2))
        graph.call("put", [(["memories", f"o'{n}"], "1", {"text": TEA}) for n in range(9)])
        graph.remember("profiles.bob", TEA)
        graph.call("chat", [({"thread_id": each, "user_id": each}, TEA) for each in "abc"])
        [block], _ = proposed("langgraph", graph.url)
        assert block["namespaces"] == ["memories.{subject}", "profiles.{subject}"]
        assert sorted(each.subject for each in records_in(block))[:4] == ["a", "b", "bob", "c"]
