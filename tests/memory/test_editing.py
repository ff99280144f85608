"""Idempotency keys, If-Match, update and forget."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from control.memory.memories.retries import Attempts
from tests.support.world import PURPOSE, TENANT, body, refused

USER = {"kind": "user", "id": "chat-2"}


@pytest.mark.parametrize("header", ["Idempotency-Key", "X-Idempotency-Key"])
def test_a_retry_gets_the_first_answer_and_undoes_no_later_write(world, header):
    def send(text):
        http = world.http(world.agent.token)
        return http.post("/v1/memories", json=body(text, key="k"), headers={header: "r-1"})

    first = send("Drinks tea")
    world.write("Drinks coffee", key="k")
    again = send("Drinks tea")
    assert (again.status_code, again.json()) == (201, first.json())
    assert send("Drinks milk").json()["code"] == "idempotency_key_reused"
    assert world.texts("drinks") == {"Drinks coffee"}
    assert world.new_agent().write("Drinks milk", idempotency_key="r-1")["status"] == 201


def test_retries_that_race_make_one_write(world):
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: world.write(idempotency_key="r"), range(12)))
    assert {(each["id"], each["status"]) for each in answers} == {(answers[0]["id"], 201)}


def test_a_batch_is_retried_item_by_item(world):
    items = [body("one", key="k"), body(kind="curated"), body("two", key="k")]
    first, again = (world.agent.client.remember_many(items, idempotency_key="b") for _ in range(2))
    assert (again, world.count("revisions")) == (first, 2)
    with refused(422, "idempotency_key_reused"):
        world.agent.client.remember_many([*items, body("three")], idempotency_key="b")


def test_a_write_whose_key_cannot_be_noted_is_not_made(world, monkeypatch):
    monkeypatch.setattr(Attempts, "_digest", lambda *_: None)  # the database refuses the row
    answer = world.http(world.agent.token).post(
        "/v1/memories", json=body(), headers={"Idempotency-Key": "r"}
    )
    assert answer.is_server_error
    assert world.count("revisions") == 0


def test_a_retry_brings_back_nothing_of_an_erased_person(world):
    world.write(idempotency_key="r")
    world.erase("alice")
    with refused(403, "subject_erased"):
        world.write(idempotency_key="r")
    world.admin.reopen(TENANT, "alice")
    with refused(410, "gone"):
        world.write(idempotency_key="r")
    assert world.count("revisions") == 0


def test_a_key_is_free_again_after_a_day(embedded, days_pass):
    embedded.write(idempotency_key="r")
    days_pass(1.1)
    embedded.sweep()
    assert embedded.write("other", idempotency_key="r")["status"] == 201


def test_an_update_passes_the_gate_and_keeps_the_memorys_place(world):
    client, memory = world.agent.client, world.write("note old", category="diet", key="k")["id"]
    updated = client.update(memory, text="note 4111111111111111", source=USER)
    assert (updated["id"], updated["revision"], updated["status"]) == (memory, 2, 200)
    client.update(memory, text="note hearsay", source={"kind": "web", "id": "w"})
    read = client.memory(memory)
    assert (read["text"], read["category"], read["key"]) == ("note <CREDIT_CARD>", "diet", "k")
    assert client.memory(f"{memory}@3", include_untrusted=True)["text"] == "note hearsay"
    with refused(404, "not_found"):
        client.memory(f"{memory}@3")


def test_of_writers_who_read_one_revision_only_the_first_gets_through(world):
    memory, http = world.write(key="k")["id"], world.http(world.agent.token)
    tag = {"If-Match": http.get(f"/v1/memories/{memory}").headers["etag"]}

    def update(number):
        statement = {"text": f"version {number}", "source": USER}
        return http.put(f"/v1/memories/{memory}", json=statement, headers=tag).status_code

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(update, range(4))) == [200, 412, 412, 412]
    for stale in (
        lambda: world.agent.client.forget(memory, if_match=1),
        lambda: world.write("keyed", key="k", if_match=1),
        lambda: world.write("new", if_match=1),
    ):
        with refused(412, "revision_changed"):
            stale()
    world.agent.client.forget(memory, if_match=2)


def test_a_forgotten_memory_is_hidden_at_once_and_deleted_after_its_grace(world, days_pass):
    world.write("note one", key="k")
    memory = world.write("note two", key="k")["id"]
    world.write("note summary", kind="agent", parents=[memory])
    world.write("note kept")
    snapshot = world.snapshot()
    for _ in range(2):
        world.agent.client.forget(memory, idempotency_key="f")
    assert (world.texts("note"), world.diff(snapshot)) == ({"note kept"}, {memory: "removed"})
    with refused(404, "not_found"):
        world.agent.client.update(memory, text="note", source=USER)
    days_pass(8)
    assert world.rollback(to=snapshot)["restored"] == 0
    assert world.sweep()["deleted"] == {"forgotten": 2, "derived": 1}
    assert world.stored_texts() == {"note kept"}


def test_rolling_back_a_hijacked_writer_restores_what_it_forgot(world, days_pass):
    thief, wanted, unwanted = world.new_agent("thief"), world.write("a note"), world.write("b note")
    own = thief.write("c note")
    world.agent.client.forget(unwanted["id"])
    for memory in (wanted, own):
        thief.client.forget(memory["id"])
    assert world.rollback(writer="thief")["restored"] == 1
    days_pass(30)
    world.sweep()
    assert world.texts("note") == {"a note"}


def test_forgetting_is_refused_where_a_write_would_be(embedded):
    embedded.admin.declare_purpose(TENANT, "sales", basis="contract")
    shared, hers = embedded.write(subject=None)["id"], embedded.write(key="k")["id"]
    with refused(403, "out_of_scope"):
        embedded.new_agent(subject="alice").client.forget(shared)
    embedded.new_agent(purposes=[PURPOSE, "sales"]).write(key="k", kind="web", purpose="sales")
    with refused(403, "out_of_scope"):
        embedded.new_agent(purposes=["sales"]).client.forget(hers)
    embedded.kill("writer", "bot")
    with refused(403, "kill_switch"):
        embedded.agent.client.forget(shared)


def test_undoing_a_forget_brings_back_no_poison_and_all_that_was_good(world, days_pass):
    memory = world.write("note one", key="k")["id"]
    world.write("note summary", kind="agent", parents=[memory])
    world.write("note two", key="k")
    days_pass(91)
    world.sweep()
    world.write("note poison", key="k", source="bad")
    world.new_agent("thief").client.forget(memory)
    world.rollback(source="bad")
    world.rollback(writer="thief")
    assert world.texts("note") == {"note two", "note summary"}
    days_pass(91)
    world.sweep()
    assert world.stored_texts() == {"note two", "note summary"}


def test_a_duplicate_of_an_overwrite_does_not_stop_its_rollback(world):
    allergy = world.write("note allergy")["id"]
    world.new_agent("thief").client.update(allergy, text="note tea", source=USER)
    world.write("note tea")
    world.rollback(writer="thief")
    assert world.texts("note") == {"note allergy", "note tea"}


def test_a_used_key_forgets_no_other_memory_in_silence(embedded):
    embedded.write(subject="carol", idempotency_key="r")
    embedded.erase("carol")
    with refused(422, "idempotency_key_reused"):
        embedded.agent.client.forget(embedded.write()["id"], idempotency_key="r")
