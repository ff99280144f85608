"""Elasticsearch's failure store, after its source, on a real OpenSearch.

A proxy adds to a data stream's description what Elasticsearch 8.19 does. The failure index is a
real, hidden one, with Elasticsearch's mapping and form of document.
"""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.opensearch import QUICK, Index

MAPPING = {
    "dynamic": False,
    "properties": {"document": {"properties": {"id": {"type": "keyword"}}}},
}


class FailureStore(Index):
    def __init__(self, stream):
        super().__init__(stream.server, f".fs-{stream.name}-2026.01.01-000002")
        self.stream, self.url, self.is_forbidden = stream, None, False
        self.create(MAPPING, {**QUICK, "hidden": True})

    def config(self, **more):
        return self.stream.config(**{"url": self.url, **more})

    def reject(self, notes, source=None):
        def failure(note):
            sent = (source or self.document)(note)
            document = {"id": str(note.number), "index": self.stream.name, "source": sent}
            return {"document": document, "error": {"type": "document_parsing_exception"}}

        return self.add(notes, failure, _id=None)

    def ids(self):
        return sorted(int(hit["_source"]["document"]["id"]) for hit in self.hits())

    def answer(self, method, target, body, kind):
        if self.is_forbidden and target.startswith(f"/{self.name}/_search"):
            return 403, {"error": {"type": "security_exception"}}
        reply = self.server.http.request(method, target, content=body, headers=kind)
        answer = reply.json()
        if target.startswith("/_data_stream/") and reply.is_success:
            # Turning it off keeps what it holds.
            store = {"enabled": False, "indices": [{"index_name": self.name}]}
            answer["data_streams"][0]["failure_store"] = store
        return reply.status_code, answer


@contextmanager
def failure_store_of(stream):
    failures = FailureStore(stream)

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            kind = {"Content-Type": self.headers.get("Content-Type", "application/json")}
            status, answer = failures.answer(self.command, self.path, body, kind)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        do_DELETE = do_GET = do_POST = respond  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        failures.url = f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        try:
            yield failures
        finally:
            proxy.shutdown()
            stream.server.http.delete(f"/{failures.name}")
