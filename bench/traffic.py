"""A load generator that leaves the cores to the server: it only sends bytes and keeps answers."""

import asyncio
import json
import re
import time
from collections.abc import Sequence
from typing import Any

import uvloop

_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


def post(path: str, body: Any, token: str = "none") -> bytes:
    content = json.dumps(body)
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n"
    head += f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
    return (head + content).encode()


def send(port: int, clients: Sequence[Sequence[bytes]]) -> tuple[float, list[list[Any]]]:
    """Each client sends its requests one after another, on a connection of its own.

    Returns the seconds that all took, and each one's answers, which must be successes.
    """

    async def one(requests: Sequence[bytes]) -> list[bytes]:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        bodies = []
        for request in requests:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            bodies.append(await reader.readexactly(int(_LENGTH.findall(head)[0])))
            assert head.startswith(b"HTTP/1.1 20"), (head, bodies[-1])
        writer.close()
        return bodies

    async def every() -> tuple[float, list[list[bytes]]]:
        started = time.perf_counter()
        bodies = await asyncio.gather(*map(one, clients))
        return time.perf_counter() - started, bodies

    seconds, bodies = uvloop.run(every())
    return seconds, [list(map(json.loads, own)) for own in bodies]
