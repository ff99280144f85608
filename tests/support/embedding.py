"""A stand-in for a hosted model, and the files of a real one."""

import json
import re
import subprocess
import sys
import threading
import zlib
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
DIMENSIONS = 256


def words(text):
    return re.findall(r"\w+", text.lower())


class ModelServer:
    """Embeds a text as a bag of its words, and reranks by the words shared with the query."""

    def __init__(self):
        self.url = None
        self.texts = []  # every text and query that it was sent
        self.requests = []  # (path, headers, body)
        self.fail = False  # True answers 500, and a number answers with that status
        self.refused = set()  # a request with one of these texts is answered 400
        self.synonyms = {}  # word -> the word that it means, to stand for a paraphrase
        self.tamper = lambda answer: answer

    def vector(self, text, size):
        vector = [0.01] + [0.0] * (size - 1)
        for word in words(text):
            vector[zlib.crc32(self.synonyms.get(word, word).encode()) % size] += 1
        return vector

    def answer(self, path, body):
        sent = body["input"] if "input" in body else [body["query"], *body["documents"]]
        self.texts += sent
        if self.fail:
            # As real servers do, it quotes what it was sent.
            return 500 if self.fail is True else self.fail, {"error": sent}
        if self.refused.intersection(sent):
            return 400, {"error": sent}
        if path == "/v1/embeddings":
            size = body.get("dimensions", DIMENSIONS)
            data = [{"index": n, "embedding": self.vector(t, size)} for n, t in enumerate(sent)]
            return 200, self.tamper({"data": data})
        if path == "/v1/rerank":
            asked = set(words(body["query"]))
            results = [
                {"index": n, "relevance_score": len(asked.intersection(words(text)))}
                for n, text in enumerate(body["documents"])
            ]
            results.sort(key=lambda result: -result["relevance_score"])
            return 200, self.tamper({"results": results[: body["top_n"]]})
        return 404, {}


@contextmanager
def model_server():
    """Yields a ModelServer whose `url` serves /embeddings and /rerank."""
    model = ModelServer()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            model.requests.append((self.path, self.headers, body))
            status, answer = model.answer(self.path.partition("?")[0], body)
            content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            with suppress(ConnectionError):  # the client timed out
                self.end_headers()
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        model.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield model
        finally:
            server.shutdown()


def in_child(code, *arguments):
    """Runs Python where sockets are not blocked, and returns what it printed."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@cache
def hub_folder(repository, *files):
    code = (
        "import sys, huggingface_hub as hub;"
        "print(hub.snapshot_download(sys.argv[1], allow_patterns=sys.argv[2:]))"
    )
    return Path(in_child(code, repository, "*.json", *files))


def minilm_folder():
    """all-MiniLM-L6-v2 as ONNX. It is downloaded once, so mark the test slow."""
    return hub_folder("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
