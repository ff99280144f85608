from datetime import UTC, datetime, timedelta

import pytest

from tests.support.world import PURPOSE, TENANT, refused


@pytest.fixture
def world(world):
    world.admin.declare_purpose(TENANT, PURPOSE, basis="consent")
    return world


def in_days(days):
    return datetime.now(UTC) + timedelta(days)


def fill(world):
    """Her two memories, a shared summary of one, and a bystander's."""
    for subject in ("alice", "bob"):
        world.consent(True, subject)
    ill = world.write("note: ill", category="health")
    world.write("note: plain")
    world.write("note: summary", subject=None, kind="agent", parents=[ill["id"]])
    world.write("note: bob", subject="bob", category="health")
    assert len(world.stored_texts()) == 4


def test_a_purpose_that_rests_on_consent_needs_a_standing_grant(world):
    with refused(403, "consent_required"):
        world.write()
    world.consent(True, category="health")
    with refused(403, "consent_required"):
        world.write()
    ill = world.write("note: ill", category="health")
    world.consent(True)
    world.write("note: plain")
    world.write("note: summary", subject=None, kind="agent", parents=[ill["id"]])
    assert len(world.texts("note")) == 3
    world.consent(False, category="health")
    assert world.texts("note") == {"note: plain"}
    world.consent(False)
    assert world.texts("note") == set()


def test_what_is_withdrawn_takes_no_place_in_a_ranking(world):
    world.consent(True)
    shared = "note: shared, and the longest of them all"
    world.write(shared, subject=None, category="health")
    world.write("note: a plain one")
    world.write("note", category="health")
    assert world.texts("note", limit=1) == {"note"}
    world.consent(False, category="health")
    assert world.texts("note", limit=1) == {"note: a plain one"}
    world.consent(False)
    assert world.texts("note", limit=1) == {shared}


def test_a_grant_ends_at_its_expiry_with_no_sweep(world, days_pass):
    world.consent(True, expires_at=in_days(10))
    world.write()
    days_pass(9)
    assert world.texts("tea") == {"Likes green tea"}
    days_pass(2)
    assert world.texts("tea") == set()
    with refused(403, "consent_required"):
        world.write("more")
    with refused(422, "invalid_request"):
        world.consent(False, expires_at=in_days(30))


def test_a_grant_is_replaced_only_by_one_of_its_own_breadth(world, days_pass):
    world.consent(True)
    world.write(category="health")
    world.consent(True, category="health", expires_at=in_days(1))
    days_pass(2)
    assert world.texts("tea") == {"Likes green tea"}
    world.consent(True, expires_at=in_days(3))
    days_pass(2)
    assert world.texts("tea") == set()


def test_the_history_shows_every_record_and_which_are_in_force(world):
    world.consent(True)
    world.consent(False)
    world.consent(True, category="health")
    world.consent(True, "bob")
    history = world.admin.every(world.admin.consents, TENANT, subject="alice", limit=2)
    assert [(each["granted"], each["category"], each["in_force"]) for each in history] == [
        (True, None, False),
        (False, None, False),
        (True, "health", True),
    ]
    world.erase("alice")
    assert world.admin.consents(TENANT, subject="alice")["items"] == []


def test_a_hard_delete_takes_what_was_withdrawn_and_what_derives_from_it(world):
    world.retain(on_withdrawal="hard_delete")
    fill(world)
    world.consent(False, category="health")
    assert world.sweep()["deleted"] == {"withdrawn": 1, "derived": 1}
    assert world.stored_texts() == {"note: plain", "note: bob"}
    assert world.count("revisions") == world.count("memories") == 2
    world.consent(True)
    assert world.texts("note") == {"note: plain"}
    assert world.sweep()["deleted"] == {}


def test_a_soft_delete_is_undone_by_a_new_grant_until_its_time_is_up(world, days_pass):
    fill(world)
    world.consent(False)
    assert world.sweep()["soft_deleted"] == 2
    days_pass(29)
    world.consent(True)
    assert len(world.texts("note")) == 3
    world.consent(False)  # before any sweep saw the grant: her thirty days start again
    days_pass(2)
    assert world.sweep()["deleted"] == {}
    world.consent(True)
    assert world.sweep()["restored"] == 2
    world.consent(False)
    world.sweep()
    days_pass(31)
    assert world.sweep()["deleted"] == {"withdrawn": 2, "derived": 1}
    assert world.stored_texts() == {"note: bob"}


def test_a_tenant_may_choose_to_keep_what_it_no_longer_recalls(world, days_pass):
    world.retain(on_withdrawal="stop_writes")
    fill(world)
    world.consent(False)
    for _ in range(2):
        days_pass(400)
        world.sweep()
    assert (len(world.stored_texts()), world.texts("note")) == (4, set())


def test_changing_a_purposes_basis_destroys_nothing_of_those_never_asked(world):
    world.retain(on_withdrawal="hard_delete")
    world.admin.declare_purpose(TENANT, PURPOSE, basis="contract")
    world.write(category="diet")
    world.write("Bob's", subject="bob")
    world.consent(False, category="health")
    world.consent(False, "bob")
    assert world.sweep()["deleted"] == {}
    world.admin.declare_purpose(TENANT, PURPOSE, basis="consent")
    world.sweep()
    assert world.stored_texts() == {"Likes green tea"}


@pytest.mark.parametrize(("name", "training"), [("model_training", None), ("research", True)])
def test_model_training_needs_the_tenants_agreement(embedded, days_pass, name, training):
    def declare(**more):
        embedded.admin.declare_purpose(TENANT, name, basis="legitimate_interests", **more)

    agent = embedded.new_agent(purposes=[name])
    declare(training=training)
    declare()
    with refused(403, "agreement_required"):
        agent.write(purpose=name)
    declare(agreement={"reference": "DPA-7", "expires_at": in_days(1).isoformat()})
    assert embedded.events()[-1]["facts"]["agreement"]["reference"] == "DPA-7"
    agent.write(purpose=name)
    days_pass(2)
    with refused(403, "agreement_required"):
        agent.recall("tea", purpose=name)
