"""Fakes of two services that cannot run here, after their SDKs, API documents and source."""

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


class Ragflow:
    """As the server of 0.27 reads. `objects` is its object storage."""

    def __init__(self):
        self.version, self.objects = "v0.27.0", {}
        self.datasets, self.documents, self.sessions, self.memories, self.messages = (
            {} for _ in range(5)
        )

    def config(self, **more):
        block = {"kind": "ragflow", "url": self.url, "api_key": KEY, "subject_key": "user_id"}
        return {
            **block,
            "dataset": "u-{subject}",
            "memory": "u-{subject}",
            "tenants": [TENANT],
            **more,
        }

    def add(self, table, **fields):
        id_ = uuid4().hex
        table[id_] = {"id": id_, **fields}
        return id_

    def upload(self, dataset, text, **meta_fields):
        id_ = self.add(self.documents, dataset_id=dataset, name="a.txt", meta_fields=meta_fields)
        self.objects[id_] = text
        return id_

    def chat(self, kind, user_id, text, cited=None):
        chunks = [{"document_id": cited, "content": self.objects[cited]}] if cited else []
        said = [{"role": "user", "content": text}]
        self.add(
            self.sessions, of=kind, user_id=user_id, messages=said, reference=[{"chunks": chunks}]
        )

    def remember(self, memory, user_id, text):
        number = len(self.messages) + 1
        for each, user, source in ((number, user_id, None), (number + 1, "", number)):
            message = {"message_id": each, "user_id": user, "source_id": source, "forget_at": None}
            self.messages[f"{memory}:{each}"] = {**message, "memory_id": memory, "content": text}

    def answer(self, method, path, query, body):
        if int(query.get("page_size", 0)) > 100 or len(body.get("ids", ())) > 100:
            return 200, {"code": 101}
        try:
            return 200, {"code": 0, "data": self._data(method, path[2:], query, body.get("ids"))}
        except KeyError:
            return 200, {"code": 404}

    def _data(self, method, path, query, ids):
        def listed(table, **where):
            found = (e for e in table.values() if where.items() <= e.items())
            return page_of(found, query["page"], query["page_size"])

        def without_content(message):
            return {name: value for name, value in message.items() if name != "content"}

        def drop(table, **where):
            for key in [key for key, each in table.items() if where.items() <= each.items()]:
                del table[key]

        match method, path:
            case "GET", ["system", "version"]:
                return self.version
            case "GET", ["datasets"]:
                return listed(self.datasets)
            case "GET", ["datasets", id_, "documents"]:
                return {"docs": listed(self.documents, dataset_id=id_)}
            case "GET", ["datasets", _, "documents", id_, "chunks"]:
                return {"chunks": [{"content": self.objects[id_]}]}
            case "GET", ["chats" | "agents" as kind]:
                return {"chats" if kind == "chats" else "canvas": [{"id": kind}]}
            case "GET", [kind, _, "sessions"]:
                return listed(self.sessions, of=kind)
            case "GET", ["memories"]:
                return {"memory_list": listed(self.memories)}
            case "GET", ["memories", id_]:
                raw = list(
                    map(without_content, listed(self.messages, memory_id=id_, source_id=None))
                )
                for each in raw:
                    made = (
                        m for m in self.messages.values() if m["source_id"] == each["message_id"]
                    )
                    each["extract"] = list(map(without_content, made))
                return {"messages": {"message_list": raw}}
            case "GET", ["messages", id_, "content"]:
                return self.messages[id_]
            case "DELETE", ["datasets"]:
                for id_ in ids:
                    del self.datasets[id_]
                    drop(self.documents, dataset_id=id_)
            case "DELETE", ["datasets", _, "documents"]:
                for id_ in ids:
                    del self.documents[id_], self.objects[id_]
            case "DELETE", [_, _, "sessions"]:
                for id_ in ids:
                    del self.sessions[id_]
            case "DELETE", ["memories", id_]:
                del self.memories[id_]
                drop(self.messages, memory_id=id_)
            case "DELETE", ["messages", id_]:
                self.messages[id_]["forget_at"] = "now"
            case _:
                raise KeyError
        return None

    def holding(self, word):
        tables = {name: getattr(self, name) for name in ("objects", "sessions", "messages")}
        return {name for name, table in tables.items() if word in str(table)}
