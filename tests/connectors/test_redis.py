import gzip
import signal
from contextlib import ExitStack

import pytest
import redis
from pydantic import ValidationError

from stores.contract import Person, PurgePending, StoreError
from stores.redis import purge, topology
from stores.redis.node import Node
from stores.redis.settings import RedisSettings
from tests.connectors.conformance import AttachedStore, Requests, answer, scanned, summary
from tests.support.processes import eventually
from tests.support.stores import as_contents, notes_of
from tests.support.valkey import PERSISTENT, Cache, Server
from tests.support.world import TENANT, by_store, open_world

NOTES = notes_of("alice", "bob")
HERS, HIS = NOTES[::2], NOTES[1::2]
ALICE = Person(TENANT, ("alice",))


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:
        yield lambda name, *options: stack.enter_context(Server(tmp_path / name, *options))


@pytest.fixture
def server(start):
    return start("primary", *PERSISTENT)


@pytest.fixture
def store(server):
    return Cache(server).fill(NOTES)


@pytest.fixture
def replica(start, server, store):
    started = start("replica", "--replicaof", "127.0.0.1", server.port, *PERSISTENT)
    eventually(lambda: started.client.info("replication")["master_link_status"] == "up")
    return started


def connector(store, **more):
    return RedisSettings(**store.config(**more)).connector(None)


def preflight(store, **more):
    with (opened := connector(store, **more)).session():
        return {each.name: each.outcome for each in opened.check()}


def delete_her(store):
    with (opened := connector(store)).session():
        opened.delete(ALICE)
    return opened


def as_user(server, *rules):
    server.do("ACL", "SETUSER", "app", "reset", "on", ">hunter2", *rules)
    return server.url.replace("//", "//app:hunter2@")


@pytest.mark.slow
class TestConformance(AttachedStore, Requests):
    @pytest.fixture
    def store(self, server):
        return Cache(server)


def test_keys_of_every_type_and_any_bytes_leave_both_files(server, store, erase):
    key, secret = b"mem:acme:alice:", "her-secret"
    server.do("SET", key + b"\xff\x00\r\n*", secret, "EX", 3600)
    server.do("SET", key, secret)
    server.do("HSET", key + b"hash", "field", secret)
    server.do("RPUSH", key + b"list", secret)
    server.do("SADD", key + b"set", secret)
    server.do("ZADD", key + b"sorted", 1, secret)
    server.do("XADD", key + b"stream", "*", "field", secret)
    server.do("SAVE")
    assert (server.folder / "dump.rdb").read_bytes().count(secret.encode()) == 7
    assert server.files().count(secret.encode()) == 14
    assert summary(erase(store.config(), "alice")) == ("purged", 10, 0)
    assert secret.encode() not in server.files()
    assert b"alice" not in server.files()
    server.stop()
    with server:
        assert store.contents() == as_contents(HIS)


def test_a_scan_gives_the_text_of_every_type_and_leaves_other_namespaces_unread(server):
    key, many = "mem:acme:alice:", [f"line {number}" for number in range(450)]
    server.do("HSET", key + "hash", "content", "Zo\u00eb", "embedding", b"\xff\x00")
    server.do("RPUSH", key + "list", *many)
    server.do("SADD", key + "set", *many)
    server.client.zadd(key + "sorted", dict.fromkeys(many, 1))
    for line in many:
        server.do("XADD", key + "stream", "*", "field", line)
    server.client.mset({"mem:acme:note": "nobody's", key + "binary": b"\xff", "queue:1": "job"})
    with (opened := connector(Cache(server))).session():
        records = {each.id.removeprefix(key): each for each in opened.scan(vectors=False)}
    for name in ("list", "set", "sorted", "stream"):
        assert sorted(records.pop(name).text.splitlines()) == sorted(many)
    assert {name: (r.tenant, r.subject, r.text) for name, r in records.items()} == {
        "hash": (TENANT, "alice", "Zo\u00eb"),
        "binary": (TENANT, "alice", None),
        "mem:acme:note": (TENANT, None, "nobody's"),
    }


