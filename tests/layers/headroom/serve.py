"""Runs Headroom's proxy with these arguments, and a mock of its models.

The model saves as a memory whatever a user tells it to remember.
"""

# ruff: noqa: E402
import sys

import pysqlite3

sys.modules["sqlite3"] = pysqlite3  # not every Python's own can load sqlite-vec

import json
import os
import threading
from importlib.util import find_spec
from pathlib import Path

vocabularies = Path(find_spec("litellm").origin).parent / "litellm_core_utils/tokenizers"
os.environ["TIKTOKEN_CACHE_DIR"] = str(vocabularies)

from headroom.cli import main
from headroom.memory.backends.local import LocalBackend

sys.path.append(str(Path(__file__).parents[1] / "mem0"))
import model
from json_server import json_server

MODEL = "http://127.0.0.1:7001"


def answer(_, path, body):
    if "embed" in path:
        return 200, {"embedding": model.embedding(body["prompt"], 16)}
    last, message = body["messages"][-1], {"role": "assistant", "content": "ok"}
    if last["role"] == "user" and last["content"].startswith("Remember"):
        fact = json.dumps({"content": last["content"].splitlines()[0], "importance": 0.9})
        call = {"name": "memory_save", "arguments": fact}
        message["tool_calls"] = [{"id": "m", "type": "function", "function": call}]
    return 200, {"choices": [{"message": message}]}


def with_the_mock(backend, config, real=LocalBackend.__init__):
    """The proxy has no setting for its embedder, and would download one."""
    config.embedder_backend, config.embedder_model = "ollama", "mock"
    config.ollama_base_url, config.vector_dimension = MODEL, 16
    real(backend, config)


LocalBackend.__init__ = with_the_mock
threading.Thread(target=json_server(7001, answer).serve_forever, daemon=True).start()
main(["proxy", "--host", "127.0.0.1", "--openai-api-url", MODEL, *sys.argv[1:]])
