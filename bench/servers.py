"""Measures what an erasure costs in S3, Redis, OpenSearch and Ladybug, as `bench.erasure` does.

Run it as `python -m bench.servers`, or name the parts: `python -m bench.servers s3 redis`.
It exits 1 if a target is missed.
"""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from bench.attached import OWN, TENANT, Attached
from bench.erasure import run_parts, speed, time_erasures
from stores.rows import batches

Fill = Callable[[int], Attached]
_TEXT = "A note of ordinary length, about what was said and what should be done next time"
_UPLOADERS = 4


def _owners(rows: int) -> Iterator[tuple[int, str]]:
    """People's records interleave, as in a store that grew over time."""
    return ((number, f"user-{number % (rows // OWN)}") for number in range(rows))


@contextmanager
def s3() -> Iterator[Fill]:
    from tests.support.s3 import SECRET, S3Bucket, seaweedfs

    def upload(bucket: Any, owners: list[tuple[int, str]]) -> None:
        # boto3 would take longer over each request than the server does.
        with closing(HTTPConnection(urlsplit(endpoint).netloc)) as connection:
            for number, subject in owners:
                place = {"Bucket": bucket.name, "Key": f"{subject}/{number}.md"}
                url = bucket.client.generate_presigned_url("put_object", place)
                connection.request("PUT", url.removeprefix(endpoint), _TEXT)
                reply = connection.getresponse()
                if reply.read() or reply.status != 200:  # as while a new bucket gets its volumes
                    bucket.put(place["Key"], _TEXT)

    def delete_and_read(bucket: Any, subject: str) -> tuple[int, int]:
        def listed() -> list[dict[str, str]]:
            page = bucket.ask("list_objects_v2", Prefix=f"{subject}/")
            return [{"Key": each["Key"]} for each in page.get("Contents", [])]

        bucket.ask("delete_objects", Delete={"Objects": (hers := listed()), "Quiet": True})
        return len(hers), len(listed())

    def fill(rows: int) -> Attached:
        bucket = S3Bucket(endpoint, versioned=False)
        with ThreadPoolExecutor(_UPLOADERS) as pool:
            list(pool.map(partial(upload, bucket), batches(_owners(rows))))
        block = bucket.config(layout="{subject}/", tenants=[TENANT])
        return Attached(block, partial(delete_and_read, bucket))

    login = {"AWS_ACCESS_KEY_ID": "testkey", "AWS_SECRET_ACCESS_KEY": SECRET}
    login["AWS_EC2_METADATA_DISABLED"] = "true"
    with patch.dict(os.environ, login), seaweedfs() as (endpoint, _):
        yield fill


@contextmanager
def redis() -> Iterator[Fill]:
    from tests.support.valkey import Cache, Server

    def delete_and_read(client: Any, subject: str) -> tuple[int, int]:
        hers = partial(client.scan_iter, match=f"mem:{subject}:*", count=2000)
        return client.unlink(*hers()), len(list(hers()))

    def fill(rows: int) -> Attached:
        server = stack.enter_context(Server(Path(scratch, str(rows)), "--save", ""))
        for batch in batches(_owners(rows)):
            server.client.mset({f"mem:{subject}:{number}": _TEXT for number, subject in batch})
        block = Cache(server).config(layout="mem:{subject}:", tenants=[TENANT])
        return Attached(block, partial(delete_and_read, server.client))

    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        yield fill