def test_the_names_of_fields_are_exported_and_searched(server, tmp_path):
    server.do("HSET", "mem:acme:alice:health", "diabetic", "yes")
    server.do("HSET", "mem:acme:bob:debts", "alice", 30)
    with open_world(tmp_path, {"store": Cache(server).config()}) as world:
        exported, mentions = answer(world)
    assert [(r["text"], r["values"]) for r in exported["records"]] == [("yes", ["diabetic"])]
    assert mentions == 1


def test_an_empty_or_expired_key_is_not_unreadable(server, store, tmp_path, monkeypatch):
    server.do("SET", "mem:acme:bob:empty", "")
    listed = Node.keys
    monkeypatch.setattr(Node, "keys", lambda *given: [*listed(*given), "mem:acme:bob:expired"])
    with open_world(tmp_path, {"store": store.config()}) as world:
        assert scanned(world) == ("clean", [])
        server.do("HSET", "mem:acme:bob:packed", "state", b"\xff")
        assert scanned(world) == ("unchecked", ["unreadable"])


def test_an_export_says_so_if_a_database_with_her_keys_is_not_attached(server, store, tmp_path):
    with redis.Redis.from_url(f"{server.url}/1", protocol=2) as other:
        other.set("mem:acme:alice:more", "More of hers")
    stores = {"store": store.config()}
    with open_world(tmp_path, stores) as world:
        assert "database 1 has records of the subject's" in answer(world)[0]["problem"]
    with open_world(tmp_path, stores | {"third": store.config(url=f"{server.url}/1")}) as world:
        assert answer(world)[0]["problem"] is None


def test_a_tenant_that_would_lie_inside_anothers_subject_is_refused(store):
    with pytest.raises(ValidationError, match="cannot tell acme:eu from a subject of acme"):
        connector(store, tenants=["acme", "acme:eu"])


def test_more_keys_than_one_scan_or_one_delete_takes(server, store):
    server.client.mset({f"mem:acme:{who}:k{n}": "" for who in ("alice", "al") for n in range(6000)})
    delete_her(store)
    assert (server.client.dbsize(), server.client.keys("*alice*")) == (6003, [])


def test_glob_characters_in_the_layout_and_the_subject_are_plain(server):
    keys = [b"c[1]:a?:x", b"c[1]:ab:x", b"c1:a?:x"]
    server.client.mset(dict.fromkeys(keys, ""))
    with (opened := connector(Cache(server), layout="c[1]:{subject}:")).session():
        opened.delete(Person(TENANT, ("a?",)))
    assert sorted(server.client.keys()) == sorted(keys[1:])


def test_without_leave_to_purge_no_file_is_rewritten(store, erase):
    verdict = erase(store.config(purge=False), "alice")
    assert (summary(verdict), "append-only file" in verdict["detail"]) == (("deleted", 3, 0), True)
    assert (store.contents(), store.traces(NOTES)) == (as_contents(HIS), NOTES)


def test_a_subject_that_holds_the_separator_touches_nothing(store, erase):
    verdict = erase(store.config(), "bob:")
    assert (verdict["state"], "nothing was touched" in verdict["detail"]) == ("unchecked", True)
    assert store.contents() == as_contents(NOTES)


def test_a_wrong_layout_or_database_is_never_taken_for_a_clean_store(server, store, tmp_path):
    layouts = ["mem:{subject}:", "{tenant}:{subject}:", "mem:{subject}:{tenant}:"]
    layouts += ["mem/{tenant}/{subject}/", "m:{tenant}:{subject}:", "mem:{tenant}:{subject}:x:"]
    wrong = [*({"layout": each} for each in layouts), {"url": f"{server.url}/5"}]
    for number, each in enumerate(wrong):
        (folder := tmp_path / str(number)).mkdir()
        with open_world(folder, {"store": store.config(**each)}) as world:
            for dry_run in (True, False):
                verdict = by_store(world.erase("alice", dry_run=dry_run))["store"]
                assert verdict["state"] in ("unchecked", "remaining")

    assert store.contents() == as_contents(NOTES)


