"""Databases whose mapping is partial, as real applications' are."""

import json

import pytest

from tests.support.world import TENANT

NOTES = """
    CREATE TABLE notes(id integer PRIMARY KEY, user_id text, body text);
    INSERT INTO notes VALUES (1, 'alice', 'Her dentist is on Harbour Road'),
        (2, 'bob', 'His bicycle needs a new chain');
"""
THREADS = """
    CREATE TABLE runs(id integer PRIMARY KEY, thread_id text, user_id text);
    CREATE TABLE blobs(thread_id text, content text);
    INSERT INTO runs VALUES (1, 't1', 'alice'), (2, 't2', 'bob');
    INSERT INTO blobs VALUES ('t1', 'hers'), ('t1', 'hers too'), ('t2', 'his');
"""
UUID = "3f2b8c1e-7a4d-4e9b-b6c5-0d1e2f3a4b5c"


def sessions(db, *owners):
    rows = ", ".join(f"({n}, '{owner}')" for n, owner in enumerate(owners))
    db.run(f"CREATE TABLE chat(id integer PRIMARY KEY, sid text); INSERT INTO chat VALUES {rows}")
    return db.store("chat", "sid")


@pytest.mark.parametrize(
    ("subject", "hers", "others"),
    [
        ("alice", ["alice:chat1", "alice:my chat"], ["alice2:chat1", "bob:chat1"]),
        ("al@example.com", ["al@example.com:conv1"], ["sal@example.com:conv1"]),
        ("alice", ["user_alice"], ["user_alice2", "user_bob"]),
        ("7", ["7|a", "7|b"], ["17|a", "70|b"]),
    ],
)
def test_a_composite_owner_is_asked_about_until_a_layout_reaches_it(
    db, operator, subject, hers, others
):
    operator.stores["store"] = sessions(db, *hers, *others)
    assert operator.state(subject) == "unchecked"
    assert operator.found() == {("owner", each, "unchecked") for each in hers}
    assert db.column("SELECT sid FROM chat") == sorted(hers + others)
    operator.apply()
    assert [*operator.stores] == ["store"]
    assert operator.state(subject) == db.clean
    assert db.column("SELECT sid FROM chat") == sorted(others)


def test_where_only_some_owners_are_composite_a_second_store_reaches_them(db, operator):
    operator.stores["store"] = sessions(db, "alice", "alice:chat1", "bob", "bob:chat1")
    operator.erase(dry_run=True)
    operator.apply()
    assert (operator.erase(dry_run=True), operator.hits) == ("planned", [])
    assert operator.erase() == "complete"
    assert db.column("SELECT sid FROM chat") == ["bob", "bob:chat1"]


def test_a_layout_takes_no_owner_that_is_held(db, operator):
    operator.stores["store"] = sessions(db, "alice:1", "alice:2", "bob:1") | {
        "layout": "{subject}:"
    }
    with operator.world() as world:
        hold = world.hold(subject="alice:1")
    operator.erase(dry_run=True)
    assert "delete 1 record. It would keep 1 record" in operator.verdicts["store"]["detail"]
    assert operator.erase() == "held"
    assert db.column("SELECT sid FROM chat") == ["alice:1", "bob:1"]
    with operator.world() as world:
        world.release_hold(hold)
    assert db.column("SELECT sid FROM chat") == ["bob:1"]


def test_a_held_record_stays_where_its_id_is_its_subject(db, operator):
    db.run("""CREATE TABLE profiles(user_id text PRIMARY KEY, source text);
        INSERT INTO profiles VALUES ('alice', 'chat'), ('alice-old', 'mail'), ('bob', 'chat')""")
    operator.stores["store"] = db.store("profiles", id="user_id", fields={"source": "source"})
    with operator.world() as world:
        world.hold(source="mail")
    assert operator.erase("alice", "alice-old") == "held"
    assert db.column("SELECT user_id FROM profiles") == ["alice-old", "bob"]


def test_a_spelling_that_is_held_stops_the_erasure_that_would_reach_it(db, operator):
    operator.stores["store"] = sessions(db, UUID.upper(), UUID, "bob")
    with operator.world() as world:
        world.hold(subject=UUID.upper())
    assert operator.erase(UUID) == "held"
    assert len(db.column("SELECT sid FROM chat")) == 3


