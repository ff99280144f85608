"""On a fake of RAGFlow's server."""

import json
from itertools import count

import pytest
from pydantic import ValidationError

from stores.ragflow.settings import RagflowSettings
from tests.connectors.conformance import ORDER, answer, scanned, summary
from tests.support.fake_services import KEY, serving
from tests.support.inspecting import keyed, owners_in, proposed
from tests.support.ragflow import ACCOUNT, Ragflow, rows
from tests.support.rehearsal import hits, retaining
from tests.support.world import TENANT, by_store, open_world

pytestmark = pytest.mark.slow

EVERYWHERE = {"objects", "conversation", "api_4_conversation", "messages"}


@pytest.fixture
def fake():
    with serving(Ragflow()) as it:
        it.upload(it.add(it.datasets, name="handbook"), "What everyone may read")
        it.shared = it.add(it.datasets, name="uploads")
        it.chat, it.agent = it.new_chat(), it.new_agent()
        it.cited = {}
        for user, secret in (("alice", "HERS"), ("alice2", "HIS")):
            own = it.add(it.datasets, name=f"u-{user}")
            for _ in range(110 if user == "alice" else 1):
                it.upload(own, secret)
            it.cited[user] = it.upload(it.shared, secret, user_id=user)
            it.remember(it.add(it.memories, name=f"u-{user}"), "", secret)
            it.ask_chat(it.chat, secret, name=f"u-{user}")
            it.ask_agent(it.agent, secret, user_id=user)
        yield it


def delete(fake, *path, **body):
    assert fake.answer("DELETE", ["api", "v1", *path], {}, body)[1]["code"] == 0


def offboard(world):
    erasure = world.admin.offboard(TENANT, confirm=TENANT)
    world.local.run_jobs()
    return by_store(world.admin.erasure(TENANT, erasure["id"]))["store"]


def is_unchecked(verdict, cause):
    return verdict["state"] == "unchecked" and cause in verdict["detail"]


def test_the_subjects_files_sessions_and_memory_go_and_others_stay(fake, rehearse, measure):
    fake.add(fake.template_groups, name="Listed among the agents")
    fake.ask_chat(fake.chat, None)  # nobody has said anything in it
    assert fake.holding("HERS") == EVERYWHERE
    verdict = rehearse(fake.config(purge=True), "alice")
    assert summary(verdict) == ("deleted", 117, 0)
    assert "hidden-sessions (The database has none)" in verdict["detail"]
    measure("ragflow", verdict["state"])
    assert (fake.holding("HERS"), fake.holding("HIS")) == (set(), EVERYWHERE)
    assert len(fake.datasets) == 3


OWNERLESS = {
    "chat": lambda it: it.ask_chat(it.chat, "LOST", user_id="alice"),
    "agent": lambda it: it.ask_agent(it.agent, "LOST"),
    "embedded agent": lambda it: it.ask_agent(it.agent, "LOST", user_id=""),
    "teammate's agent": lambda it: it.ask_agent(it.new_agent("mate"), "LOST", user_id="mate"),
    "memory": lambda it: it.remember(it.add(it.memories, name="support"), "", "LOST"),
    "web memory": lambda it: it.remember(it.add(it.memories, name="support"), ACCOUNT, "LOST"),
}


@pytest.mark.parametrize("way", OWNERLESS)
def test_a_conversation_that_names_no_owner_is_kept_and_unchecked(fake, erase, way):
    OWNERLESS[way](fake)
    for subject in ("alice", "carol"):
        assert is_unchecked(erase(fake.config(), subject), "no owner")
    assert (fake.holding("HERS"), len(fake.holding("LOST"))) == (set(), 1)


def test_the_keys_own_account_does_not_own_everybodys_chats(fake, erase):
    assert is_unchecked(erase(fake.config(session=None), ACCOUNT), "no owner")
    assert len(fake.conversation) == 2


def test_a_chat_session_from_an_earlier_version_has_its_user(fake, erase):
    fake.conversation[fake.ask_chat(fake.chat, "HERS")]["user_id"] = "alice"
    fake.conversation[fake.ask_chat(fake.chat, "BOBS", name="u-alice")]["user_id"] = "bob"
    assert summary(erase(fake.config(), "alice")) == ("deleted", 118, 0)
    assert (fake.holding("HERS"), fake.holding("BOBS")) == (set(), {"conversation"})


def test_a_name_that_every_session_would_fit_is_refused(fake):
    with pytest.raises(ValidationError, match="more than"):
        RagflowSettings(**fake.config(session="{subject}"))


@pytest.mark.parametrize(
    ("kind", "table"), [("chat", "conversation"), ("agent", "api_4_conversation")]
)
def test_the_sessions_of_a_deleted_chat_or_agent_cannot_be_ruled_out(fake, erase, kind, table):
    delete(fake, f"{kind}s", getattr(fake, kind))
    verdict = erase(fake.config(retained=None), "alice")
    assert is_unchecked(verdict, "deleted chats and agents")
    assert fake.holding("HERS") == {table}