def test_a_key_that_is_her_prefix_without_the_separator_is_noticed(server, store, erase):
    server.client.hset("mem:acme:alice", "name", "Alice")
    assert summary(erase(store.config(), "alice")) == ("remaining", 3, 1)
    assert server.client.keys("*alice*") == [b"mem:acme:alice"]


def test_her_keys_in_another_database_remain_until_it_is_attached(server, store, erase, tmp_path):
    with redis.Redis(port=server.port, host="127.0.0.1", db=3) as other:
        other.set("mem:acme:alice:1", "copy")
        verdict = erase(store.config(), "alice")
        assert (summary(verdict), "database 3" in verdict["detail"]) == (("remaining", 3, 1), True)
        assert other.dbsize() == 1
        both = {"store": store.config(), "third": store.config(url=f"{server.url}/3")}
        with open_world(tmp_path, both) as world:
            assert (world.erase("alice")["status"], other.dbsize()) == ("complete", 0)


def test_a_key_that_a_scan_misses_is_found_by_its_saved_id(store, monkeypatch):
    with (opened := connector(store)).session():
        saved = [record.id for record in opened.find(ALICE)]
        monkeypatch.setattr(Node, "keys", lambda *_: iter(()))
        reading = opened.verify(ALICE, [*saved, "mem:acme:alice:gone"])
    assert (reading.by_owner, [each.id for each in reading.by_id]) == ([], saved)


@pytest.mark.slow
class TestAccess:
    @pytest.mark.parametrize(
        ("rules", "state"),
        [
            (["+@all", "~mem:acme:bob:*"], "remaining"),
            (["+@all", "%R~*"], "remaining"),
            (["+@all", "~*", "-scan"], "unchecked"),
            (["+@all", "~*", "-info"], "unchecked"),
            (["off"], "unchecked"),
        ],
    )
    def test_a_user_that_cannot_see_or_delete_is_reported(self, server, store, erase, rules, state):
        verdict = erase(store.config(url=as_user(server, *rules)), "alice")
        assert (verdict["state"], store.contents()) == (state, as_contents(NOTES))
        assert "hunter2" not in verdict["detail"]
        assert "alice" not in verdict["detail"]

    def test_the_documented_permissions_are_enough(self, server, store, erase):
        rules = "%R~* ~mem:acme:* +@read +info +unlink +select +config|get +bgsave +bgrewriteaof"
        url = as_user(server, *rules.split(), "+slowlog|reset", "+commandlog|reset")
        assert summary(erase(store.config(url=url), "alice")) == ("purged", 3, 0)
        assert store.traces(NOTES) == HIS

    def test_a_scan_that_hides_forbidden_keys_is_no_proof(self, server, store, erase, monkeypatch):
        scan = Node.keys
        monkeypatch.setattr(Node, "keys", lambda *both: (k for k in scan(*both) if "bob" in k))
        verdict = erase(store.config(url=as_user(server, "+@all", "~mem:acme:bob:*")), "alice")
        assert (verdict["state"], "ACL" in verdict["detail"]) == ("unchecked", True)

    @pytest.mark.parametrize("command", ["config", "bgsave", "bgrewriteaof", "slowlog"])
    def test_a_purge_that_is_partly_refused_is_deleted(self, server, store, erase, command):
        verdict = erase(store.config(url=as_user(server, "+@all", "~*", f"-{command}")), "alice")
        assert (verdict["state"], "refused" in verdict["detail"]) == ("deleted", True)


def test_a_preflight_tries_its_rights_and_starts_no_rewrite(server, store):
    assert set(preflight(store, url=as_user(server, "+@all", "~mem:acme:*")).values()) == {"ok"}
    assert preflight(store, url=as_user(server, "+@all", "%R~*"))["delete"] == "failed"
    assert preflight(store, url=as_user(server, "+@all", "~*", "-bgsave"))["purge"] == "failed"
    assert preflight(store, purge=False)["purge"] == "warning"
    assert server.client.info("persistence")["aof_rewrites"] == 0