@contextmanager
def opensearch() -> Iterator[Fill]:
    from tests.support.opensearch import Index, running

    def delete_and_read(index: Any, subject: str) -> tuple[int, int]:
        hers = {"query": {"term": {"user_id": subject}}}
        gone = index.call("POST", "/_delete_by_query?refresh=true", hers)["deleted"]
        return gone, index.call("POST", "/_search", hers)["hits"]["total"]["value"]

    def fill(rows: int) -> Attached:
        mapping = {"properties": {"user_id": {"type": "keyword"}, "body": {"type": "text"}}}
        index = Index(server).create(mapping, {})
        for batch in batches(_owners(rows)):
            documents = (json.dumps({"user_id": subject, "body": _TEXT}) for _, subject in batch)
            lines = "".join(f'{{"index": {{}}}}\n{each}\n' for each in documents)
            headers = {"Content-Type": "application/x-ndjson"}
            server.call("POST", f"/{index.name}/_bulk", content=lines, headers=headers)
        index.call("POST", "/_forcemerge?max_num_segments=1")  # or it merges while it is timed
        index.call("POST", "/_refresh")
        fields = {"id": "_id", "subject": "user_id", "text": "body"}
        return Attached(
            index.config(fields=fields, tenants=[TENANT]), partial(delete_and_read, index)
        )

    with running() as server:
        time_erasures(fill(40 * OWN), rounds=20)  # a cold JVM would slow the smaller index alone
        yield fill


@contextmanager
def ladybug(*, edges: bool, entities: bool = False) -> Iterator[Fill]:
    from stores.ladybug.graph import Graph, opened
    from stores.ladybug.settings import DEFAULT_MEMORY_MB

    def delete_and_read(graph: Graph, subject: str) -> tuple[int, int]:
        hers = "MATCH (n:notes) WHERE n.user_id = $subject"
        [[gone]] = graph.run(f"{hers} DETACH DELETE n RETURN count(*)", subject=subject)
        return gone, len(graph.run(f"{hers} RETURN n", subject=subject))

    def fill(rows: int) -> Attached:
        path = Path(scratch, f"{rows}.lbug")
        with opened(path, DEFAULT_MEMORY_MB) as graph:
            graph.run("CREATE NODE TABLE notes(id INT64 PRIMARY KEY, user_id STRING, body STRING)")
            graph.run(
                f"COPY notes FROM (UNWIND range(0, {rows - 1}) AS n "
                f"RETURN n, 'user-' + CAST(n % {rows // OWN} AS STRING), '{_TEXT}')"
            )
            graph.run("CREATE ART INDEX by_user FOR (n:notes) ON (n.user_id)")
            if edges:  # each note is about a topic that nine other people share
                graph.run_script(
                    "CREATE NODE TABLE topics(id INT64 PRIMARY KEY);"
                    "CREATE REL TABLE about(FROM notes TO topics);"
                    f"COPY topics FROM (UNWIND range(0, {rows // 10 - 1}) AS n RETURN n);"
                    f"COPY about FROM (UNWIND range(0, {rows - 1}) AS n RETURN n, n / 10)"
                )
        # A database can be open only once, so its own delete runs on a copy.
        copy = shutil.copy(path, path.with_suffix(".copy"))
        graph = stack.enter_context(opened(Path(copy), DEFAULT_MEMORY_MB))
        block: dict[str, Any] = {"kind": "ladybug", "path": str(path), "table": "notes"}
        fields = {"id": "id", "subject": "user_id", "text": "body"}
        block |= {"tenants": [TENANT], "fields": fields, "entities": ["topics"] if entities else []}
        return Attached(block, partial(delete_and_read, graph))

    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        yield fill


PARTS: dict[str, Callable[[], bool]] = {
    "s3": partial(speed, "S3", s3, 4000, rounds=2),
    "redis": partial(speed, "Redis", redis, 20_000, indexed=False),
    "opensearch": partial(speed, "OpenSearch", opensearch, 20_000),
    "ladybug": partial(speed, "Ladybug", partial(ladybug, edges=True), 50_000),
    "ladybug-nodes": partial(speed, "Ladybug, no edges", partial(ladybug, edges=False), 50_000),
    "ladybug-entities": partial(
        speed, "Ladybug, entities", partial(ladybug, edges=True, entities=True), 50_000
    ),
}

if __name__ == "__main__":
    sys.exit(run_parts(PARTS))
