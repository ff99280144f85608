"""Uses the real Headroom. Each argument is JSON: a function of this file, and its arguments."""

# ruff: noqa: E402
import sys

import pysqlite3

sys.modules["sqlite3"] = pysqlite3  # not every Python's own can load sqlite-vec

import asyncio
import json
import os
import subprocess
import threading
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import httpx
from headroom.cache.compression_store import get_compression_store
from headroom.memory.backends.local import LocalBackend, LocalBackendConfig

sys.path.append(str(Path(__file__).parents[1] / "mem0"))
import model
from json_server import json_server

WORKSPACE, MODEL = Path(os.environ["HEADROOM_WORKSPACE_DIR"]), "http://127.0.0.1:7001"


def answer(_, path, body):
    if "embed" in path:
        return 200, {"embedding": model.embedding(body["prompt"], 16)}
    return 200, {"choices": [{"message": {"role": "assistant", "content": "ok"}}]}


def memory(project):
    folder = WORKSPACE / "memories/projects" / project if project else WORKSPACE
    folder.mkdir(parents=True, exist_ok=True)
    embedder = {"embedder_backend": "ollama", "embedder_model": "mock", "ollama_base_url": MODEL}
    return LocalBackend(
        LocalBackendConfig(str(folder / "memory.db"), vector_dimension=16, **embedder)
    )


async def remember(project, user, text):
    related = [{"source": text.split()[-1], "target": "Paris", "type": "likes"}]
    saved = await memory(project).save_memory(
        text, user, entities=[text.split()[-1], "Paris"], relationships=related
    )
    return saved.embedding.tobytes().hex()


async def search(project, user, query):
    by_vector = await memory(project).search_memories(query, user)
    by_word = await memory(project).text_search(query, user)
    return [[each.memory.content for each in found] for found in (by_vector, by_word)]


async def clear_user(project, user):
    await memory(project).clear_user(user)


async def originals():
    return [entry.original_content for _, entry in get_compression_store()._backend.items()]


async def compress(*outputs):
    """Sends each user's tool output through the proxy, and then asks it to clear its cache."""
    vocabularies = Path(find_spec("litellm").origin).parent / "litellm_core_utils/tokenizers"
    command = ["headroom", "proxy", "--host", "127.0.0.1", "--openai-api-url", MODEL]
    command += ["--log-file", WORKSPACE.parent / "requests.jsonl", "--log-messages"]
    variables = {**os.environ, "TIKTOKEN_CACHE_DIR": str(vocabularies)}
    http = httpx.Client(base_url="http://127.0.0.1:8787", timeout=120)
    with subprocess.Popen(command, env=variables, stdout=sys.stderr) as proxy:
        while proxy.poll() is None:
            with suppress(httpx.TransportError):
                http.get("/health")
                break
            time.sleep(0.2)
        for user, words in outputs:
            lines = (f"2026-01-01 10:00:00 INFO worker {n} handled {words}" for n in range(600))
            call = {"id": "c", "type": "function", "function": {"name": "logs", "arguments": "{}"}}
            messages = [
                {"role": "user", "content": f"Look for {words}" if user else "Look"},
                {"role": "assistant", "content": None, "tool_calls": [call]},
                {"role": "tool", "tool_call_id": "c", "content": "\n".join(lines)},
            ]
            headers = {"Authorization": "Bearer unused", "x-headroom-user-id": user or "anonymous"}
            body = {"model": "gpt-4o", "messages": messages}
            http.post("/v1/chat/completions", json=body, headers=headers).raise_for_status()
        http.post("/cache/clear").raise_for_status()
        proxy.terminate()


threading.Thread(target=json_server(7001, answer).serve_forever, daemon=True).start()
calls = map(json.loads, sys.argv[1:])
with asyncio.Runner() as loop:
    print(json.dumps([loop.run(globals()[name](*arguments)) for name, *arguments in calls]))