@pytest.mark.slow
class TestReplicas:
    def test_a_replica_is_not_a_store(self, store, replica, erase):
        verdict = erase(store.config(url=replica.url), "carol")
        assert (verdict["state"], "replica" in verdict["detail"]) == ("unchecked", True)

    def test_the_delete_reaches_a_replica_whose_files_are_named(self, store, replica, erase):
        assert (replica.client.dbsize(), preflight(store)["replicas"]) == (6, "warning")
        verdict = erase(store.config(), "alice")
        assert (verdict["state"], "replicas (1)" in verdict["detail"]) == ("deleted", True)
        assert (Cache(replica).contents(), store.traces(HERS)) == (as_contents(HIS), [])

    def test_a_replica_that_does_not_follow_is_unchecked(self, store, replica, erase, monkeypatch):
        monkeypatch.setattr(topology, "REPLICA_PATIENCE_SECONDS", 0.2)
        replica.process.send_signal(signal.SIGSTOP)
        verdict = erase(store.config(), "alice")
        assert (verdict["state"], "replica" in verdict["detail"]) == ("unchecked", True)


class TestPurge:
    @pytest.mark.slow
    @pytest.mark.parametrize("command", ["BGSAVE", "BGREWRITEAOF"])
    def test_a_rewrite_that_began_before_the_delete_does_not_count(self, server, store, command):
        server.client.config_set("rdb-key-save-delay", 100_000)
        server.do(command)
        assert delete_her(store).purge() == []
        assert store.traces(NOTES) == HIS

    @pytest.mark.slow
    def test_a_long_rewrite_is_pending_and_a_later_call_outlasts_it(
        self, server, store, monkeypatch
    ):
        server.client.config_set("rdb-key-save-delay", 400_000, "appendonly", "no")
        monkeypatch.setattr(purge, "PATIENCE_SECONDS", 0.2)
        with pytest.raises(PurgePending):
            delete_her(store).purge()
        eventually(server.is_idle)
        connector(store).purge()
        assert b"alice" not in (server.folder / "dump.rdb").read_bytes()

    def test_a_rewrite_that_fails_is_named(self, server, store):
        opened = delete_her(store)
        (server.folder / "dump.rdb").unlink()
        (server.folder / "dump.rdb/in-the-way").mkdir(parents=True)
        assert opened.purge() == ["the RDB snapshot, whose rewrite failed"]

    @pytest.mark.parametrize("appendonly", ["no", "yes"])
    def test_no_file_is_created_that_the_server_did_not_keep(self, start, appendonly):
        server = start("bare", "--save", "", "--appendonly", appendonly)
        store = Cache(server).fill(NOTES)
        before = list(server.folder.iterdir())
        assert delete_her(store).purge() == []
        assert (list(server.folder.iterdir()), store.traces(HERS)) == (before, [])

    @pytest.mark.parametrize("restarted", [False, True])
    def test_a_snapshot_made_by_hand_is_rewritten(self, start, restarted):
        server = start("bare", "--save", "", "--rdbcompression", "no")
        store = Cache(server).fill(NOTES)
        server.do("SAVE")
        if restarted:
            server.stop()
            server.__enter__()
        assert store.traces(NOTES) == NOTES
        assert (delete_her(store).purge(), store.traces(NOTES)) == ([], HIS)

    @pytest.mark.parametrize("off", [("--appendonly", "no"), ("--save", "")])
    def test_a_file_that_the_server_no_longer_uses_is_named(self, server, store, start, off):
        server.stop()
        store = Cache(again := start("primary", *PERSISTENT, *off))
        again.client.config_set(off[0][2:], off[1])
        (unreached,) = delete_her(store).purge()
        assert ("turned off" in unreached, store.traces(HERS)) == (True, HERS)

    def test_the_logs_of_slow_and_large_commands_are_emptied(self, server, store):
        def logs():
            kinds = ("SLOW", "LARGE-REQUEST", "LARGE-REPLY")
            return ["alice" in str(server.do("COMMANDLOG", "GET", -1, kind)) for kind in kinds]

        for limit in ("execution-slower", "request-larger", "reply-larger"):
            server.client.config_set(f"commandlog-{limit}-than", 0)
        store.fill(HERS)
        assert logs() == [True] * 3
        delete_her(store).purge()
        assert logs() == [False] * 3


