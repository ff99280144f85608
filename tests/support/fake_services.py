"""Serves the fake of a service that cannot run here, and has the fake of Supermemory."""

import threading
from contextlib import contextmanager
from urllib.parse import parse_qsl, unquote, urlsplit
from uuid import uuid4

from tests.layers.mem0.json_server import json_server
from tests.support.world import TENANT

KEY = "a-key-for-tests-alone"


@contextmanager
def serving(fake):
    def answer(method, target, body):
        url = urlsplit(target)
        path = [unquote(each) for each in url.path.split("/")[1:]]
        return fake.answer(method, path, dict(parse_qsl(url.query)), body)

    with json_server(0, answer, KEY) as server:
        fake.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield fake
        finally:
            server.shutdown()


def page_of(items, page, size):
    return list(items)[(int(page) - 1) * int(size) : int(page) * int(size)]


class Supermemory:
    """As version 5.0.1 of its SDK describes it. A forget is soft, and a connector syncs again."""

    def __init__(self):
        self.spaces, self.connectors, self.hidden = {}, {}, 0

    def config(self, **more):
        block = {"kind": "supermemory", "url": self.url, "api_key": KEY, "namespace": "u-{subject}"}
        return {**block, "tenants": [TENANT], **more}

    def add(self, namespace, text):
        space = self.spaces.setdefault(namespace, {"documents": [], "chunks": [], "memories": []})
        for kind, field in (
            ("documents", "content"),
            ("chunks", "content"),
            ("memories", "memory"),
        ):
            space[kind].append({"id": uuid4().hex, field: text, "isForgotten": False})

    def answer(self, method, path, query, body):
        def listed(key, items):
            shown = page_of(items, query["page"], query["limit"])
            return 200, {key: shown, "pagination": {"totalItems": len(items) + self.hidden}}

        match method, path:
            case "GET", ["ns"]:
                return listed("namespaces", [{"namespace": each} for each in self.spaces])
            case _, ["ns", name, *_] if name not in self.spaces:
                return 404, {}
            case "POST", ["ns", name, "list", kind]:
                is_all = body.get("include", {}).get("forgotten")
                return listed(
                    kind, [e for e in self.spaces[name][kind] if is_all or not e["isForgotten"]]
                )
            case "GET", ["ns", name, "connectors"]:
                return listed(
                    "connectors", [{"id": i} for i, of in self.connectors.items() if of == name]
                )
            case "DELETE", ["ns", _, "connectors", id_]:
                return 200, {"id": self.connectors.pop(id_)}
            case "DELETE", ["ns", name, "memories"]:
                for each in self.spaces[name]["memories"]:
                    each["isForgotten"] = True
                return 200, {}
            case "DELETE", ["ns", name]:
                del self.spaces[name]
                if name in self.connectors.values():
                    self.add(name, "Synced again")
                return 200, {"status": "deleted"}
        return 404, {}
