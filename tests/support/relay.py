"""Inside a network namespace: starts a server, and relays to it from sockets made outside.

relay.py FD:PORT,... COMMAND...

It prints `ready` when every port listens, and stops the server when its own input closes.
"""

import asyncio
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial


async def copy(reader, writer):
    try:
        while data := await reader.read(1 << 18):
            writer.write(data)
            await writer.drain()
    finally:
        writer.close()


async def relay(port, reader, writer):
    writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    try:
        replies, requests = await asyncio.open_connection("127.0.0.1", port)
    except OSError:
        writer.close()
        return
    await asyncio.gather(copy(reader, requests), copy(replies, writer), return_exceptions=True)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def main(routes, *command):
    server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    deadline = time.monotonic() + 600
    for route in routes.split(","):
        door, port = map(int, route.split(":"))
        while not listens(port):
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"nothing listens on port {port}")
            await asyncio.sleep(0.05)
        await asyncio.start_server(partial(relay, port), sock=socket.socket(fileno=door))
    print("ready", flush=True)
    await asyncio.to_thread(sys.stdin.read)
    server.terminate()
    with suppress(subprocess.TimeoutExpired):
        server.wait(30)
    os._exit(0)  # as the namespace's first process, it takes all others with it


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