def test_an_owner_that_is_a_list_is_the_subjects_only_if_it_has_no_other(db, operator):
    operator.stores["store"] = sessions(db, '["alice"]', '["alice", "bob"]', "bob")
    assert operator.state() == "unchecked"
    assert db.column("SELECT sid FROM chat") == ['["alice", "bob"]', "bob"]
    assert {way["action"] for way in operator.hits[0]["ways_out"]} == {"by_hand", "exclude"}


def test_json_that_was_encoded_twice_is_not_missed(db, operator):
    once = json.dumps({"user_id": "alice"})
    rows = [once, json.dumps(once), json.dumps(once), json.dumps({"user_id": "bob"})]
    listed = ", ".join(f"({n}, '{each}')" for n, each in enumerate(rows))
    db.run(f"CREATE TABLE t(id integer PRIMARY KEY, meta text); INSERT INTO t VALUES {listed}")
    operator.stores["store"] = db.store("t", "meta.user_id")
    assert operator.state() == "remaining"
    assert operator.verdicts["store"]["remaining"] == 2


def test_a_row_without_an_owner_is_found_even_beside_one_that_is_mapped(db, operator):
    db.run(
        f"{NOTES} ALTER TABLE notes ADD who text; INSERT INTO notes VALUES (3, NULL, '', 'alice')"
    )
    operator.stores["store"] = db.store("notes")
    assert (operator.state(), operator.found()) == ("remaining", {("value", "notes", "remaining")})
    operator.apply()
    assert operator.erase() == "complete"
    assert db.column("SELECT id FROM notes") == [2]


def test_an_unmapped_table_remains_in_the_dry_run_and_the_run_until_it_is_mapped(db, operator):
    db.run(f"""{NOTES} CREATE TABLE facts(fact_id text PRIMARY KEY, user_id text);
        INSERT INTO facts VALUES ('a', 'alice'), ('b', 'alice'), ('c', 'bob')""")
    operator.stores["store"] = db.store("notes")
    operator.erase(dry_run=True)
    foreseen = operator.hits
    assert (operator.state(), operator.hits) == ("remaining", foreseen)
    assert "table facts (2 records)" in operator.verdicts["store"]["detail"]
    operator.apply()
    assert operator.stores["store-facts"]["fields"] == {"id": "fact_id", "subject": "user_id"}
    assert operator.erase() == "complete"
    assert db.column("SELECT fact_id FROM facts") == ["c"]


@pytest.mark.parametrize("thread", ["t1", "17", UUID])
def test_rows_that_hang_on_a_deleted_record_are_reached_once_their_table_is_mapped(
    db, operator, thread
):
    db.run(THREADS.replace("t1", thread))
    operator.stores["store"] = db.store("runs")
    assert (operator.state(), operator.found()) == ("remaining", {("key", "blobs", "remaining")})
    assert db.column("SELECT user_id FROM runs") == ["bob"]
    operator.apply()
    operator.erase(dry_run=True)
    assert (operator.verdicts["store"]["found"], operator.hits) == (2, [])
    assert operator.erase() == "complete"
    assert db.column("SELECT content FROM blobs") == ["his"]


@pytest.mark.parametrize(
    "meanwhile",
    [
        "INSERT INTO runs VALUES (3, 't1', 'carol'); INSERT INTO blobs VALUES ('t1', 'carols')",
        "INSERT INTO blobs VALUES ('t1', 'carols')",
    ],
    ids=["by a live record", "by one that has gone"],
)
def test_nothing_is_deleted_by_a_key_that_was_used_again(db, operator, meanwhile):
    operator.stores["store"] = db.run(THREADS).store("runs")
    operator.erase()
    operator.apply()
    db.run(meanwhile)
    assert operator.erase() == "incomplete"
    assert db.column("SELECT content FROM blobs") == ["carols", "hers", "hers too", "his"]


