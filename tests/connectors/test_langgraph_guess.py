"""Which patterns are inferred from a store's namespaces. No database is opened."""

import pytest

from stores.langgraph.namespace_guess import guess_namespaces


def guess(prefixes, people=(), tenants=()):
    return guess_namespaces(prefixes.split(), people, tenants)


@pytest.mark.parametrize(
    ("prefixes", "personal"),
    [
        ("memories.alice", "memories.{subject}"),
        ("alice.memories", "{subject}.memories"),
        ("7.memories 8.memories 8.profile", "{subject}.memories {subject}.profile"),
        ("memories.test_user memories.user_42", "memories.{subject}"),
        ("memories.alice.food memories.alice.travel", "memories.{subject}"),
        ("alice.memories.food alice.hobbies", "{subject} {subject}.memories"),
        ("users.7.notes user_profiles.8", "user_profiles.{subject} users.{subject}"),
        ("chat.alice.triples", "chat.{subject}"),
        ("email_assistant.alice.collection", "email_assistant.{subject}"),
        ("agents.a1.memories.alice agents.a2.memories.bob", "agents.*.memories.{subject}"),
        ("alice.chitchat bob.chitchat", "{subject}"),
        ("memories.alice scratch.alice", "memories.{subject} scratch.{subject}"),
    ],
)
def test_the_label_that_is_a_person_is_found(prefixes, personal):
    found = guess(prefixes)
    assert (found.personal, found.shared, found.skipped) == (personal.split(), [], [])


@pytest.mark.parametrize(
    ("prefixes", "personal"),
    [
        ("acme.alice.memories acme.bob.memories", "acme.{subject}.memories"),
        ("acme.alice.memories globex.alice.memories", "{tenant}.{subject}.memories"),
        ("orgs.1.users.7 orgs.2.users.7", "orgs.{tenant}.users.{subject}"),
        ("memories.org_1.alice memories.org_2.alice", "memories.{tenant}.{subject}"),
        ("users.7.org.a users.7.org.b", "users.{subject}.org.{tenant}"),
        ("a.bo.memories b.bo.profile", "{tenant}.{subject}.memories {tenant}.{subject}.profile"),
    ],
)
def test_one_scope_is_spelt_out_and_several_are_tenants(prefixes, personal):
    assert guess(prefixes).personal == personal.split()


def test_the_threads_say_which_label_is_the_tenant():
    found = guess("memories.acme.alice memories.globex.carol", ["alice"], ["acme", "globex"])
    assert found.personal == ["memories.{tenant}.{subject}"]


def test_what_is_nobodys_is_shared():
    found = guess("memories.alice memories.global docs.2024 recipes.soup org.acme.policies")
    assert found.shared == ["docs", "memories.global", "org.*.policies", "recipes"]
    assert guess("alice.memories shared.memories").shared == ["shared"]


@pytest.mark.parametrize(
    ("prefixes", "place"),
    [
        ("projects.7.notes projects.8.notes", "projects.*.notes"),
        ("project_notes.7", "project_notes.*"),
        ("vendors.7 vendors.8", "*.*"),
        ("memories.7.12", "memories.*.*"),
        ("users", "users"),  # its keys may be people's ids
        ("org.a.app.x.users.7 org.b.app.y.users.7", "org.*.app.*.users.{subject}"),
    ],
)
def test_what_may_be_someone_elses_is_neither_mapped_nor_called_shared(prefixes, place):
    found = guess(prefixes, people=["7"])
    assert (found.personal, found.shared) == ([], [])
    assert [each.place for each in found.skipped] == [f"namespace {place}"]
