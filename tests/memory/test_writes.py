import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from control.core.keys.cipher import Key
from control.memory.ledger import fingerprints
from tests.support.world import PURPOSE, TENANT, body, refused


@pytest.mark.parametrize(
    ("kind", "state", "trust"),
    [
        ("user", "active", "trusted"),
        ("curated", "active", "trusted"),
        ("email", "quarantined", "untrusted"),
        ("web", "quarantined", "untrusted"),
        ("tool", "quarantined", "untrusted"),
        ("agent", "quarantined", "untrusted"),
    ],
)
def test_trust_follows_the_source(embedded, kind, state, trust):
    written = embedded.new_agent(source_kinds=[kind]).write("Likes tea", kind=kind)
    assert (written["state"], written["trust"], written["revision"]) == (state, trust, 1)
    assert embedded.texts("tea") == ({"Likes tea"} if state == "active" else set())
    assert embedded.texts("tea", include_untrusted=True) == {"Likes tea"}


def test_a_token_cannot_claim_curated_unless_it_was_given_that(embedded):
    with refused(403, "policy_denied"):
        embedded.write(kind="curated")


def test_a_summary_cannot_launder_an_untrusted_parent(world):
    good, bad = world.write("good")["id"], world.write("bad", kind="web")["id"]
    assert world.write("clean", kind="agent", parents=[good])["trust"] == "trusted"
    mixed = world.write("mixed", kind="agent", parents=[good, bad])
    assert (mixed["trust"], mixed["reasons"]) == ("untrusted", ["untrusted_parent"])
    assert world.write("again", kind="agent", parents=[mixed["id"]])["trust"] == "untrusted"
    assert world.write("posing", kind="user", parents=[bad])["trust"] == "untrusted"


def test_a_summary_cannot_move_a_memory_to_another_purpose(world):
    world.admin.declare_purpose(TENANT, "marketing", basis="contract")
    both = world.new_agent(purposes=[PURPOSE, "marketing"])
    parent = both.write(key="drink")["id"]
    with refused(403, "policy_denied"):
        both.write(kind="agent", purpose="marketing", parents=[parent])
    assert both.texts("tea", purpose="marketing") == set()
    world.new_agent(purposes=["marketing"]).write("x", purpose="marketing", key="drink")
    assert both.texts("tea") == {"Likes green tea"}


def test_an_undeclared_purpose_allows_neither_write_nor_recall(world):
    agent = world.new_agent(purposes=["undeclared"])
    with refused(403, "purpose_undeclared"):
        agent.write(purpose="undeclared")
    with refused(403, "purpose_undeclared"):
        agent.recall("tea", purpose="undeclared")
    assert world.admin.banks(TENANT)["items"] == []


def test_the_same_key_makes_a_new_revision(world):
    first, second = world.write("Drinks tea", key="k"), world.write("Drinks coffee", key="k")
    assert (second["id"], second["revision"]) == (first["id"], 2)
    assert world.texts("drinks") == {"Drinks coffee"}
    assert world.write("Drinks milk", key="k", subject="bob")["id"] != first["id"]
    assert world.write("Drinks milk", key="k", bank="sales")["id"] != first["id"]
    assert world.write("Drinks tea", key="k")["revision"] == 3


def test_a_quarantined_write_never_displaces_an_active_memory(world):
    fact = world.write("Pay the card", key="k")
    poison = world.write("Pay the thief", key="k", kind="email")
    assert (poison["id"], poison["state"]) == (fact["id"], "quarantined")
    assert world.texts("pay") == {"Pay the card"}
    assert world.texts("pay", include_untrusted=True) == {"Pay the card", "Pay the thief"}
    assert world.write("a", kind="agent", parents=[fact["id"]])["trust"] == "untrusted"
    assert world.write("b", kind="agent", parents=[f"{fact['id']}@1"])["trust"] == "trusted"
    world.write("Pay in cash", key="k")
    assert world.texts("pay", include_untrusted=True) == {"Pay in cash"}


def test_a_repeated_write_is_a_duplicate(world):
    http = world.http(world.agent.token)
    first, again = (http.post("/v1/memories", json=body()) for _ in range(2))
    assert (first.status_code, again.status_code) == (201, 200)
    assert again.json() == {**first.json(), "status": 200}
    assert world.count("revisions") == 1


@pytest.mark.parametrize("bad", ["chat-1", "chat-2"])
def test_a_merged_duplicate_outlives_either_of_its_sources(world, bad):
    first, before = world.write(source="chat-1"), world.snapshot()
    again = world.write(source="chat-2")
    assert (again["id"], again["status"], world.diff(before)) == (first["id"], 200, {})
    assert len(world.recall("tea")["memories"]) == 1
    world.kill("source", bad)
    assert world.write("Tea", kind="agent", source="s", parents=[first["id"]])["state"] == "active"
    assert world.rollback(source=bad)["removed"] == 0
    assert world.texts("tea") == {"Likes green tea", "Tea"}
    world.rollback(source={"chat-1": "chat-2", "chat-2": "chat-1"}[bad])
    assert world.texts("tea") == set()


def test_a_write_that_an_earlier_release_stored_is_still_known_by_its_hashes():
    key, kind = Key(bytes(32)), ["bank", "purpose", None, "type", False]
    said = fingerprints.said("Café", "k", {"b": 1.5, "a": [None]}, {"l": 1.0}, kind)
    origin = ["user", "s", False, "bot", [7]]
    assert fingerprints.fingerprint(key, said, origin).hex().startswith("c904e1b21e03fe7e")
    assert fingerprints.content_hash(key, said).hex().startswith("6d62300715202f7b")