@pytest.mark.parametrize("chat_is_deleted", [False, True])
def test_an_embedded_chatbots_sessions_are_unchecked_until_they_are_retained(
    fake, rehearse, chat_is_deleted
):
    fake.ask_embedded(chat := fake.new_chat(), "HERS", user_id="alice")
    if chat_is_deleted:
        delete(fake, "chats", chat)
    verdict = rehearse(fake.config(), "alice")
    assert is_unchecked(verdict, "embedded chatbots")
    assert fake.holding("HERS") == {"api_4_conversation"}
    verdict = rehearse(retaining(fake.config(), verdict), "alice")
    assert (verdict["state"], "embedded-sessions" in verdict["detail"]) == ("deleted", True)


def test_offboarding_is_unchecked_while_sessions_are_hidden(fake, tmp_path):
    fake.ask_embedded(fake.chat, "HERS", user_id="alice")
    with open_world(tmp_path, {"store": fake.config()}) as world:
        assert is_unchecked(offboard(world), "embedded chatbots")
    assert fake.holding("HERS") == {"api_4_conversation"}


def test_a_session_that_the_key_may_not_delete_is_remaining(fake, erase):
    fake.ask_agent(fake.new_agent("mate"), "HERS", user_id="alice")
    verdict = erase(fake.config(), "alice")
    assert (verdict["state"], verdict["remaining"]) == ("remaining", 1)
    assert fake.holding("HERS") == {"api_4_conversation"}


def test_a_failed_metadata_search_is_not_taken_for_documents_without_an_owner(fake, erase):
    fake.metadata_answers = lambda: False
    assert is_unchecked(erase(fake.config(), "alice"), "no metadata")
    assert fake.holding("HERS") == {"objects"}
    fake.metadata_answers = lambda: True
    assert erase(fake.config(), "alice")["state"] == "deleted"
    assert (fake.holding("HERS"), fake.holding("HIS")) == (set(), EVERYWHERE)


def test_a_document_whose_metadata_was_seen_only_before_the_delete_is_remaining(fake, erase):
    searches = count()
    fake.metadata_answers = lambda: next(searches) < 2  # the handbook's, then the uploads'
    verdict = erase(fake.config(common_datasets=["handbook", "uploads"]), "alice")
    assert summary(verdict) == ("remaining", 117, 1)
    assert fake.cited["alice"] in fake.objects


def test_a_document_with_a_list_of_owners_is_kept_and_unchecked(fake, erase):
    theirs = fake.upload(fake.shared, "Theirs", user_id=["alice", "bob"])
    verdict = erase(fake.config(), "alice")
    [owners] = (each["value"] for each in verdict["hits"] if each["kind"] == "owner")
    assert (verdict["state"], sorted(owners.split(", "))) == ("unchecked", ["alice", "bob"])
    assert erase(fake.config(), "alice2")["state"] == "deleted"
    assert theirs in fake.objects


@pytest.mark.parametrize("kind", ["chat", "agent"])
def test_a_session_that_cites_the_subject_is_remaining_until_it_may_go(fake, rehearse, kind):
    if kind == "chat":
        fake.ask_chat(fake.chat, "A question", name="u-bob", cited=fake.cited["alice"])
    else:
        fake.ask_agent(fake.agent, "A question", user_id="bob", cited=fake.cited["alice"])
    verdict = rehearse(fake.config(), "alice")
    assert (verdict["state"], "delete_citing_sessions" in verdict["detail"]) == ("remaining", True)
    assert len(fake.holding("HERS")) == 1
    assert rehearse(fake.config(delete_citing_sessions=True), "alice")["state"] == "deleted"
    assert (fake.holding("HERS"), fake.holding("HIS")) == (set(), EVERYWHERE)


def test_a_forgotten_message_is_remaining_until_it_and_its_extracts_have_left_the_index(
    fake, erase
):
    memory = fake.add(fake.memories, name="support")
    for user in ("alice", "alice2"):
        fake.remember(memory, user, "Shared")
    raw, extracted, *_ = shared = rows(fake.messages, memory_id=memory)
    verdict = erase(fake.config(), "alice")
    assert (verdict["state"], verdict["remaining"]) == ("remaining", 2)
    assert "index" in verdict["detail"]
    assert [bool(each["forget_at"]) for each in shared] == [True, True, False, False]
    del fake.messages[raw["id"]]
    assert erase(fake.config(), "alice")["remaining"] == 1
    del fake.messages[extracted["id"]]
    assert erase(fake.config(), "alice")["state"] == "deleted"


