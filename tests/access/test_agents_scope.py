"""An agent is known by its credential and scope, and learns nothing of what lies outside them."""

import pytest

from memwarden import ApiError
from tests.support.clock import clocked_world
from tests.support.oidc import agent
from tests.support.world import PLACE, PURPOSE, TENANT, body, refused


def answer(ask, **more):
    try:
        given = ask(**more)
    except ApiError as error:
        return error.status, error.code
    return {name: value for name, value in given.items() if name not in ("id", "flags")}


def test_a_token_of_the_same_name_cannot_set_the_context_of_a_recall(world):
    recall = world.recall("tea")["recall_id"]
    for namesake in (world.new_agent(subject="bob"), world.new_agent()):
        with refused(404, "not_found"):
            namesake.client.add_context(recall, "forged")
    world.agent.client.add_context(recall, "as it was")


def test_an_outside_identity_cannot_set_the_context_of_a_recall_in_its_other_scope(tmp_path, idp):
    section = idp.section()
    section["claims"] = {**section["claims"], "subject": "customer"}
    with clocked_world(tmp_path, oidc={"corp": section}) as world:
        hers, his = (agent(world, idp.jwt("customers", customer=c)) for c in ("Al@x.org", "bob"))
        recall = hers.recall("tea", subject="Al@x.org")["recall_id"]
        with refused(404, "not_found"):
            his.client.add_context(recall, "forged")
        hers.client.add_context(recall, "as it was")


@pytest.mark.parametrize("fate", ["active", "quarantined", "killed", "forgotten"])
def test_a_key_in_use_for_another_purpose_answers_as_an_unused_one(world, fate):
    world.admin.declare_purpose(TENANT, "sales", basis="contract")
    theirs = world.write(key="used", kind="web" if fate == "quarantined" else "user")["id"]
    if fate == "killed":
        world.kill("memory", theirs)
    if fate == "forgotten":
        world.agent.client.forget(theirs)
    before = world.texts("tea", include_untrusted=True)
    seller, place = world.new_agent(purposes=["sales"]).client, {**PLACE, "purpose": "sales"}

    def answers(key):
        tries = [(7, "a"), (1, "b"), (None, "c"), (7, "d"), (1, "e"), (None, "f")]
        given = [
            answer(seller.remember, if_match=tag, **body(text, purpose="sales", key=key))
            for tag, text in tries
        ]
        return given, [each["text"] for each in seller.look_up(key=key, **place)["memories"]]

    used = answers("used")
    assert used == answers("unused")
    assert used[1] == ["f"]
    assert world.texts("tea", include_untrusted=True) == before


def test_a_write_that_waits_for_another_purpose_shows_in_no_answer(embedded):
    embedded.admin.declare_purpose(TENANT, "sales", basis="contract")
    both, client = embedded.new_agent(purposes=[PURPOSE, "sales"]), embedded.agent.client
    ids = [embedded.write(key=key)["id"] for key in "ab"]
    assert [both.write("x", key=key, kind="web", purpose="sales")["id"] for key in "ab"] == ids
    with refused(412, "revision_changed"):
        client.remember(if_match=2, **body("Likes black tea", key="a"))
    assert client.remember(if_match=1, **body("Likes black tea", key="a"))["id"] == ids[0]
    client.forget(ids[1])
    assert embedded.texts("tea") == {"Likes black tea"}