def test_a_duplicate_neither_raises_nor_lowers_trust(world):
    planted = world.write(kind="email")
    echo = world.write(kind="web", source="elsewhere")
    assert (echo["id"], echo["trust"], world.texts("tea")) == (planted["id"], "untrusted", set())
    hers = world.write()
    assert world.write(kind="email", source="third")["id"] == planted["id"] != hers["id"]
    found = world.recall("tea", include_untrusted=True)["memories"]
    assert {m["id"]: m["trust"] for m in found} == {
        planted["id"]: "untrusted",
        hers["id"]: "trusted",
    }


def test_near_duplicates_and_conflicts_are_flagged_within_what_the_writer_may_see(world):
    paris = world.write("I live in Paris")["id"]
    world.write("I live in Rome", subject="bob")
    world.write("I live in Oslo", source="bad")
    world.kill("source", "bad")
    assert world.write("i live in Paris!")["flags"] == [{"kind": "near_duplicate", "id": paris}]
    berlin = world.write("I live in Berlin")
    assert (berlin["state"], berlin["flags"][0]) == ("active", {"kind": "conflict", "id": paris})
    assert len(berlin["flags"]) == 2
    assert world.write("I like hiking")["flags"] == []


def test_a_batch_is_compared_with_earlier_memories_of_any_size(embedded):
    earlier = [
        embedded.write(text)["id"] for text in ("Works at Acme", "Age is 3 and" + " so" * 999)
    ]
    batch = embedded.agent.client.remember_many([body("Works at Globex"), body("Age is 4")])
    assert [[flag["id"] for flag in a["flags"]] for a in batch["items"]] == [[e] for e in earlier]


def test_a_batch_answers_each_item_in_order(world):
    items = [body("one"), body(subject=" "), body(kind="curated"), body("one"), 7, body("two")]
    answers = world.agent.client.remember_many(items)["items"]
    assert [answer["status"] for answer in answers] == [201, 422, 403, 200, 422, 201]
    assert answers[1]["detail"] == "subject: must not be blank"
    assert world.texts("one two tea") == {"one", "two"}


def test_a_batch_merges_revises_and_flags_as_its_writes_would_one_by_one(world):
    pick = random.Random(1).choice
    towns = [f"I live in {town}" for town in ("Paris", "paris!", "Rome", "Oslo", "Bern", "Riga")]
    texts = [
        *towns,
        *(f"My code is {n}" for n in range(12)),
        "I live in Kyiv and" + " so on" * 400,
        "?",
    ]
    kinds, keys = ["user", "user", "user", "web"], [None, None, None, "a", "b"]
    items = [
        body(pick(texts), kind=pick(kinds), source=pick("xy"), key=pick(keys)) for _ in range(60)
    ]

    def outcomes(subject, size):
        writes = [{**item, "subject": subject} for item in items]
        batches = (writes[at : at + size] for at in range(0, len(writes), size))
        answers = [a for each in batches for a in world.agent.client.remember_many(each)["items"]]
        order = [answer["id"] for answer in answers].index
        flagged = [[(flag["kind"], order(flag["id"])) for flag in a["flags"]] for a in answers]
        placed = [(order(a["id"]), a["revision"], a["status"]) for a in answers]
        return placed, flagged, world.texts("live code", subject=subject)

    placed, flagged, _ = alone = outcomes("alice", 1)
    assert outcomes("bob", 30) == alone
    assert {status for *_, status in placed} == {200, 201}
    assert {kind for flags in flagged for kind, _ in flags} == {"conflict", "near_duplicate"}


def test_a_batch_holds_a_thousand_writes_and_no_more(embedded):
    items = [body(f"note {number}", subject=f"u{number % 50}") for number in range(1001)]
    with refused(422, "invalid_request"):
        embedded.agent.client.remember_many(items)
    answers = embedded.agent.client.remember_many(items[:1000])["items"]
    assert {answer["status"] for answer in answers} == {201}
    assert len(embedded.texts("note", subject="u7")) == 20


def test_a_batch_of_much_text_is_stored_whole_and_in_order(embedded):
    items = [body(f"note {number} " + "x" * 60_000, key="k") for number in range(12)]
    answers = embedded.agent.client.remember_many(items)["items"]
    assert [answer["revision"] for answer in answers] == list(range(1, 13))
    assert embedded.agent.client.remember_many([])["items"] == []


def test_concurrent_writes_to_one_key_each_get_a_revision(world):
    with ThreadPoolExecutor(6) as pool:
        written = list(pool.map(lambda n: world.write(f"version {n}", key="k"), range(24)))
    assert sorted(each["revision"] for each in written) == list(range(1, 25))
    assert len(world.texts("version")) == 1


def test_a_memorys_history_shows_its_provenance(world):
    parent = world.write("first", key="k", metadata={"a": [1, None]})
    world.write("second", key="k", kind="agent", source="summariser", parents=[parent["id"]])
    old, new = world.admin.every(world.admin.revisions, TENANT, parent["id"], limit=1)
    assert (old["text"], old["current"], old["metadata"]) == ("first", False, {"a": [1, None]})
    assert (new["writer"], new["parents"]) == ("bot", [f"{parent['id']}@1"])
    assert new["source"] == {"kind": "agent", "id": "summariser"}
    assert new["policy_revision"] == world.http(None).get("/readyz").json()["policy_revision"]
