import shutil
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError

from control.base.errors import SetupError, describe
from control.core.embedding.embedders import BATCH, ModelUnavailable, open_embedder
from control.core.embedding.reranker import open_reranker
from control.core.settings.embedding import EmbedderSettings, RerankerSettings
from tests.support.cross_encoder import export_cross_encoder
from tests.support.embedding import MINILM, in_child, minilm_folder, model_server

PRIVATE = ["Maria has diabetes", "Maria lives in Lisbon"]


def embedder(base=Path(), **block):
    return open_embedder(TypeAdapter(EmbedderSettings).validate_python(block), base)


def reranker(base=Path(), **block):
    return open_reranker(TypeAdapter(RerankerSettings).validate_python(block), base)


@pytest.fixture
def server():
    with model_server() as running:
        yield running


def hosted(server, **options):
    return closing(embedder(**{"kind": "openai", "url": server.url, "model": "m", **options}))


def assert_unavailable(call, cause=""):
    with pytest.raises(ModelUnavailable, match=cause or None) as caught:
        call()
    assert "Maria" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        ({"kind": "fastembed"}, "either path"),
        ({"kind": "fastembed", "path": "m", "download": True}, "either path"),
        ({"kind": "fastembed", "path": "m", "min_similarity": 30}, "min_similarity"),
        ({"kind": "fastembed", "downlaod": True}, "downlaod: unknown key"),
        ({"kind": " OpenAI"}, "url: Field required"),
        ({"kind": "openai", "url": "localhost:80"}, "url"),
        ({"kind": "openai", "url": "http://127.0.0.1", "api_key": "a\nb"}, "one line"),
    ],
)
def test_a_wrong_block_names_its_cause(block, cause):
    with pytest.raises(ValidationError) as caught:
        embedder(model="m", **block)
    assert cause in describe(caught.value.errors())


def test_reading_the_settings_imports_no_model_library():
    code = "import sys, control.core.settings.embedding; print(*sys.modules)"
    assert not {"numpy", "fastembed", "onnxruntime"} & set(in_child(code).split())


def test_vectors_are_unit_length_and_in_order_across_batches(server):
    server.tamper = lambda answer: {"data": answer["data"][::-1]}
    texts = [f"note {n} of many" for n in range(2 * BATCH + 1)]
    with hosted(server) as model:
        vectors = model.embed(texts)
        assert [len(body["input"]) for _, _, body in server.requests] == [BATCH, BATCH, 1]
        assert np.array_equal(model.embed_query(texts[40]), vectors[40])
    expected = np.array([server.vector(text, vectors.shape[1]) for text in texts])
    assert vectors.dtype == np.float32
    assert np.allclose(vectors, expected / np.linalg.norm(expected, axis=1, keepdims=True))


@pytest.mark.parametrize(
    ("ending", "path"),
    [("/", ""), ("/embeddings", ""), ("/embeddings?api-version=1", "?api-version=1")],
)
def test_the_request_carries_the_settings(server, ending, path):
    with hosted(server, url=server.url + ending, api_key="key\n", dimensions=8) as model:
        assert model.embed(["a"]).shape == (1, 8)
        assert model.name == "m@8"
    [(sent_to, headers, body)] = server.requests
    assert sent_to == "/v1/embeddings" + path
    assert headers["Authorization"] == "Bearer key"
    assert body == {"model": "m", "input": ["a"], "dimensions": 8}


def test_a_long_text_is_cut_between_characters(server):
    with hosted(server, max_text_bytes=17) as model:
        model.embed(["é" * 100])
    assert server.texts == ["é" * 8]


def test_no_call_is_made_until_there_is_a_text(server):
    with hosted(server) as model:
        model.load()
        assert len(model.embed([])) == 0
    assert server.requests == []


def rows(*vectors):
    return {"data": [{"index": n, "embedding": row} for n, row in enumerate(vectors)]}


@pytest.mark.parametrize(
    "answer",
    [
        rows([1, 2]),
        rows([1, 2], [1, 2], [1, 2]),
        rows([1, 2], [1]),
        rows([1, 2], [0, 0]),
        rows([1, 2], [1, float("nan")]),
        rows([1, 2], [1, float("inf")]),
        rows([1, 2], [1, None]),
        rows([1, 2], PRIVATE),
        rows([], []),
        rows([[1]], [[1]]),
        {"data": [{"index": 0, "embedding": [1]}] * 2},
        {"error": PRIVATE},
        PRIVATE,
        b"<html>Maria",
    ],
)
def test_a_malformed_answer_is_refused_without_quoting_it(server, answer):
    server.tamper = lambda _: answer
    with hosted(server) as model:
        assert_unavailable(lambda: model.embed(PRIVATE))