class TestSettings:
    def test_a_proposal_has_a_layout_for_each_namespace(self, server, store):
        store.fill(notes_of(("globex", "carol")))
        server.client.mset({"chat:user:7:a": "", "chat:user:8:a": "", "lock:1": "", "plain": ""})
        url = as_user(server, "+@all", "~*") + "/0"
        proposed = RedisSettings.propose(url, None)
        layouts = ["chat:user:{subject}:", "mem:{tenant}:{subject}:"]
        assert proposed == [{"url": url, "layout": each} for each in layouts]

    @pytest.mark.parametrize("url", ["host:6379", "redis://:hunter2@host/one", "redis://:a/b@host"])
    def test_a_url_that_would_be_misread_is_refused(self, url):
        with pytest.raises(ValidationError, match="must be a URL"):
            RedisSettings(kind="redis", url=url, layout="{subject}:", tenants=[TENANT])

    def test_a_unix_socket_and_options_in_the_url_work(self, start, tmp_path_factory):
        path = tmp_path_factory.mktemp("s") / "s"
        store = Cache(start("local", "--unixsocket", path)).fill(NOTES)
        opened = connector(store, url=f"unix://{path}?db=0&decode_responses=true")
        with opened.session():
            assert len(opened.find(ALICE)) == 3

    def test_a_missing_client_names_the_extra(self, store, monkeypatch):
        monkeypatch.setattr("stores.settings.find_spec", lambda _: None)
        with pytest.raises(StoreError, match=r"memwarden\[redis\]"):
            connector(store)


@pytest.mark.parametrize(
    "command",
    [
        ("ZADD", "online", 1, "alice", 2, "bob"),
        ("SADD", "online", "alice", *(f"guest{n}" for n in range(100))),
        ("HSET", "online", "alice", "today"),
        ("RPUSH", "online", '{"user_id": "alice"}'),
        ("XADD", "online", "*", "user", "alice"),
        ("SET", "online", gzip.compress(b'["bob", "alice"]')),
        ("SET", "online", b" " * 100_000 + b'["alice"]'),
    ],
    ids=["sorted set", "large set", "hash", "list", "stream", "compressed", "large string"],
)
def test_the_subject_in_a_shared_key_remains(server, store, erase, command):
    server.client.execute_command(*command)
    verdict = erase(store.config(), "alice")
    assert (verdict["state"], [hit["place"] for hit in verdict["hits"]]) == (
        "remaining",
        ["online"],
    )
    assert server.client.exists("online")


def test_a_number_in_a_shared_key_counts_only_if_the_keys_name_ties_it(server, store, erase):
    server.client.sadd("stats:online_users", 7, 8)
    server.client.sadd("stats:sizes", 7, 8)
    assert {hit["place"] for hit in erase(store.config(), "7")["hits"]} - {""} == {
        "stats:online_users"
    }


def test_a_whole_key_is_erased_and_no_key_that_starts_with_it(server, store, erase):
    keys = [b"history:al", b"history:al2", b"history:al:chat1"]
    for key in keys:
        server.client.rpush(key, "Hello")
    config = store.config(layout="history:{subject}")
    verdict = erase(config, "al")
    assert (summary(verdict), verdict["hits"][0]["value"]) == (("unchecked", 1, 0), "al:chat1")
    assert summary(erase(config, "al", "al:chat1")) == ("purged", 2, 0)
    assert server.client.keys("history:*") == [b"history:al2"]
