"""mem0's side of the benchmarks. It runs in an environment of its own, and imports nothing of ours.

mem0_side.py FOLDER [LISTENER]

Each line of input names a method of mem0's `Memory`, with its arguments. Each line of output says
how long that took, so the pipe is not timed. Given the descriptor of a listening socket, it serves
those methods over HTTP instead, until its input is closed.
"""

import json
import socket
import sys
import threading
import time
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from mem0 import Memory  # type: ignore[import-not-found]


class KnownVectors:
    def __init__(self, vectors: dict[str, list[float]]) -> None:
        self._vectors = vectors

    def embed(self, text: str, *_: object) -> list[float]:
        return self._vectors[text]


def open_memory(folder: Path) -> Any:
    vectors = json.loads((folder / "vectors.json").read_text())
    size = len(next(iter(vectors.values())))
    store = {"path": str(folder / "qdrant"), "embedding_model_dims": size}
    memory = Memory.from_config(
        {
            "vector_store": {"provider": "qdrant", "config": store},
            "history_db_path": str(folder / "history.db"),
        }
    )
    memory.embedding_model = KnownVectors(vectors)
    return memory


def answer_lines(memory: Any) -> None:
    for line in sys.stdin:
        method, arguments = json.loads(line)
        started = time.perf_counter()
        answer = getattr(memory, method)(**arguments)
        seconds = time.perf_counter() - started
        texts = [each["memory"] for each in answer.get("results", [])]
        print(json.dumps([seconds, texts]), flush=True)


def serve(memory: Any, listener: socket.socket) -> None:
    app = FastAPI()

    # On the loop: local Qdrant is not safe among threads, and this spares mem0 the hop to one.
    @app.post("/{method}")
    async def call(method: str, request: Request) -> JSONResponse:
        return JSONResponse(getattr(memory, method)(**await request.json()))

    server = uvicorn.Server(uvicorn.Config(app, loop="uvloop", http="httptools", log_level="error"))

    def stop_with_input() -> None:
        sys.stdin.read()
        server.should_exit = True

    threading.Thread(target=stop_with_input, daemon=True).start()
    server.run([listener])


if __name__ == "__main__":
    opened = open_memory(Path(sys.argv[1]))
    if sys.argv[2:]:
        serve(opened, socket.socket(fileno=int(sys.argv[2])))
    else:
        answer_lines(opened)