def test_an_endpoint_that_ignores_dimensions_is_refused(server):
    server.tamper = lambda _: rows([1, 2, 3])
    with hosted(server, dimensions=2) as model:
        assert_unavailable(lambda: model.embed_query(PRIVATE[0]), "dimensions")


@pytest.mark.parametrize("status", [307, 401, 429, 500])
def test_a_failing_endpoint_is_unavailable_until_it_recovers(server, status):
    with hosted(server) as model:
        server.fail = status
        assert_unavailable(lambda: model.embed(PRIVATE), f"HTTP {status}")
        server.fail = False
        assert len(model.embed(PRIVATE)) == 2


def test_a_silent_endpoint_times_out(server):
    released = threading.Event()
    server.tamper = lambda _: released.wait(30)
    with hosted(server, timeout_seconds=0.05) as model:
        assert_unavailable(lambda: model.embed(PRIVATE), "Timeout")
    released.set()


def test_reranking_scores_come_in_the_order_of_the_texts(server):
    with closing(reranker(kind="http", url=server.url, model="m")) as model:
        assert model.score("who lives in Lisbon", [*PRIVATE, "in May"]) == [0, 3, 1]
        assert model.score("who", []) == []
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "second",
    [
        [],
        [{"index": 0, "relevance_score": 1}],
        [{"relevance_score": 1}],
        [{"index": 1, "relevance_score": float("nan")}],
        [{"index": 1, "relevance_score": "Maria"}],
    ],
)
def test_a_malformed_ranking_is_refused(server, second):
    server.tamper = lambda _: {"results": [{"index": 0, "relevance_score": 1}, *second]}
    with closing(reranker(kind="http", url=server.url, model="m")) as model:
        assert_unavailable(lambda: model.score("who", PRIVATE))


@pytest.mark.parametrize("opener", [embedder, reranker])
def test_a_missing_extra_is_named(monkeypatch, opener):
    monkeypatch.setitem(sys.modules, "fastembed", None)
    with pytest.raises(SetupError, match=r"memwarden\[models\]"):
        opener(kind="fastembed", model=MINILM, path="m").load()


@pytest.mark.parametrize(
    ("path", "cause"), [("absent", "not a folder"), (".", "must hold"), ("bad", "cannot be loaded")]
)
def test_a_folder_without_a_model_is_an_error_and_not_a_download(tmp_path, path, cause):
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad/model.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    model = embedder(tmp_path, kind="fastembed", model=MINILM, path=path)
    with pytest.raises(SetupError, match=cause):
        model.load()
    assert_unavailable(lambda: model.embed(PRIVATE), cause)


@pytest.mark.slow
def test_minilm_finds_a_paraphrase_from_many_threads():
    model = embedder(kind="fastembed", model=MINILM, path=minilm_folder())
    texts = ["I cannot eat peanuts", "The invoice is overdue", "word " * 13_000]
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(model.embed, [texts] * 4)
    assert first.shape == (3, 384)
    assert all(np.allclose(first, other, atol=1e-5) for other in others)
    allergy, invoice, _ = first @ model.embed_query("food allergies")
    assert allergy > 0.3 > invoice


@pytest.mark.slow
def test_an_unlisted_model_is_read_from_any_folder(tmp_path):
    shutil.copytree(minilm_folder(), tmp_path / "own", ignore=shutil.ignore_patterns("onnx"))
    shutil.copy(minilm_folder() / "onnx/model.onnx", tmp_path / "own/tuned.onnx")
    listed = embedder(kind="fastembed", model=MINILM, path=minilm_folder()).embed(PRIVATE)
    own = embedder(tmp_path, kind="fastembed", model="ours", path="own")
    first_token = embedder(tmp_path, kind="fastembed", model="ours", path="own", pooling="cls")
    assert np.allclose(own.embed(PRIVATE), listed, atol=1e-5)
    assert not np.allclose(first_token.embed(PRIVATE), listed, atol=1e-2)
    assert own.name != first_token.name


@pytest.mark.slow
@pytest.mark.parametrize("name", [MINILM, "Xenova/all-MiniLM-L6-v2"])
def test_a_model_is_downloaded_when_asked(name):
    code = """
import sys
from control.core.embedding.embedders import open_embedder
from control.core.settings.embedding import LocalEmbedderSettings
settings = LocalEmbedderSettings(kind="fastembed", model=sys.argv[1], download=True)
print(open_embedder(settings, None).embed(["tea"]).shape)
"""
    assert in_child(code, name) == "(1, 384)"


@pytest.mark.slow
def test_a_local_cross_encoder_ranks_the_answer_first(tmp_path):
    export_cross_encoder(tmp_path)
    model = reranker(kind="fastembed", model="Xenova/ms-marco-MiniLM-L-6-v2", path=tmp_path)
    illness, home, noise = model.score("Which city is Maria's home?", [*PRIVATE, "word " * 13_000])
    assert home > 0 > max(illness, noise)
