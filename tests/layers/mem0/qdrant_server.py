"""A fake of the Qdrant server, which no registry that the tests use has.

Each request is checked against the models that qdrant-client generates from the server's OpenAPI
document, and carried out by the client's local mode. It has no segments, shards or replicas.

As in the server's update worker, a write that does not wait is not read at once: it is queued, or
deferred under `prevent_unoptimized`. Here it stays so until some later change waits.
"""

import threading
from urllib.parse import parse_qsl, unquote, urlsplit

from json_server import json_server
from pydantic import TypeAdapter, ValidationError
from qdrant_client import QdrantClient, models

engine, lock = QdrantClient(":memory:"), threading.Lock()
unread, optimizers = QdrantClient(":memory:"), {}


def scroll(name, body):
    asked = models.ScrollRequest.model_validate(body)
    points, offset = engine.scroll(
        name,
        asked.filter,
        asked.limit,
        offset=asked.offset,
        with_payload=asked.with_payload,
        with_vectors=asked.with_vector,
    )
    return {"points": points, "next_page_offset": offset}


def query(name, body):
    asked = models.QueryRequest.model_validate(body)
    return engine.query_points(
        name, asked.query, asked.using, query_filter=asked.filter, limit=asked.limit
    )


def create(name, body):
    asked = models.CreateCollection.model_validate(body)
    optimizers[name] = models.OptimizersConfigDiff()
    unread.create_collection(name, asked.vectors, asked.sparse_vectors)
    return engine.create_collection(name, asked.vectors, asked.sparse_vectors)


def configure(name, body):
    optimizers[name] = models.UpdateCollection.model_validate(body).optimizers_config
    return True


def describe(name, _):
    about, count = engine.get_collection(name), unread.count(name).count
    defers = about.config.optimizer_config.prevent_unoptimized = optimizers[
        name
    ].prevent_unoptimized
    queue = {"length": 0, "deferred_points": count} if defers else {"length": count}
    about.update_queue = models.UpdateQueueInfo(**queue)
    return about


def change(name, route, body, waits):
    if route == "PUT points":
        (engine if waits else unread).upsert(name, models.PointsList(**body).points)
    else:  # a filter reaches what cannot be read yet
        for each in (engine, unread):
            each.delete(name, TypeAdapter(models.PointsSelector).validate_python(body))
    if not waits:
        return {"status": "acknowledged"}
    if points := unread.scroll(name, limit=100_000, with_vectors=True)[0]:
        if optimizers[name].prevent_unoptimized and optimizers[name].max_optimization_threads == 0:
            return {"status": "wait_timeout"}
        whole = [models.PointStruct(id=p.id, vector=p.vector, payload=p.payload) for p in points]
        engine.upsert(name, whole)
        unread.delete(name, [point.id for point in points])
    return {"status": "completed"}


CHANGES = ("PUT points", "POST points/delete")
ROUTES = {
    "GET ": describe,
    "PATCH ": configure,
    "GET snapshots": lambda *_: [],
    "PUT index": lambda *_: {"status": "completed"},
    "POST points": lambda name, body: engine.retrieve(name, models.PointRequest(**body).ids),
    "POST points/scroll": scroll,
    "POST points/query": query,
    "POST points/query/batch": lambda name, body: [query(name, each) for each in body["searches"]],
}


def answer(method, url, body):
    path = [unquote(part) for part in urlsplit(url).path.split("/") if part]
    if not path:
        return 200, {"title": "qdrant - vector search engine", "version": "1.21.0"}
    if len(path) == 1:
        return 200, {"result": engine.get_collections()}
    name, route = path[1], f"{method} {'/'.join(path[2:])}"
    with lock:
        if route == "GET exists":
            return 200, {"result": {"exists": engine.collection_exists(name)}}
        if route == "PUT ":
            return 200, {"result": create(name, body)}
        if route not in (*ROUTES, *CHANGES) or not engine.collection_exists(name):
            return 404, {"status": {"error": "Not found"}}
        waits = dict(parse_qsl(urlsplit(url).query)).get("wait") == "true"
        try:
            if route in CHANGES:
                return 200, {"status": "ok", "result": change(name, route, body, waits)}
            return 200, {"status": "ok", "result": ROUTES[route](name, body)}
        except (ValidationError, ValueError) as error:
            return 400, {"status": {"error": str(error)}}


def server(port):
    return json_server(port, answer)
