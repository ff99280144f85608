import pytest

from control.memory.indexes import dense
from tests.support.embedding import MINILM, minilm_folder, model_server
from tests.support.world import PURPOSE, TENANT, body, open_world, read_tree, refused

CARD = "4111 1111 1111 1111"


@pytest.fixture
def model():
    with model_server() as server:
        server.synonyms = {"automobile": "car"}
        yield server


@pytest.fixture
def hybrid(tmp_path, databases, model):
    embedder = {"kind": "openai", "url": model.url, "model": "words"}
    with open_world(tmp_path, embedder=embedder, **databases()) as world:
        yield world


def test_a_paraphrase_is_found_among_what_the_agent_may_see(hybrid):
    hybrid.write("red car")
    hybrid.write("green tea")
    hybrid.write("blue car", subject="bob")
    hybrid.write("stolen car", kind="web")
    answer = hybrid.recall("automobile")
    assert [(m["text"], set(m["scores"])) for m in answer["memories"]] == [
        ("red car", {"dense", "recency"})
    ]
    assert answer["arms"] == ["keyword", "dense", "entity", "recency"]
    hybrid.kill("source", "chat-1")
    assert hybrid.texts("automobile") == set()


def test_the_embedder_is_sent_only_redacted_text_that_may_be_used(hybrid, model):
    hybrid.write(f"pays with {CARD}")
    hybrid.recall(f"who has {CARD}")
    hybrid.admin.declare_purpose(TENANT, PURPOSE, basis="consent")
    with refused(403, "consent_required"):
        hybrid.write("unconsented")
    assert model.texts == ["pays with <CREDIT_CARD>", "who has <CREDIT_CARD>"]


def test_an_embedder_that_is_down_is_reported_and_loses_no_write(hybrid, model):
    hybrid.write("green tea")
    model.fail = True
    hybrid.write("red car")
    hybrid.write("killed car", source="bad")
    hybrid.kill("source", "bad")
    answer = hybrid.recall("red")
    assert (len(answer["memories"]), answer["arms_off"]["dense"]) == (1, "unavailable")
    assert "dense" not in answer["arms"]
    model.fail, model.texts = False, []
    assert (hybrid.sweep()["embedded"], model.texts) == (1, ["red car"])
    assert hybrid.texts("automobile") == {"red car"}


def test_a_text_that_the_embedder_refuses_holds_up_no_other(hybrid, model, monkeypatch):
    monkeypatch.setattr(dense, "TEXTS_PER_TRANSACTION", 3)
    model.fail, model.refused = True, {"odd car", "weird car"}
    texts = ["odd car", "red car", "blue car", "old car", "weird car", "new car", "big car"]
    hybrid.agent.client.remember_many([body(text) for text in texts])
    assert len(model.requests) == 2  # an embedder that is down is not asked text by text
    model.fail = False
    assert [hybrid.sweep()["embedded"] for _ in range(2)] == [5, 0]
    assert hybrid.texts("automobile") == set(texts) - model.refused


def test_vectors_are_sealed_and_go_with_their_memory(hybrid, model):
    hers = hybrid.write("red car")["id"]
    hybrid.write("her car", subject=None, kind="agent", parents=[hers])
    hybrid.write("blue car", subject="bob")
    assert hybrid.count("vectors") == 3
    plain = hybrid.warden.engines.embedder.embed(["red car"])[0].tobytes()
    assert plain[:64] not in read_tree(hybrid.data_dir)
    hybrid.erase("alice")
    assert hybrid.count("vectors") == 1
    assert hybrid.texts("automobile", subject="bob") == {"blue car"}


def test_a_person_erased_while_the_embedder_runs_is_left_no_vector(hybrid, monkeypatch):
    embedder = hybrid.warden.engines.embedder

    def erase_then_embed(texts):
        monkeypatch.undo()
        hybrid.erase("alice")
        hybrid.write("green tea", subject="bob")  # on SQLite it takes her revision's row id
        return embedder.embed(texts)

    monkeypatch.setattr(embedder, "embed", erase_then_embed)
    hybrid.write("red car")
    assert hybrid.count("vectors") == 1
    assert hybrid.texts("automobile", subject="bob") == set()


def test_vectors_of_another_model_are_never_compared_and_are_replaced(tmp_path, model):
    embedder = {"kind": "openai", "url": model.url, "model": "old"}
    with open_world(tmp_path, embedder=embedder) as world:
        world.write("red car")
    with open_world(tmp_path, embedder={**embedder, "model": "new"}) as world:
        assert world.texts("automobile") == set()
        assert dense.backfill(world.warden, TENANT) == world.count("vectors") == 1
        assert world.texts("automobile") == {"red car"}


def test_a_reranker_orders_the_answer_and_its_outage_is_reported(tmp_path, model):
    def best(**more):
        answer = world.recall("green tea cake", limit=1, **more)
        return answer["memories"][0]["text"], answer["arms"][-1], answer["arms_off"].get("rerank")

    with open_world(tmp_path, reranker={"kind": "http", "url": model.url, "model": "r"}) as world:
        for text in ("cake", "green tea " + "and so on " * 20, "green", "tea"):
            world.write(text)
        assert best(rerank=False) == ("cake", "recency", None)
        assert best() == ("green tea " + "and so on " * 20, "rerank", None)
        model.fail = True
        assert best() == ("cake", "recency", "unavailable")


@pytest.mark.slow
def test_with_a_real_model_an_exact_id_and_a_paraphrase_are_both_found(tmp_path):
    embedder = {"kind": "fastembed", "model": MINILM, "path": str(minilm_folder())}
    with open_world(tmp_path, embedder=embedder) as world:
        tickets = [f"Ticket INC-{number} is about a printer" for number in range(48200, 48230)]
        texts = [*tickets, "She is allergic to peanuts", "She drives a red hatchback"]
        world.agent.client.remember_many([body(text) for text in texts])
        assert world.texts("INC-48213", limit=1) == {tickets[13]}
        assert world.texts("which automobile does the woman own", limit=1) == {
            "She drives a red hatchback"
        }
