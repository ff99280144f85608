"""A fake of the Qdrant server, which no registry that the tests use has.

Each request is checked against the models that qdrant-client generates from the server's OpenAPI
document, and carried out by the client's local mode. It has no segments, shards or replicas.
"""

import threading
from urllib.parse import unquote, urlsplit

from json_server import json_server
from pydantic import TypeAdapter, ValidationError
from qdrant_client import QdrantClient, models

engine, lock = QdrantClient(":memory:"), threading.Lock()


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
    return engine.create_collection(name, asked.vectors, asked.sparse_vectors)


ROUTES = {
    "GET ": lambda name, _: engine.get_collection(name),
    "GET snapshots": lambda *_: [],
    "PUT index": lambda *_: {"status": "completed"},
    "PUT points": lambda name, body: engine.upsert(name, models.PointsList(**body).points),
    "POST points": lambda name, body: engine.retrieve(name, models.PointRequest(**body).ids),
    "POST points/scroll": scroll,
    "POST points/query": query,
    "POST points/query/batch": lambda name, body: [query(name, each) for each in body["searches"]],
    "POST points/delete": lambda name, body: engine.delete(
        name, TypeAdapter(models.PointsSelector).validate_python(body)
    ),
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
        if route not in ROUTES or not engine.collection_exists(name):
            return 404, {"status": {"error": "Not found"}}
        try:
            return 200, {"status": "ok", "result": ROUTES[route](name, body)}
        except (ValidationError, ValueError) as error:
            return 400, {"status": {"error": str(error)}}


def server(port):
    return json_server(port, answer)