def test_extracts_that_a_full_page_leaves_out_are_found(fake, erase):
    memory = fake.add(fake.memories, name="support")
    for _ in range(90):
        fake.remember(memory, "bob", "Shared", extracts=6)
    fake.remember(memory, "alice", "LAST", extracts=2)
    assert erase(fake.config(), "alice")["remaining"] == 3
    assert rows(fake.messages, forget_at="now") == rows(fake.messages, content="LAST")


def test_another_version_key_or_mapping_is_unchecked(fake, erase):
    assert erase(fake.config(), "carol", dry_run=True)["state"] == "deleted"
    for wrong in ({"api_key": "wrong"}, {"dataset": "user-{subject}", "subject_key": None}):
        assert erase(fake.config(**wrong), "carol", dry_run=True)["state"] == "unchecked"
    fake.version = "v1.0.0"
    assert erase(fake.config(), "alice")["state"] == "unchecked"
    assert fake.holding("HERS") == EVERYWHERE


def test_an_export_a_scan_and_offboarding(fake, tmp_path):
    fake.ask_chat(fake.chat, "A question", name="u-alice", cited=fake.cited["alice2"])
    fake.ask_chat(fake.chat, ORDER)
    fake.put_file("a.txt", "Anything", fake.put_file("inbox"))
    with open_world(tmp_path, {"store": fake.config()}) as world:
        exported = answer(world)[0]
        assert ("HERS" in json.dumps(exported), "HIS" in json.dumps(exported)) == (True, False)
        assert "no owner" in exported["problem"]
        assert scanned(world) == ("found", ["instruction", "no_owner"])
        assert offboard(world)["state"] == "deleted"
    assert not any((fake.datasets, *(getattr(fake, each) for each in EVERYWHERE)))


def open_hits(verdict):
    return {each for each in hits(verdict) if each[1] != "retained"}


@pytest.mark.parametrize("rest", ["-2", " (2)", " about billing"])
def test_a_session_whose_name_goes_on_is_asked_about(fake, rehearse, rest):
    fake.ask_chat(fake.chat, "MORE", name=f"u-alice{rest}")
    fake.ask_chat(fake.chat, "A question", name="u-alice.smith")
    verdict = rehearse(fake.config(), "alice")
    assert (verdict["state"], open_hits(verdict)) == ("unchecked", {(f"alice{rest}", "unchecked")})
    assert fake.holding("MORE") == {"conversation"}
    assert rehearse(fake.config(), "alice", f"alice{rest}")["state"] == "deleted"
    assert (fake.holding("MORE"), len(fake.conversation)) == (set(), 2)


def test_what_is_named_after_the_subject_blocks_and_a_mention_does_not(fake, rehearse):
    fake.ask_agent(fake.agent, "alice", user_id="bob")
    fake.upload(fake.shared, "alice", user_id="bob")
    fake.add(fake.datasets, name="tax-alice")
    fake.upload(fake.shared, "A contract", customer="alice")
    fake.put_file("alice.pdf", "A contract")
    verdict = rehearse(fake.config(), "alice")
    places = dict.fromkeys(("dataset/uploads/a.txt", "files/alice.pdf"), "remaining")
    places["dataset/tax-alice"] = "unchecked"
    assert dict(open_hits(verdict)) == places
    assert rehearse(fake.config(), "alice", places=places)["state"] == "deleted"


def test_the_file_that_a_document_was_linked_from_is_remaining_until_it_goes(fake, rehearse):
    inbox = fake.put_file("inbox")
    for user, secret in (("alice2", "HIS"), ("alice", "HERS")):
        fake.link(file := fake.put_file(f"{secret}.pdf", secret, inbox), fake.shared, user_id=user)
    for _ in range(2):  # the second time, the document that led to it is gone
        verdict = rehearse(fake.config(), "alice")
        assert open_hits(verdict) == {("files/inbox/HERS.pdf", "remaining")}
    assert fake.holding("HERS") == {"objects"}
    delete(fake, "files", ids=[file])
    assert (rehearse(fake.config(), "alice")["state"], fake.holding("HERS")) == ("deleted", set())


def test_a_shared_datasets_graph_is_remaining_until_it_is_deleted(fake, rehearse):
    for each in fake.datasets.values():
        each["graphrag_task_id"] = "1f" * 16
    for build in ("1f", "2e"):  # building it again only adds to it
        fake.datasets[fake.shared]["graphrag_task_id"] = build * 16
        assert open_hits(rehearse(fake.config(), "alice")) == {("summaries/uploads", "remaining")}
    fake.datasets[fake.shared]["graphrag_task_id"] = ""
    assert rehearse(fake.config(), "alice")["state"] == "deleted"


def test_a_server_is_recognised_by_its_key_and_its_names_give_the_mapping(fake):
    before = str(vars(fake))
    [block], _ = proposed("ragflow", keyed(fake.url, KEY))
    assert block == fake.config(common_datasets=None, retained=None)
    assert (owners_in(block), str(vars(fake))) == ({"alice", "alice2"}, before)