@pytest.mark.parametrize("thread", ["t1", UUID])
@pytest.mark.parametrize("is_mapped", [False, True])
def test_rows_of_a_thread_that_two_people_wrote_in_stay_a_question(db, operator, thread, is_mapped):
    db.run(f"{THREADS} UPDATE runs SET thread_id = 't1'".replace("t1", thread))
    link = {"table": "blobs", "column": "thread_id", "to": "runs.thread_id"}
    operator.stores["store"] = db.store("runs", references=[link] * is_mapped)
    for _ in range(2):
        assert (operator.state(), operator.found()) == (
            "unchecked",
            {("key", "blobs", "unchecked")},
        )
        operator.stores["store"]["references"] = [link]
    assert operator.erase(excluded_places=[{"store": "store", "place": "blobs"}]) == "complete"
    assert len(db.column("SELECT content FROM blobs")) == 3


def test_anothers_row_that_the_subject_only_referred_to_is_no_trace(db, operator):
    db.run(f"""CREATE TABLE likes(id integer, message_id text, user_id text);
        INSERT INTO likes VALUES (1, '{UUID}', 'alice');
        CREATE TABLE messages(id text, user_id text);
        INSERT INTO messages VALUES ('{UUID}', 'bob')""")
    operator.stores["store"] = db.store("likes")
    assert (operator.erase(), operator.hits) == ("complete", [])


@pytest.mark.parametrize(
    ("owners", "asked"),
    [
        (["john-1", "johnny-2", "bob-3", "john-4"], {"john-1", "john-4"}),
        ([f"john_{UUID}", f"bob_{UUID.replace('3', '9')}"], {f"john_{UUID}"}),
        (["chat_john_1", "b1", "x1"], {"chat_john_1"}),
        (["tg_john", "tg_bob", "carol", "dave"], {"tg_john"}),
        (["john.doe", "jane.doe", "st-john", "john_84", "mary_90", "johnny", "john@x.org"], set()),
    ],
)
def test_what_is_joined_to_an_id_counts_only_if_it_is_a_scheme(sqlite, operator, owners, asked):
    operator.stores["store"] = sessions(sqlite, *owners)
    operator.erase("john")
    assert {hit["value"] for hit in operator.hits} == asked


def test_a_key_from_one_store_is_looked_for_in_another(sqlite, postgres, operator):
    sqlite.run(THREADS.replace("t1", UUID) + "DROP TABLE blobs")
    operator.stores = {"runs": sqlite.store("runs"), "store": sessions(postgres, UUID, "bob")}
    assert (operator.state(), operator.found()) == ("unchecked", {("owner", UUID, "unchecked")})


@pytest.mark.parametrize("copied", ["OLD.user_id", "OLD.body"])
def test_what_a_trigger_copies_during_the_delete_remains(db, operator, copied):
    copy = f"INSERT INTO bin VALUES ({copied});"
    trigger = f"CREATE TRIGGER t AFTER DELETE ON notes BEGIN {copy} END"
    if not db.is_sqlite:
        trigger = f"""CREATE FUNCTION f() RETURNS trigger AS $$ BEGIN {copy} RETURN OLD; END $$
            LANGUAGE plpgsql;
            CREATE TRIGGER t AFTER DELETE ON notes FOR EACH ROW EXECUTE FUNCTION f()"""
    operator.stores["store"] = db.run(f"{NOTES} CREATE TABLE bin(x text); {trigger}").store("notes")
    assert (operator.state(), operator.hits[0]["place"]) == ("remaining", "bin")


def test_an_address_that_only_a_table_of_users_knows_is_not_erased_by_finding_nothing(db, operator):
    db.run(f"""{NOTES.replace("alice", "u-1001")} CREATE TABLE users(id text, email text);
        INSERT INTO users VALUES ('u-1001', 'alice@example.org')""")
    operator.stores["store"] = db.store("notes")
    assert operator.erase("alice@example.org") == "incomplete"
    assert operator.found() == {
        ("shape", "", "unchecked"),
        ("value", "users", "remaining"),
        ("owner", "u-1001", "unchecked"),
    }


@pytest.mark.parametrize(
    ("table", "is_a_trace"),
    [
        ("orders(id integer, quantity integer)", False),
        ("stats(id integer, users integer)", False),
        ("orders(id integer, user_id integer)", True),
        ('orders(id integer, "customerId" text)', True),
        ("orders(id integer, buyer integer REFERENCES people(n))", True),
    ],
)
def test_a_short_number_counts_only_where_a_name_or_a_key_ties_it(db, operator, table, is_a_trace):
    db.run(f"""CREATE TABLE people(n integer PRIMARY KEY); INSERT INTO people VALUES (7), (8);
        CREATE TABLE notes(id integer PRIMARY KEY, who integer REFERENCES people(n));
        INSERT INTO notes VALUES (100, 7), (101, 8);
        CREATE TABLE {table}; INSERT INTO {table.partition("(")[0]} VALUES (7, 7)""")
    operator.stores["store"] = db.store("notes", "who", retained={"people": "The accounts"})
    assert operator.erase("7") == ("incomplete" if is_a_trace else "complete")
    assert ("value", "people", "retained") in operator.found()


def test_another_tenants_namesake_is_never_shown(db, operator):
    db.run("""CREATE TABLE notes(id integer, org text, user_id text);
        INSERT INTO notes VALUES (1, 'acme', 'alice'), (2, 'globex', 'alice'),
            (3, 'globex', 'Alice'), (4, 'acme', 'bob');
        CREATE TABLE facts(org text, user_id text); INSERT INTO facts VALUES ('globex', 'alice');
        CREATE TABLE theirs(id integer, user_id text); INSERT INTO theirs VALUES (1, 'alice')""")
    operator.stores["store"] = db.store("notes", fields={"tenant": "org"})
    operator.stores["theirs"] = db.store("theirs") | {"tenants": ["initech"]}
    assert (operator.erase(), operator.hits) == ("complete", [])
    db.run("INSERT INTO facts VALUES ('acme', 'alice')")
    assert (operator.erase(), operator.hits[0]["records"]) == ("incomplete", 1)
    operator.apply()
    assert operator.erase() == "complete"
    assert db.column("SELECT org FROM facts") == ["globex"]


def test_a_parent_that_another_store_must_free_first_goes_in_the_same_run(postgres, operator):
    postgres.run(f"""{NOTES} CREATE TABLE tags(id integer, note_id integer REFERENCES notes
        ON DELETE CASCADE, user_id text); INSERT INTO tags VALUES (1, 1, 'alice'), (2, 2, 'bob')""")
    operator.stores = {"a": postgres.store("notes"), "b": postgres.store("tags")}
    assert operator.erase() == "complete"


@pytest.mark.parametrize(
    ("script", "place"),
    [
        ("ALTER TABLE notes DETACH PARTITION old", "old"),
        ("CREATE SCHEMA s; CREATE TABLE s.copy AS TABLE old", "s.copy"),
        ("CREATE MATERIALIZED VIEW digest AS TABLE notes; CREATE VIEW v AS TABLE notes", "digest"),
        ("CREATE TABLE b AS SELECT convert_to('{\"user\": \"alice\"}', 'utf8') AS data", "b"),
        ("CREATE TABLE a AS SELECT ARRAY['bob', 'alice'] AS members", "a"),
    ],
)
def test_whatever_else_postgresql_can_read_is_searched(postgres, operator, script, place):
    postgres.run(f"""CREATE TABLE notes(id integer, user_id text) PARTITION BY RANGE (id);
        CREATE TABLE old PARTITION OF notes FOR VALUES FROM (0) TO (10);
        CREATE TABLE new PARTITION OF notes DEFAULT;
        INSERT INTO notes VALUES (1, 'alice'), (11, 'alice'), (12, 'bob'); {script}""")
    operator.stores["store"] = postgres.store("notes")
    assert (operator.state(), operator.found()) == ("remaining", {("value", place, "remaining")})


def test_a_sibling_of_the_mapped_partition_is_searched(postgres, operator):
    postgres.run("""CREATE TABLE notes(id integer, user_id text) PARTITION BY RANGE (id);
        CREATE TABLE old PARTITION OF notes FOR VALUES FROM (0) TO (10);
        CREATE TABLE new PARTITION OF notes DEFAULT;
        INSERT INTO notes VALUES (1, 'alice'), (11, 'alice'), (12, 'bob')""")
    operator.stores["store"] = postgres.store("new")
    assert (operator.state(), operator.verdicts["store"]["remaining"]) == ("remaining", 1)


@pytest.mark.parametrize(
    "wall", ["", "GRANT SELECT ON pay TO {0}; ALTER TABLE pay ENABLE ROW LEVEL SECURITY"]
)
def test_a_table_that_the_login_cannot_read_is_unchecked_until_it_is_retained(
    postgres, operator, wall
):
    role = "eraser_" + postgres.url.rpartition("/")[2]
    postgres.run(f"""{NOTES} CREATE TABLE pay AS TABLE notes; CREATE ROLE {role} LOGIN;
        GRANT SELECT, DELETE ON notes TO {role}; {wall.format(role)}""")
    url = postgres.url.replace("postgres@", f"{role}:secret@")
    operator.stores["store"] = postgres.store("notes") | {"url": url}
    assert (operator.state(), operator.found()) == (
        "unchecked",
        {("unreadable", "pay", "unchecked")},
    )
    operator.apply("retain")
    assert operator.erase() == "complete"
    assert operator.verdicts["store"]["cross_check"]["not_searched"] == ["table pay"]


def test_a_proposed_block_has_no_password(postgres, operator):
    postgres.run(f"{NOTES} CREATE TABLE facts AS TABLE notes")
    url = postgres.url.replace("postgres@", "postgres:hunter2@")
    operator.stores["store"] = postgres.store("notes") | {"url": url}
    operator.erase()
    assert postgres.url in operator.hits[0]["ways_out"][0]["config"]
    assert "hunter2" not in json.dumps(operator.erasure)


@pytest.mark.parametrize("pragma", ["", "PRAGMA encoding = 'UTF-16le';"])
@pytest.mark.parametrize(
    "table", ["TABLE t(user_id PRIMARY KEY) WITHOUT ROWID", "VIRTUAL TABLE t USING fts5(user_id)"]
)
def test_every_kind_of_sqlite_table_is_searched(sqlite, operator, pragma, table):
    sqlite.run(f"{pragma} {NOTES} CREATE {table}; INSERT INTO t VALUES ('bob'), ('alice')")
    operator.stores["store"] = sqlite.store("notes")
    assert (operator.state(), operator.found()) == ("remaining", {("value", "t", "remaining")})


def test_an_offboarding_finds_what_names_the_tenant_beside_the_mapping(db, operator):
    db.run(f"{NOTES} CREATE TABLE usage(tenant_id text); INSERT INTO usage VALUES ('acme'), ('x')")
    operator.stores["store"] = db.store("notes")
    with operator.world() as world:
        erasure = world.admin.offboard(TENANT, confirm=TENANT)["id"]
        world.local.run_jobs()
        [hit] = world.admin.erasure(TENANT, erasure)["stores"][1]["hits"]
        assert (hit["place"], hit["records"]) == ("usage", 1)
        world.admin.decide(TENANT, erasure, excluded_places=[{"store": "store", "place": "usage"}])
        world.local.run_jobs()
        assert world.admin.erasure(TENANT, erasure)["status"] == "complete"


def test_a_table_that_is_named_after_the_subject_remains(db, operator):
    tables = (f"CREATE TABLE {name} AS SELECT 1 AS id;" for name in ("chat_alice", "alice_springs"))
    operator.stores["store"] = db.run(NOTES + "".join(tables)).store("notes")
    assert (operator.state(), operator.found()) == (
        "remaining",
        {("value", "chat_alice", "remaining")},
    )
    assert "alice" not in operator.verdicts["store"]["detail"]


def test_another_tables_own_ids_are_not_the_subjects_keys(db, operator):
    db.run(f"{NOTES} CREATE TABLE release_notes AS SELECT 1 AS id")
    operator.stores["store"] = db.store("notes")
    assert (operator.erase(), operator.hits) == ("complete", [])


def test_every_page_of_a_long_table_is_read_once(db, operator):
    db.run(f"""{NOTES} CREATE TABLE long AS WITH RECURSIVE numbers(n) AS (
        SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 30000)
        SELECT CASE n % 997 WHEN 90 THEN 'alice' ELSE 'u' || n END AS user_id FROM numbers;
        DELETE FROM long WHERE user_id LIKE 'u1%'""")
    operator.stores["store"] = db.store("notes")
    assert (operator.state(), operator.hits[0]["records"]) == ("remaining", 31)
    read = 1 + db.column("SELECT count(*) FROM long")[0]
    assert f"{read:,} entries" in operator.verdicts["store"]["cross_check"]["searched"]
